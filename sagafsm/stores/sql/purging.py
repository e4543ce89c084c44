"""Deletes the families that have ended, while runners may reopen any of them.

A family is a root instance with all its descendants, whose uids start with the root's and a hyphen.
"""

import logging
import sys

from sagafsm.errors import StoreError
from sagafsm.stores.purges import Purge, Purged
from sagafsm.stores.sql import damage, instances, locks, surveys
from sagafsm.stores.sql.database import Database
from sagafsm.stores.sql.session import Session

log = logging.getLogger("sagafsm.store")

_LOOKED_AT_ONCE = 250
_HAS_ENDED = "status {in} AND updated <= ?"
# The members of the listed roots' families. The index serves the range from the first root to the
# last one's descendants (a dot sorts just after a hyphen), and `substr` gives each row's root.
_MEMBERS = (
    "FROM {t}instances member WHERE uid >= ? AND uid < ? || '.' AND "
    "substr(uid, 1, {position}(uid || '-', '-') - 1) {in}"
)


def purge_batch(database: Database, purge: Purge, after: str) -> Purged:
    """Look without a lock, and write only if there is something to delete."""
    if purge.as_they_are:
        return Purged(_purge_as_they_are(database, purge))
    with database.reading() as session:
        looked_at = _look(session, purge, after)
    roots = [uid for uid, _, fits in looked_at if fits and "-" not in uid]
    count = _purge_families(database, purge, roots) if roots else 0
    if purge.ids is not None:
        if purge.dead_letters and not purge.dry_run:
            with database.writing() as session:
                _delete_dead_letters(session, purge, list(purge.ids))
        return Purged(count)
    if not after and not purge.dry_run:
        _purge_by_age(database, purge)
    if len(looked_at) < _LOOKED_AT_ONCE:
        return Purged(count)
    last_uid, _, _ = looked_at[-1]
    are_young = all(created > _before(purge) for _, created, _ in looked_at)
    return Purged(count, after=last_uid, has_reached_young=are_young)


def _purge_as_they_are(database: Database, purge: Purge) -> int:
    with database.reading() if purge.dry_run else database.writing() as session:
        named = list(purge.ids or ())
        ids_by_uid = dict(session.run("SELECT uid, id FROM {t}instances WHERE id {in}", named))
        if ids_by_uid and not purge.dry_run:
            ids = list(ids_by_uid.values())
            session.run("DELETE FROM {t}requests WHERE instance {in}", ids)
            _delete(session, purge, list(ids_by_uid), ids)
    return len(ids_by_uid)


def _look(session: Session, purge: Purge, after: str) -> list[tuple[str, float, bool]]:
    """The batch's instances, each as its uid, when it began, and whether it fits as a root."""
    select = f"SELECT uid, created, {_HAS_ENDED} AND saga = coalesce(?, saga) FROM {{t}}instances"
    values = list(purge.statuses), _before(purge), purge.saga
    if purge.ids is not None:
        return sorted(session.run(f"{select} WHERE id {{in}}", *values, list(purge.ids)))
    next_ones = f"{select} WHERE uid > ? ORDER BY uid LIMIT {_LOOKED_AT_ONCE}"
    return session.run(next_ones, *values, after)


def _purge_families(database: Database, purge: Purge, roots: list[str]) -> int:
    """Delete the families whose members are all at rest, and count their instances."""
    has_queues = database.is_migrated() or not purge.dry_run  # A write migrates the store.

    def purge_these(session: Session, roots: list[str]) -> list[str]:
        # Roots that were named can be far apart, so one range over them could be the whole table.
        ranges = [roots] if purge.ids is None else [[root] for root in roots]
        ids_by_uid: dict[str, str] = {}
        for neighbours in ranges:
            ids_by_uid |= _members_at_rest(session, purge, neighbours, has_queues=has_queues)
        if ids_by_uid and not purge.dry_run:
            _delete(session, purge, list(ids_by_uid), list(ids_by_uid.values()))
        return list(ids_by_uid)

    def leave(root: str, error: StoreError) -> None:
        with database.reading() as session:
            for (id,) in session.run("SELECT id FROM {t}instances WHERE uid = ?", root):
                log.warning("The instance %r cannot be purged, and stays. %s", id, error)

    use = database.reading if purge.dry_run else database.writing
    with damage.unless_refused() as refusals, use() as session:
        return len(purge_these(session, roots))
    if purge.dry_run or purge.ids is not None:
        raise refusals[0]
    with database.writing() as session:  # If this fails too, then no family is to blame.
        _delete(session, purge, [], [])
    return len(damage.write_in_parts(database, roots, purge_these, leave))


def _members_at_rest(
    session: Session, purge: Purge, roots: list[str], *, has_queues: bool
) -> dict[str, str]:
    """The ids, by uid, of the members of the families that may go.

    A real purge locks the members before it judges them, so that no runner claims one in between.
    """
    families = roots[0], roots[-1], roots
    lock = "" if purge.dry_run else "{skip}"
    locked = {uid for (uid,) in session.run(f"SELECT uid {_MEMBERS} {lock}", *families)}
    members = session.run(
        f"SELECT uid, id, {_HAS_ENDED} AND due IS NULL AND owned_by IS NULL AND (SELECT count(*) "
        f"FROM {{t}}requests WHERE instance = member.id AND verdict = 'pending') = 0 {_MEMBERS}",
        list(purge.statuses),
        _before(purge),
        *families,
    )
    busy_roots = {_root(uid) for uid, _, is_idle in members if not (is_idle and uid in locked)}
    # One that has ended can still wait, for a lock or a participant, to undo a late success.
    for table in ("lock_tickets", "lines") if has_queues and locked else ():
        waiting = session.run(f"SELECT uid FROM {{t}}{table} WHERE uid {{in}}", list(locked))
        busy_roots.update(_root(uid) for (uid,) in waiting)
    return {uid: id for uid, id, _ in members if _root(uid) not in busy_roots}


def _delete(session: Session, purge: Purge, uids: list[str], ids: list[str]) -> None:
    surveys.note_purge(session, uids)
    instances.delete(session, uids)
    session.run("DELETE FROM {t}requests WHERE instance {in} AND verdict <> 'pending'", ids)
    # These are a peer's notes. Parts of a handover stay, because the rest is still on its way.
    session.run("DELETE FROM {t}parts WHERE uid {in} AND revision < 1", uids)
    if purge.dead_letters and purge.ids is not None:
        _delete_dead_letters(session, purge, ids)


def _delete_dead_letters(session: Session, purge: Purge, ids: list[str]) -> None:
    """Delete the dead letters for those of these ids that no instance has."""
    session.run(
        "DELETE FROM {t}dead_letters WHERE instance {in} AND set_aside_at <= ? "
        "AND instance NOT IN (SELECT id FROM {t}instances WHERE id {in})",
        ids,
        _before(purge),
        ids,
    )


def _purge_by_age(database: Database, purge: Purge) -> None:
    """Delete what belongs to no one instance, and is as old as the instances that go."""
    before = _before(purge)
    if purge.dead_letters:
        with database.writing() as session:
            session.run(
                "DELETE FROM {t}dead_letters AS letter WHERE set_aside_at <= ? AND NOT EXISTS "
                "(SELECT 1 FROM {t}instances WHERE id = letter.instance AND saga <> ?)",
                before,
                purge.saga,
            )
    if database.is_migrated():
        with database.writing() as session:
            locks.forget_unfinished_starts(session, database.now())


def _before(purge: Purge) -> float:
    return sys.float_info.max if purge.before is None else purge.before


def _root(uid: str) -> str:
    return uid.partition("-")[0]
