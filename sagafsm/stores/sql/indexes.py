"""The SQL that writes the values of indexed fields. `finding` reads them."""

from collections.abc import Mapping, Sequence

from sagafsm.stores.protocol import Indexed
from sagafsm.stores.sql.session import Session

_DELETED_AT_ONCE = 2000
_INSERT = (
    "INSERT INTO {t}indexed_fields AS stored (uid, field, saga, version, value) "
    "SELECT uid, ?, saga, version, ? FROM {t}instances WHERE uid = ? ON CONFLICT (uid, field)"
)


def add(session: Session, uid: str, values: Mapping[str, str]) -> None:
    """On a connection that commits each statement, a runner may have written later values."""
    session.many(f"{_INSERT} DO NOTHING", [(*each, uid) for each in values.items()])


def write(session: Session, entries: Sequence[Indexed]) -> None:
    session.many(
        f"{_INSERT} DO UPDATE SET value = excluded.value WHERE stored.value <> excluded.value",
        [(*each, entry.uid) for entry in entries for each in entry.values.items()],
    )


def fill(session: Session, entries: Sequence[tuple[int, Indexed]]) -> set[str]:
    """The rows are locked, so that no commit or purge comes between the check and the write."""
    select = "SELECT uid, revision FROM {t}instances WHERE uid {in} {skip}"
    revisions = dict(session.run(select, [entry.uid for _, entry in entries]))
    current = [entry for revision, entry in entries if revisions.get(entry.uid) == revision]
    write(session, current)
    return {entry.uid for entry in current}


def drop_some(session: Session, saga: str, version: int, field: str) -> bool:
    deleted = session.run(
        "DELETE FROM {t}indexed_fields WHERE field = ? AND uid IN "
        "(SELECT uid FROM {t}indexed_fields WHERE saga = ? AND version = ? AND field = ? "
        f"LIMIT {_DELETED_AT_ONCE}) RETURNING uid",
        *(field, saga, version, field),
    )
    return bool(deleted)
