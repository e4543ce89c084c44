"""Whether an edited definition can still carry an instance that an earlier one began."""

from sagafsm.core.machine import Machine
from sagafsm.definition import Definition


def lacks(definition: Definition, machine: Machine) -> set[str]:
    """The states, transitions and compensations that the instance needs and cannot find."""
    head, named = machine.head, definition.named
    can_unwind = not head.pivoted and head.phase not in ("compensated", "abandoned")
    visits = machine.path[: head.standing] if can_unwind else machine.path[-1:] * head.busy
    states = {head.state, head.abort or head.state, *(visit.source for visit in visits)}
    missing = {f"state '{name}'" for name in states if name not in definition.nodes}

    calls = [call for visit in visits for call in machine.calls_of(visit)]
    calls += [*machine.open_calls(), *machine.blocked.values()]
    transitions = {visit.transition for visit in visits} | {call.transition for call in calls}
    transitions |= {signal.name for signal in machine.held.values()}
    transitions |= {head.timer[0]} if head.timer else set()
    missing |= {f"transition '{name}'" for name in transitions if name not in named}

    for call in calls:
        if transition := named.get(call.transition):
            if call.number < 0 and not (transition.compensation or transition.child):
                missing.add(f"the compensation of '{transition.name}'")
            elif call.attempt and not transition.makes_calls and call.number > 0:
                missing.add(f"step '{transition.name}'")
    leaving = machine.top.transition if head.busy else head.timer[0] if head.timer else None
    if leaving and leaving in named and head.state not in dict(named[leaving].edges):
        missing.add(f"transition '{leaving}' from state '{head.state}'")
    return missing
