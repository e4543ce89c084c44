"""The core's actions as users see them: each is a call of one of the client's methods."""

from collections import Counter
from typing import Literal

import attrs

from sagafsm.core import actions, edits
from sagafsm.core.causes import StoredCause
from sagafsm.core.children import CHILD_STUCK
from sagafsm.core.keys import call_key
from sagafsm.core.late_success import LATE_PIVOT
from sagafsm.core.machine import Machine
from sagafsm.core.records import CallRecord
from sagafsm.definition import Definition
from sagafsm.definition.graph import Paths
from sagafsm.messages import Cause

_CANCEL_MEANING = "undo it, unless its pivot is under way"
_RETRY_MEANINGS = {
    LATE_PIVOT: "go on, once you have dealt with the pivot's effect",
    CHILD_STUCK: "retry the children that are stuck",
}


@attrs.frozen
class Action:
    """A request that an instance would accept now.

    To make it, call the client's method `kind` with the id, `arguments`, and a value for each of
    `needs`.
    """

    kind: Literal["signal", "reply", "retry", "resolve", "cancel", "abandon"]
    meaning: str
    arguments: dict[str, str | bool] = attrs.field(factory=dict)
    """Those that are settled, such as the signal's `name`, or the call's key as `step`."""
    needs: tuple[str, ...] = ()
    optional: tuple[str, ...] = ()
    helps: bool = True
    """False if the instance does not wait for it, as with a signal that would only be held."""
    about: str | None = None
    """The name of the wait, step or compensation."""

    @property
    def key(self) -> str | None:
        """The key of the call that it is about."""
        return str(self.arguments["step"]) if "step" in self.arguments else None


def actions_for(definition: Definition | None, machine: Machine) -> list[Action]:
    """The store has no definition until a runner has started."""
    head = machine.head
    if definition is not None and _can_carry(definition, machine):
        return [
            _shown(definition, machine, each) for each in actions.available(definition, machine)
        ]
    # The core cannot be asked without a definition, but nothing has run in a new instance.
    can_cancel = head.phase == "new" and head.parent is None and not head.holder
    return [Action("cancel", _CANCEL_MEANING, optional=("reason",))] if can_cancel else []


def _can_carry(definition: Definition, machine: Machine) -> bool:
    """After a rollback, the saved definition may not be the one that this instance needs."""
    return all(each.can_wait for each in edits.breaches_for(Paths(definition), machine, None))


def retry_meaning(reason: str) -> str:
    """What a retry means for an instance that is stuck for this reason."""
    return _RETRY_MEANINGS.get(reason, "try again, once the cause is mended")


def _shown(definition: Definition, machine: Machine, action: actions.Action) -> Action:
    if action.call:
        return _about_a_call(definition, machine, action, action.call)
    if action.wait:
        name, later = action.wait.name, "" if action.helps else ", to be held until its wait"
        needs = ("payload",) if action.takes_result else ()
        meaning = f"send the signal {name}{later}"
        return Action("signal", meaning, {"name": name}, needs, (), action.helps, name)
    if action.kind == "cancel":
        meaning = _CANCEL_MEANING if action.helps else "cancel it, though it unwinds already"
        return Action("cancel", meaning, optional=("reason",), helps=action.helps)
    if action.kind == "abandon":
        others = ", and its stuck children too" if machine.stuck_children else ""
        return Action("abandon", f"end it as it stands{others}", needs=("note",))
    stuck = machine.head.stuck
    is_a_calls = any(call.failure == stuck for call in machine.blocked.values())
    return Action("retry", retry_meaning("" if is_a_calls or not stuck else stuck.reason))


def _about_a_call(
    definition: Definition, machine: Machine, action: actions.Action, call: CallRecord
) -> Action:
    transition, key = definition.named[call.transition], call_key(machine.uid, call.number)
    name = transition.spec(undoing=call.is_compensation).name
    if transition.child and call.is_compensation:
        name = f"the undo of {name}"
    needs = ("result",) if action.takes_result else ()
    if action.kind == "reply_succeeded":
        meaning = f"answer that {name} succeeded"
        return Action("reply", meaning, {"step": key}, needs, (), action.helps, name)
    if action.kind == "reply_rejected":
        meaning = f"answer that {name} was rejected"
        return Action("reply", meaning, {"step": key}, ("rejected",), (), action.helps, name)
    succeeded = action.kind == "resolve_succeeded"
    # The result of a step that is about to be undone goes only into its compensation's payload.
    serves_the_undo = succeeded and call.state == "failed" and transition.into is not None
    return Action(
        kind="resolve",
        meaning=_resolution(action, call),
        arguments={"step": key, "succeeded": succeeded},
        needs=needs,
        optional=("result", "note") if serves_the_undo else ("note",),
        helps=action.helps,
        about=name,
    )


def _resolution(action: actions.Action, call: CallRecord) -> str:
    """What a `resolve` says about the call."""
    succeeded = action.kind == "resolve_succeeded"
    if call.state == "done":  # It is a step whose result does not fit, or one of the same `each`.
        return "give the right result" if action.helps else "replace a result that is not to blame"
    # A failed call is a step in doubt, whose compensation is blocked.
    if call.state == "failed" and succeeded:
        return f"{call.transition} did happen, so undo it"
    if call.state == "failed":
        return f"{call.transition} did not happen, so skip its undo"
    if succeeded:
        return "it did happen, or you have done it by hand"
    if action.helps:
        return "you have made sure that it did not happen"
    return "it did not happen; it still has to succeed, so the instance stays stuck"


def stuck_child(id: str, stuck: Cause | StoredCause | None) -> str | None:
    """The id of the child for which this instance is stuck, if that is why.

    The reason alone does not tell, because a handler may give any reason, with any details.
    """
    if stuck and stuck.reason == CHILD_STUCK and isinstance(stuck.details, str):
        return stuck.details if stuck.details.startswith(f"{id}#") else None
    return None


def suggested(available: list[Action], *, is_a_childs_fault: bool) -> list[Action]:
    """The actions to put before a person first.

    An `each` can be stuck on thousands of calls, and one example of each sort is enough. If the
    fault is a child's, nothing of the parent's should be given up.
    """
    if is_a_childs_fault:
        return [each for each in available if each.kind == "retry"]
    examples: dict[object, Action] = {}
    for action in available:
        if action.helps:
            examples.setdefault((action.kind, action.about, action.meaning), action)
    return list(examples.values())


def shared_names(available: list[Action]) -> set[str | None]:
    """The names that could mean more than one of the calls which can be resolved."""
    calls = {each.key: each.about for each in available if each.kind == "resolve"}
    return {name for name, count in Counter(calls.values()).items() if count > 1}
