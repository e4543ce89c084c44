"""References: the other side's ids for pending calls, by which their webhooks find them.

A handler gives one with `Pending.on`. The store keeps which call has each, so a reply by reference
arrives here with its call's key. Only the store can tell that another call has a reference
already, and it then sends `ReferenceTaken`.
"""

from sagafsm import limits
from sagafsm.core import OPEN, failures
from sagafsm.core.causes import StoredCause
from sagafsm.core.decision import Decision, KeepReference
from sagafsm.core.events import ReferenceTaken
from sagafsm.core.keys import call_key, split_key
from sagafsm.core.records import CallRecord

TAKEN = "reference_taken"


def keep(decision: Decision, call: CallRecord, attempt: int, reference: str) -> None:
    """Note the reference that an attempt gave. However late that is, its work may yet succeed."""
    known = call.references or {}
    given_by = known.get(reference, 0)
    # A success is counted for its attempt, so a repeat of it must find the same one.
    if attempt > given_by and not (given_by and given_by in call.successes):
        by_age = sorted({**known, reference: attempt}.items(), key=lambda each: each[1])
        call.references = dict(by_age[-limits.REFERENCES_OF_A_CALL :])
        decision.machine.call_changed(call)
        decision.effects.append(
            KeepReference(reference, call_key(decision.machine.uid, call.number))
        )


def keep_for_forgotten(decision: Decision, call: int | str, reference: str) -> None:
    """A call that was settled before a checkpoint keeps its reference from other calls too."""
    key = call_key(decision.machine.uid, call) if isinstance(call, int) else call
    decision.effects.append(KeepReference(reference, key))


def attempt_of(call: CallRecord, reference: str) -> int:
    """The latest attempt that gave this reference. One that has been dropped is of the oldest."""
    return (call.references or {}).get(reference, 1)


def is_outdated(call: CallRecord, reference: str) -> bool:
    """Whether a rejection of this reference's work says nothing about what the call waits for.

    That is so once the rejection has been heard, or a later attempt has begun other work.
    """
    attempt = attempt_of(call, reference)
    is_replaced = attempt < max((call.references or {}).values(), default=0)
    return is_replaced or attempt <= max(call.last_rejected, call.stale_through_attempt)


def receive_taken(decision: Decision, taken: ReferenceTaken) -> None:
    """No webhook can reach this call, and its work has begun, so a person must find its outcome."""
    machine, key = decision.machine, split_key(taken.key)
    call = machine.calls.get(key.number) if key and key.uid == machine.uid else None
    if call is None or taken.reference not in (call.references or {}):
        return
    others = {each: n for each, n in (call.references or {}).items() if each != taken.reference}
    call.references = others or None
    machine.call_changed(call)
    if call.state not in OPEN and call.state != "blocked":
        return
    details = (
        f"Another call has the reference {taken.reference!r}, and gets its replies. Ask the "
        "participant what became of this call, and resolve it. Make the handler give each call "
        "an id of its own."
    )
    call.doubt = True
    call.failure = StoredCause(decision.spec_of(call).name, TAKEN, details, private=True)
    decision.record_call("doubt", call, call.attempt, reason=TAKEN, details=details)
    if failures.is_halted(decision, call):  # It is undone in any case.
        failures.give_up(decision, call)
        return
    failures.note_cause(machine, call)
    decision.note_settled(call)
    machine.set_state(call, "blocked")
