"""Words the core's actions as commands that an operator can copy. It decides nothing itself."""

import shlex

from sagafsm.core import actions, edits, forward
from sagafsm.core.actions import Action
from sagafsm.core.children import CHILD_STUCK
from sagafsm.core.decision import spec_of
from sagafsm.core.keys import call_key
from sagafsm.core.late_success import LATE_PIVOT
from sagafsm.core.machine import Machine
from sagafsm.core.records import CallRecord
from sagafsm.definition import Definition, Transition
from sagafsm.definition.graph import Paths

Advice = tuple[str, str]
"""A command, and what it would do."""
_CANCEL_MEANING = "undo it, unless its pivot is under way"


def advice_for(definition: Definition | None, machine: Machine) -> list[Advice]:
    """The commands that would help now. The store has no definition until a runner has started."""
    head, id = machine.head, machine.id
    if head.holder:
        there = command_line("show", id, options="--store STORE")
        return [(there, f"this is a copy: peer '{head.holder}' has the instance")]
    if definition is None or not _can_carry(definition, machine):
        # The core cannot be asked without a definition, but nothing has run in a new instance.
        can_cancel = head.phase == "new" and head.parent is None
        return [(command_line("cancel", id), _CANCEL_MEANING)] if can_cancel else []
    helpful = [action for action in actions.available(definition, machine) if action.helps]
    if head.stuck and head.stuck.reason == CHILD_STUCK:
        # The fault is the child's, so the operator is sent there before anything is given up.
        child_id = head.stuck.details
        return [
            (command_line("show", child_id), "see why the child is stuck"),
            (command_line("retry", id), "retry the child"),
        ]
    return [_worded(definition, machine, each, helpful) for each in _one_call_of_a_kind(helpful)]


def awaited_signals(definition: Definition | None, machine: Machine) -> list[Transition]:
    """The waits that a signal could take now."""
    if definition is None or not _can_carry(definition, machine):
        return []
    if not forward.is_at_rest(definition, machine):
        return []
    return [each for each in definition.exits[machine.head.state] if each.kind == "wait"]


def _can_carry(definition: Definition, machine: Machine) -> bool:
    """After a rollback, the saved definition may not be the one that this instance needs."""
    return all(each.can_wait for each in edits.breaches_for(Paths(definition), machine, None))


def signal_advice(id: str, wait: Transition) -> Advice:
    options = "--payload JSON" if wait.into else ""
    return command_line("signal", id, wait.name, options=options), f"send the signal {wait.name}"


def resume_advice(participant: str) -> Advice:
    return command_line("resume", participant), f"let all calls to {participant} go out again"


def _one_call_of_a_kind(available: list[Action]) -> list[Action]:
    """An `each` can be stuck on thousands of calls, and one example of each sort is enough."""
    examples: dict[object, Action] = {}
    for action in available:
        call_state = action.call.state if action.call else None
        examples.setdefault((action.kind, call_state), action)
    return list(examples.values())


def _worded(
    definition: Definition, machine: Machine, action: Action, others: list[Action]
) -> Advice:
    """One action as advice. `others` are all the helpful actions, whose calls may share a name."""
    id, stuck = machine.id, machine.head.stuck
    if action.call:
        name = _shortest_name(definition, machine, action.call, others)
        options, meaning = _resolution(action, action.call)
        return command_line("resolve", id, name, options=options), meaning
    if action.kind == "cancel":
        return command_line("cancel", id), _CANCEL_MEANING
    if action.kind == "abandon":
        return command_line("abandon", id, options="--note TEXT"), "end it as it stands"
    if stuck and stuck.reason == LATE_PIVOT:
        return command_line("retry", id), "go on, once you have dealt with the pivot's effect"
    return command_line("retry", id), "try again, once the cause is mended"


def _resolution(action: Action, call: CallRecord) -> tuple[str, str]:
    """The options of a `resolve`, and what it says about the call."""
    succeeded = action.kind == "resolve_succeeded"
    if call.state == "done":  # It is a step whose result does not fit.
        return "--succeeded --result JSON", "give the right result"
    # A failed call is a step in doubt, whose compensation is blocked.
    if call.state == "failed" and succeeded:
        return "--succeeded", f"{call.transition} did happen, so undo it"
    if call.state == "failed":
        return "--no-effect", f"{call.transition} did not happen, so skip its undo"
    if succeeded:
        options = "--succeeded --result JSON" if action.takes_result else "--succeeded"
        return options, "it did happen, or you have done it by hand"
    return "--no-effect", "you have made sure that it did not happen"


def _shortest_name(
    definition: Definition, machine: Machine, call: CallRecord, others: list[Action]
) -> str:
    """The call's name or, if that could mean another call too, its key."""
    name = spec_of(definition, call).name
    is_shared = any(
        other.call and other.call is not call and spec_of(definition, other.call).name == name
        for other in others
    )
    has_child = definition.named[call.transition].child is not None
    return call_key(machine.uid, call.number) if is_shared or has_child else name


def command_line(verb: str, id: str, *arguments: str, options: str = "") -> str:
    """A command that a shell and the option parser both read as it is meant."""
    words = shlex.join([id, *arguments])
    looks_like_an_option = id.startswith("-")
    parts = (options, "--", words) if looks_like_an_option else (words, options)
    return " ".join(filter(None, ("sagafsm", verb, *parts)))
