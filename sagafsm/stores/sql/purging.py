"""Deleting whole families that have ended, beside runners that may reopen one at any time."""

from sagafsm.stores.sql.session import Session

_LOOKED_AT_ONCE = 1000
_ENDED = "status IN ('completed', 'compensated', 'abandoned') AND updated <= ?"
# The range is what the index can serve; the rest picks the families out of it.
_MEMBERS = (
    "FROM {t}instances member WHERE uid >= ? AND uid < ? || '.' AND "
    "substr(uid, 1, {position}(uid || '-', '-') - 1) {in}"
)


def candidates(
    session: Session, after: str, before: float, saga: str | None
) -> tuple[list[str], str | None]:
    """The ended roots in the next stretch of the table, and where that stretch ends."""
    found = session.run(
        f"SELECT uid, {_ENDED} AND saga = coalesce(?, saga) FROM {{t}}instances "
        f"WHERE uid > ? ORDER BY uid LIMIT {_LOOKED_AT_ONCE}",
        *(before, saga, after),
    )
    roots = [uid for uid, has_ended in found if has_ended and "-" not in uid]
    return roots, found[-1][0] if found else None


def delete_families(session: Session, roots: list[str], before: float) -> int:
    """Lock first and judge afterwards, so that no member is claimed in between."""
    span = roots[0], roots[-1], roots
    locked = {uid for (uid,) in session.run(f"SELECT uid {_MEMBERS} {{skip}}", *span)}
    members = session.run(
        f"SELECT uid, id, {_ENDED} AND due IS NULL AND owner IS NULL AND (SELECT count(*) "
        f"FROM {{t}}requests WHERE instance = member.id AND verdict = 'pending') = 0 {_MEMBERS}",
        *(before, *span),
    )
    busy = {_root(uid) for uid, _, is_idle in members if not (is_idle and uid in locked)}
    gone = {uid: id for uid, id, _ in members if _root(uid) not in busy}
    session.run("DELETE FROM {t}instances WHERE uid {in}", list(gone))
    session.run("DELETE FROM {t}journal WHERE uid {in}", list(gone))
    session.run(
        "DELETE FROM {t}requests WHERE instance {in} AND verdict <> 'pending'", list(gone.values())
    )
    return len(gone)


def _root(uid: str) -> str:
    return uid.partition("-")[0]
