"""Starts the calls whose turn has come."""

from msgspec.structs import replace

from sagafsm.core import children, lines, payloads, pivots
from sagafsm.core.decision import Decision, SagaFault
from sagafsm.core.keys import call_key
from sagafsm.core.records import CallRecord
from sagafsm.definition import Compensation, Transition
from sagafsm.messages import Command


def send_queued(decision: Decision, *, steps_too: bool) -> None:
    """Send as many queued calls as their limits allow. Compensations go even while it is stuck."""
    machine = decision.machine
    places: dict[tuple[str, lines.LineKind], int] = {}
    for group, waiting in [*machine.queued.items()]:
        name, undoing = group
        if not undoing and (machine.is_stuck or not steps_too):
            continue
        transition = decision.definition.named[name]
        if transition.pivot and not undoing and _awaits_its_parent(decision, transition):
            continue
        spec = transition.spec(undoing=True) if undoing else transition
        while waiting and machine.begun_counts[group] < transition.limit:
            if waiting[0].state != "queued":  # It has been settled while it waited.
                waiting.popleft()
            elif transition.child:
                children.start_or_recall(decision, waiting.popleft())
            elif decision.reachable is not None and spec.at not in decision.reachable:
                decision.next_participant = spec.at
                break
            else:
                line = spec.at, lines.kind_of(waiting[0])
                left = places[line] if line in places else decision.room(*line)
                if left <= 0:
                    _wait_in_line(decision, waiting[0], *line)
                    break
                places[line] = left - 1
                _send(decision, waiting.popleft(), spec)
        if not waiting:
            del machine.queued[group]
    if decision.in_line:
        # A peer that handed the instance over now would get it straight back.
        decision.next_participant = None


def _awaits_its_parent(decision: Decision, pivot: Transition) -> bool:
    """A child that will itself ask in time can start at once."""
    return pivots.must_wait(decision.head, pivot) and not children.will_ask(decision.head, pivot)


def _wait_in_line(
    decision: Decision, call: CallRecord, participant: str, kind: lines.LineKind
) -> None:
    """The call keeps the time at which it began to wait, and so its position."""
    if call.in_line_since is None:
        call.in_line_since = decision.now
        decision.machine.call_changed(call)
    decision.in_line += (lines.InLine(participant, kind, call.in_line_since),)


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
    call.in_line_since = None
    call.attempt += 1
    call.attempts_charged += 1
    machine.set_state(call, "sent")
    decision.record_call("sent", call, call.attempt)

    key, head, definition = call_key(machine.uid, call.number), decision.head, decision.definition
    # Python passes more than 15 keywords through a dict, which is slow.
    command = Command(
        spec.at,
        spec.command,
        key=key,
        step_key=key,
        saga_id=machine.id,
        saga=definition.name,
        version=definition.version,
        declaration=spec.name,
        attempt=call.attempt,
        payload=machine.values[call.payload],
        timeout=spec.timeout,
        traceparent=head.traceparent,
        tracestate=head.tracestate,
        last_rejected=call.last_rejected,
        first_sent=call.first_sent,
        data_type=definition.data_type,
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
