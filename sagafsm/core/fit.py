"""Whether an edited definition can still carry an instance that an earlier one began."""

from collections.abc import Iterator

from sagafsm.core.machine import Machine
from sagafsm.core.records import CallRecord, Visit
from sagafsm.definition import Definition


def lacks(definition: Definition, machine: Machine) -> set[str]:
    """The states, transitions and compensations that the instance needs and cannot find."""
    visits = _visits_that_matter(machine)
    calls = [step for visit in visits for step in machine.steps_of(visit)]
    calls += machine.unsettled_calls()
    return {
        *_missing_states(definition, machine, visits),
        *_missing_transitions(definition, machine, visits, calls),
        *_missing_commands(definition, calls),
    }


def _visits_that_matter(machine: Machine) -> list[Visit]:
    """All that unwinding could pass over or, if it cannot unwind, only the one under way."""
    head = machine.head
    if not head.pivoted and head.phase not in ("compensated", "abandoned"):
        return machine.path[: head.live_visits]
    return machine.path[-1:] if head.in_transition else []


def _missing_states(definition: Definition, machine: Machine, visits: list[Visit]) -> Iterator[str]:
    head = machine.head
    names = {head.state, head.abort_state or head.state, *(visit.source for visit in visits)}
    return (f"state '{name}'" for name in names if name not in definition.nodes)


def _missing_transitions(
    definition: Definition, machine: Machine, visits: list[Visit], calls: list[CallRecord]
) -> Iterator[str]:
    head = machine.head
    timer, _ = head.timer or (None, None)
    names = {visit.transition for visit in visits} | {call.transition for call in calls}
    names |= {signal.name for signal in machine.held_signals.values()}
    names |= {timer} if timer else set()
    yield from (f"transition '{name}'" for name in names if name not in definition.named)

    leaving = machine.current_visit.transition if head.in_transition else timer
    transition = definition.named.get(leaving) if leaving else None
    if transition and head.state not in dict(transition.edges):
        yield f"transition '{leaving}' from state '{head.state}'"


def _missing_commands(definition: Definition, calls: list[CallRecord]) -> Iterator[str]:
    for call in calls:
        if (transition := definition.named.get(call.transition)) is None:
            continue
        if call.is_compensation and not (transition.compensation or transition.child):
            yield f"the compensation of '{transition.name}'"
        elif call.is_step and call.attempt and not transition.makes_calls:
            yield f"step '{transition.name}'"
