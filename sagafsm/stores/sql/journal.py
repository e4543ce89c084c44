"""The SQL that reads instances' journals. Each database writes the pages in its own `commits`."""

import itertools
from collections.abc import Collection, Mapping

from sagafsm.stores.protocol import Change, Row
from sagafsm.stores.sql.session import ROW, Session


def load(
    session: Session, uids: Collection[str], known: Mapping[str, int]
) -> list[tuple[Row, list[str]]]:
    """Each instance's row, with its pages after the `known` revision."""
    found = session.run(f"SELECT {ROW} FROM {{t}}instances WHERE uid {{in}}", list(uids))
    rows = {row.uid: row for row in itertools.starmap(Row, found)}
    pages: dict[str, list[str]] = {uid: [] for uid in rows}
    for uid, revision, page in _unknown_pages(session, rows.keys(), known):
        # A commit between the two reads adds pages that are ahead of the row.
        if revision <= rows[uid].revision:
            pages[uid].append(page)
    return [(row, pages[uid]) for uid, row in rows.items()]


def has(session: Session, change: Change) -> bool:
    """Whether this very change has been written."""
    sql = "SELECT 1 FROM {t}journal WHERE uid = ? AND revision = ? AND page = ?"
    return bool(session.run(sql, change.row.uid, change.row.revision, change.page))


def _unknown_pages(
    session: Session, uids: Collection[str], known: Mapping[str, int]
) -> list[tuple[str, int, str]]:
    """The uid, revision and text of each page that the caller lacks, in each instance's order."""
    select = "SELECT uid, revision, page FROM {t}journal WHERE"
    unknown = [uid for uid in uids if uid not in known]
    pages = session.run(f"{select} uid {{in}} ORDER BY uid, revision", unknown)
    later_pages = f"{select} uid = ? AND revision > ? ORDER BY revision"
    for uid in uids:
        if uid in known:
            pages += session.run(later_pages, uid, known[uid])
    return pages
