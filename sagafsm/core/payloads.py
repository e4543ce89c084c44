"""What steps and compensations are sent. It is made once, so that every attempt gets the same."""

from typing import Final

from sagafsm import codec, limits
from sagafsm.core import results
from sagafsm.core.decision import Decision, SagaFault
from sagafsm.core.functions import encode_payload, evaluate
from sagafsm.core.records import CallRecord, ValueIndex, Visit
from sagafsm.definition import Transition
from sagafsm.errors import BadData

THE_DATA: Final = None
"""Stands for a payload that is the instance's data, which need not be stored a second time."""


def for_step(decision: Decision, step: Transition) -> list[str] | list[None]:
    """One payload for each call that the step makes. Raises `SagaFault`."""
    if not (step.each or step.send or step.child):
        return [THE_DATA]
    data, name = decision.machine.data, step.name
    if step.each:
        texts = _encode_items(name, evaluate(decision, name, "each", step.each, data))
    elif step.send:
        texts = [encode_payload(name, evaluate(decision, name, "send", step.send, data))]
    else:
        texts = [data]
    if step.child is None:
        return texts
    kind = step.child.data_type
    if kind == decision.definition.data_type and not (step.send or step.each):
        return texts  # It is stored data, which is not judged again.
    try:
        return [codec.encode(codec.decode(text, kind), with_zones=True) for text in texts]
    except BadData as error:
        details = f"it does not fit the data of saga '{step.child.name}': {error}"
        raise SagaFault(name, "bad_payload", details) from None


def _encode_items(name: str, items: list[object]) -> list[str]:
    texts, size = [], 0
    for item in items:
        texts.append(encode_payload(name, item))
        size += len(texts[-1])
        if len(items) > limits.EACH_ITEMS or size > limits.EACH_BYTES:
            most = f"{limits.EACH_ITEMS:,} items or {limits.EACH_BYTES:,} bytes"
            raise SagaFault(name, "too_many_items", f"each= lists more than the limit of {most}")
    return texts


def for_compensation(decision: Decision, step: CallRecord) -> ValueIndex:
    """The payload that undoes this call of a step. Raises `SagaFault`."""
    transition, visit = decision.transition_of(step), decision.machine.path[step.visit]
    assert transition.compensation is not None
    assert step.payload is not None
    has_own_send = transition.compensation.send is not None
    if has_own_send and transition.each:
        return _shared_by_all_items(decision, visit, transition)
    step_got_the_data = not (transition.send or transition.each)
    if has_own_send or (step_got_the_data and (transition.into or _lacks_fields(decision, visit))):
        return _made_from_the_data(decision, visit, transition, [step])
    return step.payload


def _shared_by_all_items(decision: Decision, visit: Visit, transition: Transition) -> ValueIndex:
    """The one payload that all the compensations of an `each` get, if they have `send=`."""
    machine, name = decision.machine, transition.name
    if earlier_fault := decision.payload_faults.get((visit.index, name)):
        raise earlier_fault.with_traceback(None)
    shared = visit.undo_payloads or {}
    if name not in shared:
        steps = [call for call in machine.steps_of(visit) if call.transition == name]
        try:
            shared[name] = _made_from_the_data(decision, visit, transition, steps)
        except SagaFault as fault:
            decision.payload_faults[visit.index, name] = fault
            raise
        visit.undo_payloads = shared
        machine.visit_changed(visit)
    return shared[name]


def _made_from_the_data(
    decision: Decision, visit: Visit, transition: Transition, steps: list[CallRecord]
) -> ValueIndex:
    """The data as the step saw it, with the step's own results, put through any `send=`."""
    machine, compensation = decision.machine, transition.compensation
    assert compensation is not None
    name, data = compensation.name, _data_of(decision, visit, compensation.name)
    if transition.into:
        if succeeded := [step for step in steps if step.state == "done"]:
            data = results.with_results(decision, data, transition, succeeded)
        else:
            data = _without_earlier_results(decision, visit, data, transition.into, name)
    if compensation.send:
        data = encode_payload(name, evaluate(decision, name, "send", compensation.send, data))
    return machine.keep(data)


def _lacks_fields(decision: Decision, visit: Visit) -> bool:
    """Whether a release has added fields to the data since the visit."""
    filled = decision.head.data_with_defaults
    return filled is not None and visit.data < filled


def _data_of(decision: Decision, visit: Visit, name: str) -> str:
    """The data that the visit saw, with the defaults that the instance has got since."""
    values, filled = decision.machine.values, decision.head.data_with_defaults
    if filled is None or not _lacks_fields(decision, visit):
        return values[visit.data]
    try:
        kind = decision.definition.data_type
        return codec.with_defaults(values[visit.data], kind, known=values[filled])
    except BadData as error:
        raise SagaFault(name, "bad_data", str(error)) from None


def _without_earlier_results(
    decision: Decision, visit: Visit, data: str, field: str, name: str
) -> str:
    """The visit's data, with the field as it was before any step that is undone wrote it.

    The field may hold the result of the turn before in a loop, or that of another step. Those have
    compensations of their own, so this one must not undo them again.
    """
    machine = decision.machine
    first = min(
        machine.first_data.get(whole.name, visit.data)
        for whole in decision.definition.transitions
        for part in whole.parts
        if part.into == field and part.kind == "step" and part.compensation
    )
    if first == visit.data:
        return data
    kind = decision.definition.data_type
    try:
        return codec.with_field_as_in(data, machine.values[first], kind, field)
    except BadData as error:
        raise SagaFault(name, "bad_payload", str(error)) from None
