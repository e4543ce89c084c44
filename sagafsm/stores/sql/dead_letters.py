"""The SQL that adds and reads dead letters. `purging` deletes them."""

from collections.abc import Sequence

from sagafsm.stores.protocol import DeadLetter
from sagafsm.stores.sql.session import Session

_COLUMNS = "set_aside_at, kind, reason, body, instance, name, number"
"""They are in the order of `DeadLetter`'s fields."""


def insert(session: Session, letters: Sequence[DeadLetter]) -> None:
    session.many(
        "INSERT INTO {t}dead_letters (set_aside_at, kind, reason, body, instance, name) "
        "VALUES (?, ?, ?, ?, ?, ?)",
        [
            (each.at, each.kind, each.reason, each.body, each.instance, each.name)
            for each in letters
        ],
    )


def before(session: Session, number: int, limit: int) -> list[DeadLetter]:
    return _newest(session, "number < ?", number, limit)


def for_ids_with_prefix(session: Session, prefix: str, limit: int) -> list[DeadLetter]:
    return _newest(session, "{position}(instance, ?) = 1", prefix, limit)


def _newest(session: Session, condition: str, value: object, limit: int) -> list[DeadLetter]:
    select = f"SELECT {_COLUMNS} FROM {{t}}dead_letters WHERE {condition}"
    found = session.run(f"{select} ORDER BY number DESC LIMIT ?", value, limit)
    return [DeadLetter(*each) for each in found]
