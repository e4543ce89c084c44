"""Deletes the families that have ended, while runners may reopen any of them.

A family is a root instance with all its descendants, whose uids start with the root's and a hyphen.
"""

from sagafsm.stores.sql import instances
from sagafsm.stores.sql.session import Session

_LOOKED_AT_ONCE = 1000
_ENDED = "status IN ('completed', 'compensated', 'abandoned') AND updated <= ?"
# The members of the listed roots' families. The index serves the range from the first root to the
# last one's descendants (a dot sorts just after a hyphen), and `substr` gives each row's root.
_MEMBERS = (
    "FROM {t}instances member WHERE uid >= ? AND uid < ? || '.' AND "
    "substr(uid, 1, {position}(uid || '-', '-') - 1) {in}"
)


def candidates(
    session: Session, after: str, before: float, saga: str | None
) -> tuple[list[str], str | None]:
    """The ended roots in the stretch of the table that follows the uid `after`, and its last uid.

    That uid is None at the end of the table.
    """
    found = session.run(
        f"SELECT uid, {_ENDED} AND saga = coalesce(?, saga) FROM {{t}}instances "
        f"WHERE uid > ? ORDER BY uid LIMIT {_LOOKED_AT_ONCE}",
        before,
        saga,
        after,
    )
    roots = [uid for uid, has_ended in found if has_ended and "-" not in uid]
    if not found:
        return [], None
    last_uid, _ = found[-1]
    return roots, last_uid


def delete_families(session: Session, roots: list[str], before: float) -> int:
    """Delete the families whose members are all idle, and count the instances deleted.

    The members are locked before they are judged, so that no runner claims one in between.
    """
    families = roots[0], roots[-1], roots
    locked = {uid for (uid,) in session.run(f"SELECT uid {_MEMBERS} {{skip}}", *families)}
    members = session.run(
        f"SELECT uid, id, {_ENDED} AND due IS NULL AND owned_by IS NULL AND (SELECT count(*) "
        f"FROM {{t}}requests WHERE instance = member.id AND verdict = 'pending') = 0 {_MEMBERS}",
        before,
        *families,
    )
    busy_roots = {_root(uid) for uid, _, is_idle in members if not (is_idle and uid in locked)}
    gone = {uid: id for uid, id, _ in members if _root(uid) not in busy_roots}
    instances.delete(session, list(gone))
    session.run(
        "DELETE FROM {t}requests WHERE instance {in} AND verdict <> 'pending'", list(gone.values())
    )
    return len(gone)


def _root(uid: str) -> str:
    return uid.partition("-")[0]
