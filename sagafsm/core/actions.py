"""The requests that an instance would accept from a person now, as data.

They come from the same predicates as the refusals, so no advice that is built on them can name a
request that the core then turns down.
"""

from typing import Literal

import attrs

from sagafsm.core import cancelling, failures, operators
from sagafsm.core.machine import Machine
from sagafsm.core.records import CallRecord
from sagafsm.definition import Definition

ActionKind = Literal["retry", "resolve_succeeded", "resolve_no_effect", "cancel", "abandon"]


@attrs.frozen
class Action:
    kind: ActionKind
    call: CallRecord | None = None
    """The call to resolve."""
    takes_result: bool = False
    """The saga keeps this call's result, so resolving it as succeeded should give one."""
    helps: bool = True
    """False if the request would be accepted, and would leave the instance where it is."""


def available(definition: Definition, machine: Machine) -> list[Action]:
    """Among peers, only the one that has the instance accepts anything."""
    if machine.head.holder:
        return []
    actions = []
    if operators.why_not_retry(machine) is None:
        actions.append(Action("retry"))
    for call in operators.resolvable_calls(machine, succeeded=True):
        actions.append(
            Action("resolve_succeeded", call, operators.takes_a_result(definition, call))
        )
    for call in operators.resolvable_calls(machine, succeeded=False):
        helps = _no_effect_frees(definition, machine, call)
        actions.append(Action("resolve_no_effect", call, helps=helps))
    if cancel := cancel_action(definition, machine):
        actions.append(cancel)
    if machine.is_stuck:
        actions.append(Action("abandon"))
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
