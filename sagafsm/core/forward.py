"""The way forward: choosing a transition, making its calls, and moving to the next state."""

from sagafsm import limits
from sagafsm.core import checkpoints, children, payloads, pivots, results, signals, timers, unwind
from sagafsm.core.causes import StoredCause
from sagafsm.core.decision import Decision, SagaFault
from sagafsm.core.functions import guard_passes, updated_data
from sagafsm.core.machine import Machine
from sagafsm.core.records import CallRecord, ValueIndex, Visit
from sagafsm.definition import Definition, Transition


def begin(decision: Decision) -> None:
    """Put a new instance in its initial state."""
    head, definition, created = decision.head, decision.definition, decision.machine.created
    head.phase = "forward"
    if definition.deadline is not None:
        head.deadline = created + definition.deadline
    if head.parent and (inherited := head.parent.deadline) is not None:
        head.deadline = inherited if head.deadline is None else min(head.deadline, inherited)
    # Time in the backlog counts as time in the first state, as a sender of signals sees it.
    decision.time = created
    _enter(decision, definition.initial)
    decision.record("started")


def is_at_rest(definition: Definition, machine: Machine) -> bool:
    """Whether the instance is in a state that only a signal or a timer can make it leave."""
    head = machine.head
    if head.phase != "forward" or head.in_transition or machine.is_stuck:
        return False
    return bool(definition.exits[head.state]) and not head.waits_for_locks


def leave_state(decision: Decision) -> bool:
    """Take the transition that is next, timers apart. False if the instance rests or has ended."""
    head = decision.head
    exits = decision.definition.exits[head.state]
    if not exits:
        return _arrive_in_final_state(decision)
    for transition in exits:
        if transition.is_immediate and guard_passes(decision, transition):
            if transition.kind == "move":
                take_without_calls(decision, transition)
            else:
                _make_calls(decision, transition)
            return True
    if head.timer is None:
        head.timer = timers.earliest(decision, exits)
    waits = [transition for transition in exits if transition.kind == "wait"]
    if waits and (taken := signals.take(decision, waits)):
        take_without_calls(decision, taken.wait, taken.data, taken.payload)
        return True
    if not waits and not head.timer:
        raise SagaFault(None, "no_way_on", f"no guard out of state '{head.state}' passes")
    return False


def finish_transition(decision: Decision) -> bool:
    """Once a visit's calls have settled: move, take `otherwise`, or begin to unwind.

    False if there is still something to wait for.
    """
    machine, head = decision.machine, decision.head
    if head.last_settled is not None:
        decision.time = max(decision.time, head.last_settled)
    visit = machine.current_visit
    transition = decision.definition.named[visit.transition]
    if head.cancelled:
        unwind.begin(decision)
    elif visit.failure is None:
        if transition.pivot and pivots.must_wait(head, transition):
            return False
        if transition.update and (updated := updated_data(decision, transition)):
            head.data = machine.keep(updated)
        if transition.into or transition.members:
            _keep_results(decision, visit, transition)
        head.in_transition = False
        _move(decision, transition)
    elif (fallback := transition.fallback(visit.failure.reason)) is None:
        unwind.begin(decision)
    elif unwind.compensate(decision, visit):
        head.in_transition = False
        _enter(decision, fallback)
        decision.record("otherwise", transition.name, reason=visit.failure.reason)
    else:
        return False
    return True


def take_without_calls(
    decision: Decision,
    transition: Transition,
    data: str | None = None,
    signal_payload: ValueIndex | None = None,
) -> None:
    """Take a move, a timer or a wait. `data` is the new data, if a signal has changed it."""
    machine, head = decision.machine, decision.head
    data = data or updated_data(decision, transition)
    must_ask = pivots.must_ask(head, transition)
    has_stand_in = must_ask or transition.compensation is not None
    visit = _add_visit(decision, transition, int(has_stand_in))
    if has_stand_in:
        # It makes no call, but unwinding and `finish_transition` look for calls, so one stands in.
        stand_in = CallRecord(visit.first_call, transition.name, visit.index, head.data, "done")
        stand_in.result = signal_payload
        machine.add_call(stand_in)
        machine.add_terms(decision.definition.terms_of[transition.name])
    if not transition.is_immediate:
        head.cause = None  # The saga has got over any failure that `otherwise` dealt with.
    if must_ask:
        head.in_transition, head.timer = True, None
        decision.record("at_pivot", transition.name)
        return
    if data is not None:
        head.data = machine.keep(data)
    _move(decision, transition)


def _arrive_in_final_state(decision: Decision) -> bool:
    head, machine = decision.head, decision.machine
    if decision.definition.nodes[head.state].abort:
        head.abort_state = head.state
        if head.cause is None:
            is_at_a_checkpoint = head.live_visits == head.final_visits
            last = (
                head.checkpoint if head.checkpoint and is_at_a_checkpoint else machine.current_visit
            )
            head.cause = StoredCause(last.transition, "abort", head.state)
        unwind.begin(decision)
        return True
    if not machine.open_compensations:  # The undo of a late success may still be out.
        head.phase, head.cause, head.deadline = "completed", None, None
        decision.record("completed")
    return False


def _make_calls(decision: Decision, transition: Transition) -> None:
    """Begin a step, a parallel block or a sub-saga, by queueing all its calls."""
    machine, head = decision.machine, decision.head
    # Every payload is made first, so that a fault in one leaves the instance as it was.
    planned = []
    for part in transition.parts:
        if part is transition or guard_passes(decision, part):
            for payload in payloads.for_step(decision, part):
                planned.append((part.name, payload))
    visit = _add_visit(decision, transition, len(planned))
    head.in_transition, head.timer = True, None
    head.cause = None  # The saga has got over any failure that `otherwise` dealt with.
    for name, payload in planned:
        index = head.data if payload is payloads.THE_DATA else machine.keep(payload)
        machine.add_call(CallRecord(machine.last_call + 1, name, visit.index, index))
        machine.add_terms(decision.definition.terms_of[name])
    must_ask = head.pivot_request and pivots.must_ask(head, transition)
    if must_ask and not children.will_ask(head, transition):
        decision.record("at_pivot", transition.name)


def _add_visit(decision: Decision, transition: Transition, call_count: int) -> Visit:
    if decision.is_at_the_limit:
        details = f"the instance has taken {limits.PATH_LENGTH:,} transitions, which is the limit"
        raise SagaFault(transition.name, "path_too_long", details)
    return decision.machine.add_visit(transition.name, call_count)


def _keep_results(decision: Decision, visit: Visit, transition: Transition) -> None:
    """Put the results of the visit's calls into the data, all of them or none."""
    machine = decision.machine
    data = None
    for part in transition.parts:
        if part.into is None:
            continue
        calls = [call for call in machine.steps_of(visit) if call.transition == part.name]
        # An `each` without items gives an empty list, but a member that was skipped gives nothing.
        if calls or (part.each and (part is transition or guard_passes(decision, part))):
            data = results.with_results(decision, data or machine.data, part, calls)
    if data is not None:
        decision.head.data = machine.keep(data)


def _move(decision: Decision, transition: Transition) -> None:
    head = decision.head
    if transition.pivot:
        if head.deadline is not None and decision.definition.checkpoints:
            head.suspended_deadline = head.deadline
        head.pivoted, head.deadline = True, None
    target = transition.target(head.state)
    if transition.checkpoint:
        checkpoints.take(decision, transition)
        _enter(decision, target)
        decision.record("moved", transition.name, reason=checkpoints.REASON)
        checkpoints.resume_deadline(decision)
    else:
        _enter(decision, target)
        decision.record("moved", transition.name)


def _enter(decision: Decision, state: str) -> None:
    head = decision.head
    head.state, head.entered = state, decision.time
    head.timer = head.last_settled = None
    if state in decision.definition.timer_origins:
        head.first_entered = {state: decision.time} | (head.first_entered or {})
        if checkpoints.restarts_timers(head, state):
            head.first_entered[state] = decision.time
