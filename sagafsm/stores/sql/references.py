"""The SQL that gives references to calls, and held replies to those calls.

On PostgreSQL a reply and its reference can be committed at the same time, each unseen by the other.
So it is the claim that routes the reply which looks again, and it first inserts the reference
itself, for the moment. That waits for a commit that is adding the reference, and makes a later one
wait until it can see the reply. Both insert in the order of the references, so neither deadlocks.
"""

from collections.abc import Collection, Sequence

from sagafsm.stores.protocol import Post, Reference
from sagafsm.stores.references import address_of
from sagafsm.stores.sql.session import Session

_INSERT = "INSERT INTO {t}call_references VALUES (?, ?, ?) ON CONFLICT DO NOTHING"
_NOBODY = ""
"""The uid in a row that is there only for its lock."""


def calls_with(session: Session, references: Collection[str]) -> dict[str, tuple[str, str]]:
    """By reference, the instance's id and the key of the call that has it."""
    found = session.run(
        "SELECT reference, (SELECT id FROM {t}instances WHERE uid = own.uid), call_key "
        "FROM {t}call_references own WHERE reference {in}",
        list(references),
    )
    return {reference: (id, key) for reference, id, key in found if id}


def write(session: Session, references: Sequence[Reference]) -> list[Post]:
    """Give each reference to its call unless another has it, and return the posts that say so."""
    in_order = sorted(references, key=lambda each: each.reference)
    session.many(_INSERT, [(each.reference, each.uid, each.key) for each in in_order])
    calls = calls_with(session, {each.reference for each in references})
    _move_held_replies(session, calls)
    keys = {reference: key for reference, (_, key) in calls.items()}
    return [each.if_taken for each in references if keys.get(each.reference) != each.key]


def match(session: Session, references: Collection[str]) -> dict[str, str]:
    """Move the replies that are held for these to their calls. By address, give the new ids."""
    session.many(_INSERT, [(each, _NOBODY, "") for each in sorted(references)])
    session.run(
        "DELETE FROM {t}call_references WHERE reference {in} AND uid = ?", list(references), _NOBODY
    )
    calls = calls_with(session, references)
    _move_held_replies(session, calls)
    return {address_of(reference): id for reference, (id, _) in calls.items()}


def _move_held_replies(session: Session, calls: dict[str, tuple[str, str]]) -> None:
    """A reply that is locked is being moved by another transaction."""
    by_address = {address_of(reference): call for reference, call in calls.items()}
    held = session.run(
        "SELECT number, instance FROM {t}requests WHERE instance {in} {skip}", list(by_address)
    )
    session.many(
        "UPDATE {t}requests SET instance = ?, kind = ?, due = 0 WHERE number = ?",
        [(by_address[at][0], by_address[at][1] + at, number) for number, at in held],
    )
