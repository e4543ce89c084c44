"""Rules about the shape of the machine."""

import graphlib
import itertools
from collections.abc import Iterator

from sagafsm.definition import Flaw, Transition
from sagafsm.definition.graph import Paths, arcs_from, shadowed
from sagafsm.validation.findings import listed


def start_and_finish(paths: Paths) -> Iterator[Flaw]:
    """There is one initial state, it leads to every state, and each of those leads to an end."""
    states = paths.definition.states
    initial = [state for state in states if state.initial]
    if len(initial) != 1:
        problem = f"{listed([s.name for s in initial])} are all" if initial else "no state is"
        line = initial[-1].line if initial else 0
        yield Flaw("initial-state", f"{problem} initial", "give one state initial=True", line)
    reachable = paths.before | paths.after
    for state in states:
        if initial and state.name not in reachable:
            fix = "add a transition to it, or remove it"
            yield Flaw("unreachable-state", f"nothing leads to '{state.name}'", fix, state.line)
        for way_out in paths.definition.exits[state.name] if state.final else ():
            message = f"'{way_out.name}' leaves the final state '{state.name}'"
            yield Flaw("leaves-final-state", message, "remove it, or final=True", way_out.line)
    can_finish = paths.leading_to(state.name for state in states if state.final)
    trapped = [state for state in states if state.name in reachable - can_finish]
    dead_ends = [state for state in trapped if not paths.definition.exits[state.name]]
    for state in dead_ends:
        message = f"'{state.name}' has no way out and is not final"
        yield Flaw("no-way-to-finish", message, "add a transition, or final=True", state.line)
    # A state that leads to a dead end is mended with it, so it gets no finding of its own.
    explained = paths.leading_to(state.name for state in dead_ends)
    if circling := [state for state in trapped if state.name not in explained]:
        message = f"no final state can be reached from {listed([s.name for s in circling])}"
        fix = "add a way out of the loop, to a State(final=True) or an Abort()"
        yield Flaw("no-way-to-finish", message, fix, circling[0].line)


def choices(paths: Paths) -> Iterator[Flaw]:
    """Every exit of a state can be taken, and one of them is sure to be."""
    for state, exits in paths.definition.exits.items():
        if exits and all(each.when for each in exits):
            message = f"every way out of '{state}' is guarded, so it is stuck if none passes"
            line = paths.definition.nodes[state].line
            yield Flaw("all-guarded", message, "leave the last one without when=", line)
        for loser, winner in shadowed(exits):
            message = f"'{loser.name}' never leaves '{state}', as '{winner.name}' always does"
            fix = f"give '{winner.name}' a when="
            if loser.makes_calls and winner.makes_calls and loser.edges == winner.edges:
                fix = f"run both with parallel({winner.name}, {loser.name}), or {fix}"
            yield Flaw("shadowed-transition", message, fix, loser.line)


def move_cycles(paths: Paths) -> Iterator[Flaw]:
    """Untimed moves form no cycle, because an instance could go round it without ever pausing."""
    moves: dict[str, dict[str, Transition]] = {}
    for arc in paths.arcs:
        if arc.transition.kind == "move" and arc.transition.is_immediate:
            moves.setdefault(arc.target, {})[arc.source] = arc.transition
    while True:
        try:
            graphlib.TopologicalSorter(moves).prepare()
            return
        except graphlib.CycleError as error:
            states = error.args[1]
        cycle = [moves[end].pop(start) for start, end in itertools.pairwise(states)]
        message = f"the moves {listed([move.name for move in cycle])} can go round without pause"
        fix = "put a step, a wait or a timer (after=) in the loop"
        yield Flaw("move-cycle", message, fix, min(move.line for move in cycle))


def parallel_blocks(paths: Paths) -> Iterator[Flaw]:
    """The members of a block share its edge and its `otherwise`, and write different fields."""
    for block in paths.definition.transitions:
        writers: dict[str, str] = {}
        for member in block.members:
            if set(member.edges) != set(block.edges):
                first = block.members[0].name
                message = f"in '{block.name}', '{first}' and '{member.name}' have different edges"
                fix = "give them the same edge; for a longer branch use subsaga(...)"
                yield Flaw("parallel-edges", message, fix, member.line)
            other = writers.setdefault(member.into, member.name) if member.into else member.name
            if other != member.name:
                message = f"in '{block.name}', '{other}' and '{member.name}' write '{member.into}'"
                yield Flaw("shared-into", message, "give each its own field", member.line)
            if member.otherwise:
                message = f"'{member.name}' has otherwise=, but is a member of '{block.name}'"
                yield Flaw("bad-option", message, "move it to parallel(...)", member.line)


def endless_waits(paths: Paths) -> Iterator[Flaw]:
    """A timer or the saga's deadline ends every wait."""
    definition = paths.definition
    for state, exits in definition.exits.items():
        timers = [each for each in exits if each.is_timer]
        waits = [each for each in exits if each.kind == "wait"]
        # A deadline cancels, which is no longer possible after the pivot.
        if waits and not timers and (definition.deadline is None or state in paths.after):
            message = f"'{state}' can wait for {listed([wait.name for wait in waits])} for ever"
            fix = f"add move({state}.to(...), after=...)"
            if state not in paths.after:
                fix += ", or a deadline= for the saga"
            yield Flaw("endless-wait", message, fix, waits[0].line)


def idle_timers(paths: Paths) -> Iterator[Flaw]:
    """A timer must count from a state that comes first, and must not always lose to another."""
    for state, exits in paths.definition.exits.items():
        timers = [each for each in exits if each.is_timer]
        for timer in timers:
            earlier = paths.leading_to([state]) if timer.since else {state}
            if timer.since and timer.since not in earlier:
                message = f"'{timer.name}' runs since '{timer.since}', which never comes first"
                yield Flaw("bad-option", message, f"name '{state}' or an earlier state", timer.line)
            # A checkpoint on the way round makes the timer count anew.
            same_turn = (arc for arc in paths.arcs if not arc.is_checkpoint)
            in_turn = paths.leading_to([state], same_turn) if timer.since else {state}
            ways_on = (arc for arc in arcs_from(paths.definition, state) if not arc.is_checkpoint)
            loops = any(arc.target in in_turn for arc in ways_on)
            # Outside a loop, counting since this state is the same as counting from entering it.
            origin = None if timer.since == state and not loops else timer.since
            for rival in timers:
                if _always_fires_first(rival, timer, origin, timers):
                    message = f"'{timer.name}' never fires, as '{rival.name}' is due no later"
                    fix = "shorten it, or to bound a loop give it since="
                    yield Flaw("timer-never-fires", message, fix, timer.line)
                    break


def _always_fires_first(
    rival: Transition, timer: Transition, origin: str | None, timers: list[Transition]
) -> bool:
    """Whether `rival` wins whatever the data. `origin` is the state that `timer` counts from."""
    if rival is timer or rival.when or callable(rival.after) or callable(timer.after):
        return False
    if origin is not None and rival.since != origin:
        return False
    rival_rank = rival.timer_rank(rival.after or 0, timers.index(rival))
    return rival_rank < timer.timer_rank(timer.after or 0, timers.index(timer))


RULES = (start_and_finish, choices, move_cycles, parallel_blocks, endless_waits, idle_timers)
