"""Finds the call that a user means, by its key or by the name of its step or compensation."""

from collections.abc import Iterable

from sagafsm.core import edits
from sagafsm.core.decision import Decision, Refusal, spec_of
from sagafsm.core.keys import call_key, split_key
from sagafsm.core.machine import Machine
from sagafsm.core.records import CallRecord
from sagafsm.definition import Definition, graph

_KEYS_SHOWN = 5


def call_to_answer(decision: Decision, key_or_name: str, attempt: int | None) -> CallRecord:
    """The one call that an answer is for. Raises `Refusal` if there is none, or several."""
    if split_key(key_or_name):
        found = matching(decision, key_or_name, ())
    elif refusal := why_name_is_ambiguous(decision.definition, key_or_name):
        raise Refusal(refusal)
    else:
        found = _called(decision, key_or_name)
    if len(found) > 1:
        raise Refusal(f"'{key_or_name}' has {len(found)} calls; reply with the call's key")
    if not found or not 0 < (attempt or found[0].attempt) <= found[0].attempt:
        raise Refusal(f"no call '{key_or_name}' has been sent")
    [call] = found
    if breach := edits.why_not_answer(decision.definition, decision.machine, call):
        raise Refusal(f"the call was given up, and the saga has since been edited: it {breach}")
    transition = decision.definition.named.get(call.transition)
    if transition and transition.child:
        raise Refusal(f"'{key_or_name}' is a sub-saga; reply to the child instance")
    return call


def why_name_is_ambiguous(definition: Definition, name: str) -> str | None:
    """Why a reply must give the call's key and not this name, if the definition alone shows it."""
    for transition in definition.transitions:
        names = [spec.name for part in transition.parts for spec in part.commands]
        if name in names and graph.can_repeat(definition, transition):
            return (
                f"'{name}' is on a cycle, where a repeated reply would settle the next turn; "
                "reply with the call's key, as in reply(call.key, result=...)"
            )
    return None


def _called(decision: Decision, name: str) -> list[CallRecord]:
    """The calls that a reply by this name could mean."""
    machine = decision.machine
    found = [call for call in matching(decision, name, machine.unsettled_calls()) if call.attempt]
    if not found:
        found = matching(decision, name, machine.calls.values())
    if len(found) != 1:
        return found
    # One item of an `each` may be the only one out. A repeated reply would then settle the next.
    [call] = found
    steps = machine.steps_of(machine.path[call.visit])
    items = [step for step in steps if step.transition == call.transition]
    return items if len(items) > 1 else found


def matching(decision: Decision, key_or_name: str, calls: Iterable[CallRecord]) -> list[CallRecord]:
    """The instance's call with this key, or those of `calls` that have this name."""
    machine = decision.machine
    if key := split_key(key_or_name):
        call = machine.calls.get(key.number)
        return [call] if call and key.uid == machine.uid else []
    # An edit may have removed a step that the instance does not depend on.
    declared = (call for call in calls if call.transition in decision.definition.named)
    return [call for call in declared if spec_of(decision.definition, call).name == key_or_name]


def listed_keys(machine: Machine, calls: list[CallRecord]) -> str:
    """The first few of the calls' keys, for a message."""
    shown = ", ".join(call_key(machine.uid, call.number) for call in calls[:_KEYS_SHOWN])
    return shown + (", ..." if len(calls) > _KEYS_SHOWN else "")
