"""What a compensation is sent. It is worked out once, so that every attempt gets the same."""

from sagafsm import codec, writers
from sagafsm.core import results
from sagafsm.core.records import CallRecord, Visit
from sagafsm.core.turn import Fault, Turn, payload_of
from sagafsm.definition import Transition
from sagafsm.errors import BadData


def undo_payload(turn: Turn, step: CallRecord, transition: Transition) -> int:
    """The payload that undoes `step`, as an index into the machine's values. Raises `Fault`."""
    compensation = transition.compensation
    assert compensation is not None
    assert step.payload is not None
    visit = turn.machine.path[step.visit]
    if transition.each and compensation.send:
        return _shared_payload(turn, visit, transition)
    if compensation.send or (transition.into and not (transition.send or transition.each)):
        return _payload_from_data(turn, visit, transition, [step])
    return step.payload


def _shared_payload(turn: Turn, visit: Visit, transition: Transition) -> int:
    """With `send=`, all the compensations of an `each` get one payload."""
    machine, name = turn.machine, transition.name
    if fault := turn.payload_faults.get((visit.index, name)):
        raise Fault(fault.step, fault.reason, fault.details)
    payloads = visit.undo_payloads or {}
    if name not in payloads:
        steps = [call for call in machine.calls_of(visit) if call.transition == name]
        try:
            payloads[name] = _payload_from_data(turn, visit, transition, steps)
        except Fault as failed:
            turn.payload_faults[visit.index, name] = failed.cause
            raise
        visit.undo_payloads = payloads
        machine.touch_visit(visit)
    return payloads[name]


def _payload_from_data(
    turn: Turn, visit: Visit, transition: Transition, steps: list[CallRecord]
) -> int:
    """The data as the step saw it, with the step's own results, put through any `send=`."""
    machine, compensation = turn.machine, transition.compensation
    assert compensation is not None
    data = machine.values[visit.data]
    if transition.into:
        if succeeded := [step for step in steps if step.state == "done"]:
            data = results.with_results(turn, data, transition, succeeded)
        else:
            data = _without_earlier_results(turn, visit, transition.into, compensation.name)
    if compensation.send:
        value = turn.evaluate(compensation.name, "send", compensation.send, data)
        data = payload_of(compensation.name, value)
    return machine.keep(data)


def _without_earlier_results(turn: Turn, visit: Visit, field: str, name: str) -> str:
    """The visit's data, with the field as it was before any step that is undone wrote it.

    The field may hold the result of the turn before in a loop, or that of another step. Those have
    compensations of their own, so this one must not undo them again.
    """
    machine = turn.machine
    data = machine.values[visit.data]
    first = min(
        machine.first_data.get(whole.name, visit.data)
        for whole in turn.definition.transitions
        for part in whole.parts
        if part.into == field and part.kind == "step" and part.compensation
    )
    if first == visit.data:
        return data
    fields, original = codec.decode(data), codec.decode(machine.values[first])
    key = writers.stored_name(turn.definition.data_type, field)
    if key in original:
        fields[key] = original[key]
    else:  # A later release added the field, so its default applies.
        fields.pop(key, None)
    try:
        return codec.encode(fields)
    except BadData as error:
        raise Fault(name, "bad_payload", str(error)) from None
