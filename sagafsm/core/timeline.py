"""Takes an instance through what has fallen due, in the order of the due times.

A runner may get to an instance long after a timer fell due or a request was stored. The outcome
must not depend on that. So before a request is applied, everything that fell due before it
happens, each thing at its own time. `Decision.time` is how far the instance has come.
"""

import math

from sagafsm.core import addressing, cancelling, children, failures, forward, pivots, unwind
from sagafsm.core.decision import Decision, SagaFault
from sagafsm.core.events import Answer, ChildReport, Crashed, Request, Trigger
from sagafsm.core.records import CallRecord
from sagafsm.messages import TIMED_OUT

NEVER = math.inf
TURNS_AT_ONCE = 1000
"""How many transitions a `Wake` catches up, once a checkpoint lets a loop go on without limit."""


def proceed(decision: Decision) -> None:
    """Go on as far as is possible without letting time pass."""
    machine, head = decision.machine, decision.head
    has_moved = True
    try:
        while has_moved:
            if head.deadline_judged and head.deadline is not None:
                cancelling.apply_deadline(decision)  # It waits for a pivot, which may have failed.
            waits_for_steps = head.in_transition and machine.open_steps and head.phase == "forward"
            if waits_for_steps or machine.is_stuck:
                break
            if head.phase == "unwinding":
                has_moved = unwind.step_back(decision)
            elif head.phase != "forward":
                break
            elif head.in_transition:
                has_moved = forward.finish_transition(decision)
            elif head.cancelled:
                unwind.begin(decision)
            elif head.lock and head.waits_for_locks:
                break
            else:
                has_moved = forward.leave_state(decision)
    except SagaFault as fault:
        head.fault = fault.cause
    if head.pivot_request or decision.definition.has_a_child_as_pivot:
        pivots.exchange(decision)


def advance(decision: Decision, until: float, request: Request | None = None) -> None:
    """Let time pass up to `until`, which is the time of `request` if there is one.

    Every request that was sent before then must have been applied. The deadline wins any tie,
    and the request wins a tie with a timer or with a call's timeout.
    """
    machine = decision.machine
    fired_at: dict[str, float] = {}
    enough = machine.path_length + TURNS_AT_ONCE
    while machine.may_fall_due:
        call = machine.next_alarm()
        # A child's report says when the child finished, so the deadline can now be judged.
        deadline = _deadline_due(decision, even_for_children=isinstance(request, ChildReport))
        alarm, timer = _alarm_due(call), _timer_due(decision)
        due = min(deadline, alarm, timer)
        request_wins_tie = request is not None and due == until and due != deadline
        if due > until or request_wins_tie:
            break
        decision.time = max(decision.time, due)
        if due == timer and request is None and decision.head.final_visits >= enough:
            return  # It is still due, so it goes on after a commit, which lets it forget these.
        if due == deadline:
            cancelling.apply_deadline(decision)
        elif call and due == alarm:
            _ring_alarm(decision, call)
        elif not _fire_timer(decision, fired_at, until):
            break
        proceed(decision)
    decision.time = max(decision.time, until)


def next_due(decision: Decision) -> float | None:
    """When the instance next needs a `Wake`, if ever."""
    machine = decision.machine
    if decision.next_participant:
        return decision.now  # A call is ready, and only needs a runner that can send it.
    if machine.is_abridged and decision.head.phase == "unwinding" and not machine.sent_count:
        return decision.now  # It must be loaded again, with the turns that it is to undo.
    if not machine.may_fall_due:
        return None
    signal = machine.next_expiry()
    due = min(
        _deadline_due(decision),
        _alarm_due(machine.next_alarm()),
        _timer_due(decision),
        signal.expires if signal else NEVER,
    )
    return None if due == NEVER else due


# Calls


def _alarm_due(call: CallRecord | None) -> float:
    return NEVER if call is None or call.due is None else call.due


def _ring_alarm(decision: Decision, call: CallRecord) -> None:
    """End a call's wait for a reply, or its pause before a retry."""
    if call.state == "pending":
        failures.fail(decision, call, TIMED_OUT)
    else:
        decision.machine.set_state(call, "queued")


def end_backoffs(decision: Decision) -> None:
    """Queue the retries that are due, up to the first timeout: its reply may be in the store."""
    while (call := decision.machine.next_alarm()) and call.state == "backoff":
        if _alarm_due(call) > decision.time:
            return
        _ring_alarm(decision, call)


# Timers


def _timer_due(decision: Decision) -> float:
    """A stuck instance takes no transition, so its timer waits."""
    if decision.head.timer is None or decision.machine.is_stuck:
        return NEVER
    _, due = decision.head.timer
    return due


def _fire_timer(decision: Decision, fired_at: dict[str, float], until: float) -> bool:
    """Take the timer. False if it is in a loop that takes no time, and would never reach `until`.

    Such a loop is moved to `until` in one go, so that the requests after it get their turn.
    """
    assert decision.head.timer is not None
    name, _ = decision.head.timer
    is_spinning = fired_at.get(name) == decision.time
    if is_spinning:
        decision.time = max(decision.time, until)
    fired_at[name] = decision.time
    decision.paused_at = decision.machine.path_length
    try:
        # After a deploy, a guard may pass that did not when the instance came to rest.
        if not forward.leave_state(decision):
            forward.take_without_calls(decision, decision.definition.named[name])
    except SagaFault as fault:
        decision.head.fault = fault.cause
    return not is_spinning


# The deadline


def _deadline_due(decision: Decision, *, even_for_children: bool = False) -> float:
    head = decision.head
    if head.deadline is None or head.deadline_judged:
        return NEVER
    if not even_for_children and _leaves_deadline_to_children(decision):
        return NEVER
    return head.deadline


def _leaves_deadline_to_children(decision: Decision) -> bool:
    """Whether the deadline lies in the past, and children may have completed before it.

    Each child has the same deadline, and reports in time order, so its next report tells.
    """
    deadline = decision.head.deadline
    is_past = deadline is not None and deadline < decision.now
    return is_past and children.all_have_the_deadline(decision)


def deadline_awaits_judgement(decision: Decision) -> bool:
    """Whether the deadline has passed, and requests from before it may still be unread."""
    head = decision.head
    return head.deadline is not None and head.deadline <= decision.now and not head.deadline_judged


def apply_deadline_before_outcome(decision: Decision, event: Trigger) -> None:
    """Apply a deadline that has passed, ahead of an outcome that comes straight from the runner.

    The outcome is later than the deadline, so it must not move the instance on. Where it could
    not anyway, the deadline waits: an unread signal, reply or child's report may be ahead of it.
    """
    if not (deadline_awaits_judgement(decision) and _may_move_on(decision, event)):
        return
    rests = forward.is_at_rest(decision.definition, decision.machine)
    if not (rests or _leaves_deadline_to_children(decision)):
        cancelling.apply_deadline(decision)


def _may_move_on(decision: Decision, event: Trigger) -> bool:
    """False if the event surely settles no call that the way forward waits for."""
    machine = decision.machine
    if isinstance(event, Crashed):
        return True
    if not isinstance(event, Answer) or event.outcome.kind == "pending":
        return False
    if isinstance(event.call, int):
        calls = [machine.calls[event.call]] if event.call in machine.calls else []
    else:
        calls = addressing.matching(decision, event.call, machine.unsettled_calls())
    return any(not call.is_settled and (call.is_step or not machine.open_steps) for call in calls)
