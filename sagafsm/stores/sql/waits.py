"""The SQL behind `ListsWaits`, apart from `dead_letters`."""

from sagafsm.stores.protocol import Posted
from sagafsm.stores.sql.session import POSTED, Session
from sagafsm.stores.waits import Held, LockQueue

_LOOKED_AT_PER_MATCH = 20
_IS_HELD = (
    "due IS NOT NULL AND verdict = 'pending' "
    "AND (SELECT 1 FROM {t}instances WHERE id = instance) IS NULL"
)


def held(session: Session, limit: int, before: int, start: str) -> list[Held]:
    """If many are held, the newest requests have enough. If few are, an index has them all."""

    def select(condition: str, *values: object) -> list[Held]:
        # With the sums, the database does not go through the whole table in the order of its key.
        found = session.run(
            f"SELECT {POSTED}, expires FROM {{t}}requests WHERE {condition} AND number + 0 < ? "
            f"AND {_IS_HELD} ORDER BY number + 0 DESC LIMIT ?",
            *values,
            before,
            limit,
        )
        return [Held(Posted(*request), expires) for *request, expires in found]

    if start:
        return select("instance >= ? AND instance < ?", start, start + "\U0010ffff")
    newest = "SELECT number FROM {t}requests WHERE number < ? ORDER BY number DESC LIMIT ?"
    found = select(f"number IN ({newest})", before, limit * _LOOKED_AT_PER_MATCH)
    return found if len(found) == limit else select("1 = 1")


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
