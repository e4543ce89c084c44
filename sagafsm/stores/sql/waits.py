"""The SQL behind `ListsWaits`."""

from sagafsm.stores.protocol import DeadLetter, Posted
from sagafsm.stores.sql.session import DEAD_LETTER, POSTED, Session
from sagafsm.stores.waits import Held, LockQueue


def held(session: Session, limit: int, before: int, start: str) -> list[Held]:
    # A held request is always due. With the sums, the database uses that index, and not the key.
    found = session.run(
        f"SELECT {POSTED}, expires FROM {{t}}requests WHERE due IS NOT NULL AND number + 0 < ? "
        "AND {position}(instance, ?) = 1 AND verdict = 'pending' "
        "AND (SELECT 1 FROM {t}instances WHERE id = instance) IS NULL "
        "ORDER BY number + 0 DESC LIMIT ?",
        before,
        start,
        limit,
    )
    return [Held(Posted(*request), expires) for *request, expires in found]


def dead_letters_for(session: Session, start: str, limit: int) -> list[DeadLetter]:
    found = session.run(
        f"SELECT {DEAD_LETTER} FROM {{t}}dead_letters WHERE {{position}}(instance, ?) = 1 "
        "ORDER BY number DESC LIMIT ?",
        start,
        limit,
    )
    return [DeadLetter(*each) for each in found]


def lock_queues(session: Session, limit: int) -> list[LockQueue]:
    found = session.run(
        "SELECT lock_key, length, (SELECT id FROM {t}instances WHERE uid = "
        "(SELECT uid FROM {t}locks WHERE lock_key = longest.lock_key AND place = "
        "(SELECT place FROM {t}lock_holders WHERE lock_key = longest.lock_key))) FROM "
        "(SELECT lock_key, count(*) AS length FROM {t}locks GROUP BY lock_key "
        "ORDER BY 2 DESC, 1 LIMIT ?) AS longest ORDER BY 2 DESC, 1",
        limit,
    )
    return [LockQueue(*each) for each in found]
