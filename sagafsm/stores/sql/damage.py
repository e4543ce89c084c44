"""Gets a statement about many rows past the few that are damaged, or that the database refuses.

Each part has a transaction of its own, and no savepoint: once SQLite has met a corrupt page, it
takes no further write in that transaction.
"""

import contextlib
import logging
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

from sagafsm.errors import StoreError, StoreUnavailable
from sagafsm.stores.failures import StoreGone
from sagafsm.stores.sql.database import Database
from sagafsm.stores.sql.session import POSTED, ROW, ROW_COLUMNS, Session
from sagafsm.support.log_limit import LogLimit

log = logging.getLogger("sagafsm.store")
Item = TypeVar("Item")
Result = TypeVar("Result")

PASSED_OVER_SECONDS = 3.0
"""A row that cannot be written is tried again after this."""
_SECONDS_BETWEEN_LOGS = 60.0


class Columns(NamedTuple):
    """What to select from a table. The first column is its key."""

    table: str
    whole: str
    without_texts: str
    """The same, with an empty text for each that can be long or damaged."""


INSTANCE = Columns("instances", ROW, ROW_COLUMNS.replace("head, input, data", "'', 'null', NULL"))
REQUEST = Columns(
    "requests", POSTED, POSTED.replace("body", "''").replace("reason", "CAST(NULL AS TEXT)")
)


@contextlib.contextmanager
def unless_refused() -> Iterator[list[StoreError]]:
    """Leave the block if the database refuses it. The list then holds the error."""
    refusals: list[StoreError] = []
    try:
        yield refusals
    except (StoreUnavailable, StoreGone):
        raise
    except StoreError as error:
        refusals.append(error)


def read(
    database: Database, columns: Columns, select: Callable[[Session, str], list[Any]]
) -> list[Any]:
    """What `select` finds with the columns that it is given. A damaged row lacks its texts."""
    with unless_refused(), database.reading() as session:
        return select(session, columns.whole)
    with database.reading() as session:
        found = select(session, columns.without_texts)
    key = columns.whole.partition(",")[0]
    one = f"SELECT {columns.whole} FROM {{t}}{columns.table} WHERE {key} = ?"
    rows = []
    for row in found:
        with unless_refused() as refusals, database.reading() as session:
            rows += session.run(one, row[0])
        if refusals:
            rows.append(row)
    return rows


class RefusedRows:
    """Finds the rows that make a write fail, and remembers them for a while."""

    def __init__(self) -> None:
        self._until: dict[str, float] = {}
        self._log_limit = LogLimit(_SECONDS_BETWEEN_LOGS)
        self._lock = threading.Lock()

    def uids(self) -> list[str]:
        """The instances that a claim must pass over for now."""
        if not self._until:
            return []
        with self._lock:
            now = time.monotonic()
            self._until = {uid: until for uid, until in self._until.items() if until > now}
            return list(self._until)

    def pass_over(self, uid: str, id: str, error: StoreError) -> None:
        with self._lock:
            self._until[uid] = time.monotonic() + PASSED_OVER_SECONDS
        self.report(f"The instance {id!r} waits, because its row cannot be written.", error)

    def report(self, what: str, error: StoreError) -> None:
        """Say the same at most once a minute."""
        if self._log_limit.allows(what):
            log.error("%s %s", what, error)


def write_in_parts(
    database: Database,
    items: Sequence[Item],
    write: Callable[[Session, list[Item]], Iterable[Result]],
    on_refused: Callable[[Item, StoreError], None],
) -> list[Result]:
    """Write ever smaller parts of the items, until those that fail stand alone."""
    with database.writing() as session:  # If this fails too, then no row is to blame.
        session.run("UPDATE {t}instances SET due = due WHERE 1 = 0")
    results: list[Result] = []
    parts = [list(items)] if items else []
    while parts:
        part = parts.pop()
        with unless_refused() as refusals:
            with database.writing() as session:
                written = list(write(session, part))
            results += written
        if refusals and len(part) > 1:
            parts += part[len(part) // 2 :], part[: len(part) // 2]
        elif refusals:
            on_refused(part[0], refusals[0])
    return results
