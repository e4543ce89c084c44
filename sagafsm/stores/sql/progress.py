"""The SQL for `stores.progress`."""

from collections.abc import Collection, Sequence

from sagafsm.messages import Progress
from sagafsm.stores.progress import uid_of
from sagafsm.stores.sql.session import Session


def write(session: Session, reports: Sequence[Progress], needless: Collection[str]) -> None:
    """Rows are written in the order of their keys, so that two runners do not deadlock."""
    session.many(
        "INSERT INTO {t}progress SELECT uid, ?, ?, ?, ? FROM {t}instances WHERE uid = ? "
        "ON CONFLICT (uid, call_key, attempt) "
        "DO UPDATE SET reported = excluded.reported, body = excluded.body",
        sorted((each.key, each.attempt, each.at, each.value, uid_of(each.key)) for each in reports),
    )
    session.many(
        "DELETE FROM {t}progress WHERE (uid, call_key, attempt) IN (SELECT uid, call_key, attempt "
        "FROM {t}progress WHERE uid = ? AND call_key = ? {skip})",
        [(uid_of(key), key) for key in needless],
    )


def read(session: Session, uids: Collection[str], keys: Collection[str]) -> list[Progress]:
    select = "SELECT call_key, attempt, body, reported FROM {t}progress WHERE uid {in}"
    if keys:
        found = session.run(f"{select} AND call_key {{in}}", list(uids), list(keys))
    else:
        found = session.run(select, list(uids))
    return [Progress(*each) for each in found]
