"""Starts the calls whose turn has come."""

from sagafsm.core import children, results
from sagafsm.core.keys import call_key
from sagafsm.core.records import CallRecord
from sagafsm.core.turn import Fault, Turn, payload_of
from sagafsm.definition import Compensation, Transition
from sagafsm.messages import Command


def send_queued(turn: Turn) -> None:
    machine = turn.machine
    for lane, waiting in list(machine.queued.items()):
        name, undoing = lane
        # A stuck instance takes no further step, but refunds that are under way go on.
        if not undoing and machine.is_stuck:
            continue
        transition = turn.definition.named[name]
        rules = rules_of(transition, undoing=undoing)
        while waiting and machine.slots.get(lane, 0) < transition.limit:
            if waiting[0].state != "queued":
                waiting.popleft()
            elif transition.child:
                children.start(turn, waiting.popleft())
            elif turn.reach is None or rules.at in turn.reach:
                _send(turn, waiting.popleft(), transition, rules)
            else:
                turn.elsewhere = rules.at
                break
        if not waiting:
            del machine.queued[lane]


def rules_of(transition: Transition, *, undoing: bool) -> Transition | Compensation:
    """The declaration that gives a call its participant, command, retries and timeout."""
    return transition.compensation if undoing and transition.compensation else transition


def _send(
    turn: Turn, call: CallRecord, transition: Transition, rules: Transition | Compensation
) -> None:
    machine, definition = turn.machine, turn.definition
    key = step_key = call_key(machine.uid, call.number)
    undoes = result = cause = None
    if call.number < 0:
        step = machine.calls[-call.number]
        step_key = call_key(machine.uid, step.number)
        undoes = transition.command if rules.at == transition.at else None
        result = None if step.result is None else machine.values[step.result]
        cause = machine.path[call.visit].failure or turn.head.cause
    if call.payload is None:
        try:
            call.payload = _undo_payload(turn, machine.calls[-call.number], transition)
        except Fault as fault:
            call.failure = fault.cause
            machine.set_state(call, "blocked")
            return
    call.attempt += 1
    call.used += 1
    machine.set_state(call, "sent")
    turn.record_call("sent", call, call.attempt)
    command = Command(
        rules.at,
        rules.command,
        key,
        step_key,
        machine.id,
        definition.name,
        definition.version,
        rules.name,
        call.attempt,
        machine.values[call.payload],
        rules.timeout,
        undoes,
        result,
        cause,
        turn.head.traceparent,
        turn.head.tracestate,
    )
    turn.commands.append((call.number, command))


def _undo_payload(turn: Turn, step: CallRecord, transition: Transition) -> int:
    """What the step was sent. If that was the data, the step's own result is added."""
    machine, way_back = turn.machine, transition.compensation
    assert way_back is not None
    assert step.payload is not None
    if not way_back.send and (transition.send or transition.each or not transition.into):
        return step.payload
    visit = machine.path[step.visit]
    data = machine.values[visit.data]
    if transition.into and step.state == "done":
        data = results.with_results(turn, data, transition, [step])
    if way_back.send:
        data = payload_of(way_back.name, turn.evaluate(way_back.name, "send", way_back.send, data))
    return machine.keep(data)
