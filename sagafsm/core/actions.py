"""The requests that an instance would accept from a person now, as data.

They come from the same predicates as the refusals, so no advice that is built on them can name a
request that the core then turns down.
"""

from typing import Literal

import attrs

from sagafsm.core import cancelling, failures, forward, operators, results, signals
from sagafsm.core.machine import Machine
from sagafsm.core.records import CallRecord
from sagafsm.definition import Definition, Transition

ActionKind = Literal[
    "signal",
    "reply_succeeded",
    "reply_rejected",
    "retry",
    "resolve_succeeded",
    "resolve_no_effect",
    "cancel",
    "abandon",
]


@attrs.frozen
class Action:
    kind: ActionKind
    call: CallRecord | None = None
    """The call to resolve, or to reply to."""
    takes_result: bool = False
    """The saga keeps this call's result or this signal's payload, so one should be given."""
    helps: bool = True
    """False if the request would be accepted, but the instance does not wait for it."""
    wait: Transition | None = None
    """The wait that the signal is for."""


def available(definition: Definition, machine: Machine) -> list[Action]:
    """Among peers, only the one that has the instance accepts anything."""
    if machine.head.holder:
        return []
    actions = _signals(definition, machine) + _replies(definition, machine)
    if operators.why_not_retry(machine) is None:
        actions.append(Action("retry"))
    blamed = _blamed_for_bad_results(machine)
    for call in operators.resolvable_calls(machine, succeeded=True):
        # Any item of an `each` can get another result, but most have a good one already.
        helps = call.state != "done" or call.number in blamed or None in blamed
        takes_result = operators.takes_a_result(definition, call)
        actions.append(Action("resolve_succeeded", call, takes_result, helps))
    for call in operators.resolvable_calls(machine, succeeded=False):
        helps = _no_effect_frees(definition, machine, call)
        actions.append(Action("resolve_no_effect", call, helps=helps))
    if cancel := cancel_action(definition, machine):
        actions.append(cancel)
    if machine.is_stuck:
        actions.append(Action("abandon"))
    return actions


def _blamed_for_bad_results(machine: Machine) -> set[int | None]:
    """The numbers of the calls whose results do not fit. None is for a fault that names no call."""
    causes = [machine.head.fault, *(call.failure for call in machine.blocked.values())]
    return {
        results.blamed_call(each.details)
        for each in causes
        if each and each.reason == results.BAD_RESULT
    }


def _signals(definition: Definition, machine: Machine) -> list[Action]:
    """A signal that does not help is held until the saga waits for it."""
    rests, exits = forward.is_at_rest(definition, machine), definition.exits[machine.head.state]
    return [
        Action("signal", None, wait.into is not None, rests and wait in exits, wait)
        for wait in definition.transitions
        if wait.kind == "wait" and not signals.why_not_hold(definition, machine, wait)
    ]


def _replies(definition: Definition, machine: Machine) -> list[Action]:
    """For each call that has gone out and is not settled. Only one that is pending waits for it.

    A reply for a settled call is not refused either, because it is a fact. But it answers nothing:
    it is a repeat, or the news of a late success.
    """
    actions = []
    for call in machine.unsettled_calls():
        if call.attempt and not definition.named[call.transition].child:
            is_awaited, keeps = call.state == "pending", operators.takes_a_result(definition, call)
            actions.append(Action("reply_succeeded", call, keeps, is_awaited))
            actions.append(Action("reply_rejected", call, helps=is_awaited))
    return actions


def cancel_action(definition: Definition, machine: Machine) -> Action | None:
    if cancelling.why_not_cancel(definition, machine):
        return None
    has_stopped = machine.head.cancelled or machine.head.phase == "unwinding"
    return Action("cancel", helps=not has_stopped)


def _no_effect_frees(definition: Definition, machine: Machine, call: CallRecord) -> bool:
    if call.state == "failed":  # It is a step whose compensation is blocked, and is then skipped.
        return True
    return not failures.needs_an_operator(definition, machine, call, in_doubt=False)
