"""Starts the calls whose turn has come."""

from msgspec.structs import replace

from sagafsm.core import children, payloads
from sagafsm.core.decision import Decision, SagaFault
from sagafsm.core.keys import call_key
from sagafsm.core.records import CallRecord
from sagafsm.definition import Compensation, Transition
from sagafsm.messages import Command


def send_queued(decision: Decision, *, steps_too: bool) -> None:
    """Send as many queued calls as their limits allow. Compensations go even while it is stuck."""
    machine = decision.machine
    for group, waiting in list(machine.queued.items()):
        name, undoing = group
        if not undoing and (machine.is_stuck or not steps_too):
            continue
        transition = decision.definition.named[name]
        spec = transition.spec(undoing=undoing)
        while waiting and machine.begun_counts.get(group, 0) < transition.limit:
            if waiting[0].state != "queued":  # It has been settled while it waited.
                waiting.popleft()
            elif transition.child:
                children.start_or_recall(decision, waiting.popleft())
            elif decision.reachable is None or spec.at in decision.reachable:
                _send(decision, waiting.popleft(), spec)
            else:
                decision.next_participant = spec.at
                break
        if not waiting:
            del machine.queued[group]


def _send(decision: Decision, call: CallRecord, spec: Transition | Compensation) -> None:
    machine = decision.machine
    if call.payload is None:
        try:
            call.payload = payloads.for_compensation(decision, machine.step_of(call))
        except SagaFault as fault:
            call.failure = fault.cause
            machine.set_state(call, "blocked")
            return
    if call.attempt == 0:
        call.first_sent = decision.now
    call.attempt += 1
    call.attempts_charged += 1
    machine.set_state(call, "sent")
    decision.record_call("sent", call, call.attempt)

    key, head = call_key(machine.uid, call.number), decision.head
    command = Command(
        participant=spec.at,
        name=spec.command,
        key=key,
        step_key=key,
        saga_id=machine.id,
        saga=decision.definition.name,
        version=decision.definition.version,
        declaration=spec.name,
        attempt=call.attempt,
        payload=machine.values[call.payload],
        timeout=spec.timeout,
        traceparent=head.traceparent,
        tracestate=head.tracestate,
        last_rejected=call.last_rejected,
        first_sent=call.first_sent,
        data_type=decision.definition.data_type,
    )
    if call.is_compensation:
        command = _with_facts_of_its_step(decision, command, machine.step_of(call))
    decision.commands.append((call.number, command))


def _with_facts_of_its_step(decision: Decision, command: Command, step: CallRecord) -> Command:
    """A compensation's command, with what its participant needs to know about the step."""
    machine, transition = decision.machine, decision.transition_of(step)
    cause = machine.path[step.visit].failure or decision.head.cause
    got_the_step = command.participant == transition.at
    return replace(
        command,
        step_key=call_key(machine.uid, step.number),
        step_outcome="succeeded" if step.state == "done" else "unknown",
        result=None if step.result is None else machine.values[step.result],
        cause=cause.for_participants() if cause else None,
        undoes=transition.command if got_the_step else None,
        first_sent=step.first_sent if got_the_step else command.first_sent,
    )
