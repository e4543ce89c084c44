"""Takes an instance through what has fallen due, in the order of the due times.

A runner may get to an instance long after a timer fell due or a request was stored. The outcome
must not depend on that. So before a request is applied, everything that fell due before it
happens, each thing at its own time. `turn.time` is how far the instance has come.
"""

import math

from sagafsm.core import children, forward, operations, outcomes, unwind
from sagafsm.core.events import Answer, Crashed, Report, Request
from sagafsm.core.turn import Fault, Turn


def advance(turn: Turn, until: float, request: Request | None = None) -> None:
    """Let time pass up to `until`. Every request sent before then must have been applied.

    The deadline wins any tie. A request wins a tie with a timer or with a call's timeout.
    """
    machine, head = turn.machine, turn.head
    fired_at: dict[str, float] = {}
    while head.deadline is not None or head.timer or machine.alarms:
        call = machine.next_alarm()
        deadline = math.inf if head.deadline is None or head.overdue else head.deadline
        if (
            deadline <= until
            and not isinstance(request, Report)
            and leaves_deadline_to_children(turn)
        ):
            deadline = math.inf
        alarm = call.due if call and call.due is not None else math.inf
        timer = head.timer[1] if head.timer and not machine.is_stuck else math.inf
        due = min(deadline, alarm, timer)
        if due > until or (request is not None and due == until != deadline):
            break
        turn.time = max(turn.time, due)
        if due == deadline:
            operations.apply_deadline(turn)
        elif call and due == alarm:
            outcomes.ring_alarm(turn, call)
        elif head.timer and not _fire_timer(turn, head.timer[0], fired_at, until):
            break
        proceed(turn)
    turn.time = max(turn.time, until)


def leaves_deadline_to_children(turn: Turn) -> bool:
    """Whether the deadline lies in the past, and children may have completed before it.

    Each child has the same deadline, and reports in time order, so its next report tells.
    """
    deadline = turn.head.deadline
    return deadline is not None and deadline < turn.now and children.all_judge_the_deadline(turn)


def _fire_timer(turn: Turn, name: str, fired_at: dict[str, float], until: float) -> bool:
    """Take a timer. False if it is in a loop that takes no time, and would never reach `until`."""
    is_spinning = fired_at.get(name) == turn.time
    if is_spinning:
        turn.time = max(turn.time, until)
    fired_at[name] = turn.time
    try:
        if not forward.leave_state(turn):  # After a deploy, a guard may pass that did not before.
            forward.take(turn, turn.definition.named[name])
    except Fault as fault:
        turn.head.fault = fault.cause
    return not is_spinning


def proceed(turn: Turn) -> None:
    """Go on as far as is possible without letting time pass."""
    machine, head = turn.machine, turn.head
    going = True
    try:
        while going:
            if head.overdue and head.deadline is not None:
                operations.apply_deadline(turn)
            if machine.is_stuck:
                return
            if head.phase == "unwinding":
                going = unwind.step_back(turn)
            elif head.phase != "forward":
                return
            elif head.busy:
                going = forward.conclude(turn)
            elif head.cancelled:
                unwind.begin(turn)
            else:
                going = forward.leave_state(turn)
    except Fault as fault:
        head.fault = fault.cause


def deadline_awaits_judgement(turn: Turn) -> bool:
    """Whether the deadline has passed, and requests from before it may still be unread."""
    head = turn.head
    return head.deadline is not None and head.deadline <= turn.now and not head.overdue


def strike_deadline(turn: Turn, event: Answer | Crashed) -> None:
    """Apply a deadline that has passed, ahead of an outcome that comes straight from the runner.

    The outcome is later than the deadline, so it must not move the instance on. Where it could
    not anyway, the deadline waits: an unread signal, reply or child's report may be ahead of it.
    """
    head = turn.head
    if deadline_awaits_judgement(turn) and _may_move_on(turn, event):
        rests = not (head.busy or turn.machine.is_stuck) and turn.definition.exits[head.state]
        if not (rests or leaves_deadline_to_children(turn)):
            operations.apply_deadline(turn)


def _may_move_on(turn: Turn, event: Answer | Crashed) -> bool:
    """False if the event surely settles no call that the way forward waits for."""
    if isinstance(event, Crashed):
        return True
    machine = turn.machine
    if isinstance(event.call, int):
        calls = [machine.calls[event.call]]
    else:
        calls = outcomes.matching(
            turn, event.call, [*machine.open_calls(), *machine.blocked.values()]
        )
    return event.outcome.kind != "pending" and any(
        call.state not in ("done", "failed") and (call.number > 0 or not machine.open_steps)
        for call in calls
    )
