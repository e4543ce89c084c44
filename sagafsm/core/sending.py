"""Starts the calls whose turn has come."""

from sagafsm.core import children
from sagafsm.core.keys import call_key
from sagafsm.core.records import CallRecord
from sagafsm.core.turn import Fault, Turn
from sagafsm.core.undo_payloads import undo_payload
from sagafsm.definition import Compensation, Transition
from sagafsm.messages import Command, StepOutcome


def send_queued(turn: Turn, *, steps_too: bool) -> None:
    """Compensations always go on, even while the instance is stuck."""
    machine = turn.machine
    for lane, waiting in list(machine.queued.items()):
        name, undoing = lane
        if not undoing and (machine.is_stuck or not steps_too):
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
    step_outcome: StepOutcome | None = None
    if call.payload is None:
        try:
            call.payload = undo_payload(turn, machine.calls[-call.number], transition)
        except Fault as fault:
            call.failure = fault.cause
            machine.set_state(call, "blocked")
            return
    if call.attempt == 0:
        call.first_sent = turn.now
    first_sent = call.first_sent
    if call.number < 0:
        step = machine.calls[-call.number]
        step_key = call_key(machine.uid, step.number)
        step_outcome = "succeeded" if step.state == "done" else "unknown"
        result = None if step.result is None else machine.values[step.result]
        why = machine.path[call.visit].failure or turn.head.cause
        cause = why.for_participants() if why else None
        if rules.at == transition.at:
            undoes, first_sent = transition.command, step.first_sent
    call.attempt += 1
    call.used += 1
    machine.set_state(call, "sent")
    turn.record_call("sent", call, call.attempt)
    command = Command(
        participant=rules.at,
        name=rules.command,
        key=key,
        step_key=step_key,
        saga_id=machine.id,
        saga=definition.name,
        version=definition.version,
        declaration=rules.name,
        attempt=call.attempt,
        payload=machine.values[call.payload],
        timeout=rules.timeout,
        undoes=undoes,
        result=result,
        cause=cause,
        traceparent=turn.head.traceparent,
        tracestate=turn.head.tracestate,
        step_outcome=step_outcome,
        last_rejected=call.last_rejected,
        first_sent=first_sent,
    )
    turn.commands.append((call.number, command))
