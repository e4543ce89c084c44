"""The one rule for edits: whether a definition can carry an instance that another one began.

A `Position` is what an instance depends on, and `breaches` lists what a definition does to it.
A runner at its start, a runner that claims an instance, `check --store`, `check --against` and
`diff` all ask that function. They differ only in where their positions come from.

Functions, validators, timeouts, retries and the way ahead can change freely. Whether the
instance's JSON can still be read is for the codec to say.
"""

from collections.abc import Iterator
from typing import NamedTuple

import attrs

from sagafsm.core.machine import Machine
from sagafsm.core.records import ENDED, CallRecord, ValueIndex, Visit
from sagafsm.definition import Definition, Terms, Transition
from sagafsm.definition.graph import Paths

_ANY_OTHER_REASON = ""


@attrs.frozen
class Turn:
    """An instance's path since its last checkpoint, or since its start."""

    checkpoint: str | None
    taken: frozenset[str] = frozenset()
    """The transitions that it has taken since."""


@attrs.frozen
class Position:
    """Where an instance stands, and what it has done that it may have to finish or undo."""

    state: str
    is_going_forward: bool = True
    pivoted: bool | None = False
    """None for a peer's copy of an instance, which does not tell."""
    leaving: str | None = None
    """The transition whose calls are under way."""
    failure: str | None = None
    """The reason for which that transition has failed, while its calls are being undone."""
    may_be_recalled: bool = False
    """It is a child, and its parent can still unwind."""
    terms: frozenset[Terms] = frozenset()
    """Those of the calls that are under way, that may land late, or that unwinding would undo."""
    timer: str | None = None
    """The timer that is set."""
    signals: frozenset[str] = frozenset()
    """The names of the signals that are held."""
    turn: Turn | None = None
    """None where checkpoints do not come into it."""
    has_lock: bool | None = None
    """Whether its saga had `lock=`. None where that does not matter, as for one that has ended."""


class Subject(NamedTuple):
    """What an edit touches: the "saga", or a "state", "transition" or "field" by its name."""

    kind: str
    name: str = ""
    option: str = ""
    """Which of its options, named as in the definition. Empty for the whole of it."""


@attrs.frozen(order=True)
class Breach:
    """One way in which a definition fails an instance."""

    what: str
    """A part that the definition lacks, or else the end of a sentence that begins with "it"."""
    is_missing: bool = False
    can_wait: bool = False
    """It concerns only a timer, a signal or a late reply, so the instance can go on."""
    about: Subject | None = attrs.field(default=None, eq=False)
    """What was edited, so that `diff` can mark that change."""

    def __str__(self) -> str:
        return f"lacks {self.what}" if self.is_missing else self.what


def breaches(paths: Paths, position: Position) -> set[Breach]:
    """All that makes the definition of `paths` unsafe for an instance in this position."""
    definition = paths.definition
    found = {breach for terms in position.terms for breach in _changed_terms(definition, terms)}
    if position.is_going_forward:
        found.update(_changed_place(paths, position))
    if position.has_lock is (definition.lock is None):
        what = "removes lock=" if position.has_lock else "adds lock="
        found.add(Breach(what, about=Subject("saga", option="lock")))
    return found


def _changes(what: str, transition: str, option: str) -> Breach:
    return Breach(what, about=Subject("transition", transition, option))


def _lacks(what: str, transition: str, option: str = "", *, can_wait: bool = False) -> Breach:
    about = Subject("transition", transition, option)
    return Breach(what, is_missing=True, can_wait=can_wait, about=about)


def _misplaces(state: str, where: str) -> Breach:
    """The state is as it was, but an edit elsewhere has put it on another side of something."""
    return Breach(f"has state '{state}' {where}", about=Subject("state", state, where))


def _changed_terms(definition: Definition, old: Terms) -> Iterator[Breach]:
    name = old.name
    new = definition.terms_of.get(name)
    if new is None:
        yield _lacks(f"transition '{name}'", name)
        return
    if (new.kind, new.each, new.transition) != (old.kind, old.each, old.transition):
        option = "kind" if new.kind != old.kind else "each" if new.each != old.each else "members"
        yield _lacks(_described(old), name, option)
    is_same_kind = new.kind == old.kind
    if is_same_kind and new.at != old.at:
        option = "child" if old.kind == "subsaga" else "at"
        yield _changes(f"sends '{name}' to '{new.at}' in place of '{old.at}'", name, option)
    if is_same_kind and new.into != old.into:
        what = f"keeps the result of '{name}' in {_field(new)} in place of {_field(old)}"
        yield _changes(what, name, "into")
    if new.pivot != old.pivot and new.transition == old.transition:
        what = f"makes '{name}' {'the' if new.pivot else 'no longer the'} pivot"
        yield _changes(what, old.transition, "pivot")
    if old.undo and new.undo != old.undo:
        if old.undo_name and not (new.undo_name or new.undo):
            yield _lacks(f"compensation '{old.undo_name}'", name, "compensation")
        elif is_same_kind and new.pivot == old.pivot:  # Otherwise the undo only follows from that.
            yield _changed_undo(old, new)


def _changed_undo(old: Terms, new: Terms) -> Breach:
    name = old.name
    if not (old.undo and new.undo):
        undo = f"compensation '{old.undo_name}'" if old.undo_name else f"the undo of '{name}'"
        return _lacks(undo, name, "undo")
    now, before = ".".join(new.undo), ".".join(old.undo)
    what = f"sends the compensation of '{name}' to {now} in place of {before}"
    return _changes(what, name, "compensation.address")


def broken_terms(definition: Definition, machine: Machine) -> list[Terms]:
    """The instance's terms that the definition does not keep, whether or not they still matter."""
    current = definition.terms_of
    changed = (each for each in machine.terms if each != current.get(each.name))
    return sorted((each for each in changed if any(_changed_terms(definition, each))), key=str)


def _described(terms: Terms) -> str:
    each = " with each=" if terms.each else ""
    block = "" if terms.transition == terms.name else f" in '{terms.transition}'"
    return f"{terms.kind} '{terms.name}'{each}{block}"


def _field(terms: Terms) -> str:
    return f"'{terms.into}'" if terms.into else "no field"


def _changed_place(paths: Paths, position: Position) -> Iterator[Breach]:
    definition, state = paths.definition, position.state
    if state not in definition.nodes:
        yield Breach(f"state '{state}'", is_missing=True, about=Subject("state", state))
        return
    same_side = paths.after if position.pivoted else paths.before
    if position.pivoted is not None and state not in same_side:
        side = "before" if position.pivoted else "after"
        yield _misplaces(state, f"only {side} the pivot")
    if position.turn:
        yield from _changed_checkpoints(paths, state, position.turn)
    if position.may_be_recalled and paths.after:
        yield Breach("has a pivot, though the parent can still unwind")
    exits, leaving, timer = paths.exits_by_name[state], position.leaving, position.timer
    if leaving and leaving not in exits:
        yield _lacks(f"transition '{leaving}' from state '{state}'", leaving, "edges")
    elif leaving and _would_unwind_past_the_pivot(position, exits[leaving]):
        yield _lacks(f"the otherwise= of '{leaving}'", leaving, "otherwise")
    if timer and not (timer in exits and exits[timer].is_timer):
        option = "after" if timer in exits else "edges"
        yield _lacks(f"timer '{timer}' from state '{state}'", timer, option, can_wait=True)
    for name in position.signals - definition.waits:
        yield _lacks(f"wait '{name}'", name, "kind", can_wait=True)


def _changed_checkpoints(paths: Paths, state: str, turn: Turn) -> Iterator[Breach]:
    """The definition must agree with the instance about what is final, and what can be undone."""
    definition = paths.definition
    for name in turn.taken & definition.checkpoints:
        yield _changes(f"makes '{name}' a checkpoint", name, "checkpoint")
    if (last := turn.checkpoint) is None:
        if state in paths.after_a_checkpoint and state not in paths.before_any_checkpoint:
            yield _misplaces(state, "only after a checkpoint")
    elif last in definition.named and last not in definition.checkpoints:
        yield _changes(f"makes '{last}' no longer a checkpoint", last, "checkpoint")
    elif state not in paths.after_a_checkpoint:
        about = Subject("state", state, "with no checkpoint behind")
        yield Breach(f"has no checkpoint before state '{state}'", about=about)


def _would_unwind_past_the_pivot(position: Position, transition: Transition) -> bool:
    """Whether the instance has begun to fall back, on a route that the transition lacks."""
    failure = position.failure
    return bool(position.pivoted) and failure is not None and not transition.fallback(failure)


def breaches_for(paths: Paths, machine: Machine, original: Definition | None) -> set[Breach]:
    """All that makes a definition unsafe for a real instance.

    Release 0.1.0 stored no terms. Its calls are taken to have had those of `original`.
    """
    position = _position_with_all_terms(machine, original)
    if not machine.head.holder and (paths.definition.checkpoints or machine.head.checkpoint):
        position = attrs.evolve(position, turn=_turn_of(machine))
    found = breaches(paths, position)
    if not found or machine.head.holder:
        return found
    # Finding the calls that still matter takes a walk along the path, so it is done only now.
    calls = [step for visit in _visits_that_matter(machine) for step in machine.steps_of(visit)]
    names = {call.transition for call in (*calls, *machine.unsettled_calls())}
    terms = frozenset(each for each in position.terms if each.name in names)
    found = breaches(paths, attrs.evolve(position, terms=terms))
    late = {call.transition for call in machine.calls.values() if _may_land_late(machine, call)}
    late.update(machine.head.checkpoint.may_land_late if machine.head.checkpoint else ())
    for each in position.terms - terms:
        if each.name in late and each.kind == "step":
            # No gate looks at an instance that has ended, so it cannot hold a release to this.
            found.update(
                attrs.evolve(breach, can_wait=machine.head.status in ENDED)
                for breach in _changed_terms(paths.definition, each)
            )
    return found


def _turn_of(machine: Machine) -> Turn:
    checkpoint = machine.head.checkpoint
    passed = _live_visits(machine)[: -1 if machine.head.in_transition else None]
    taken = frozenset(visit.transition for visit in passed if not visit.failure)
    return Turn(checkpoint.transition if checkpoint else None, taken)


def _live_visits(machine: Machine) -> list[Visit]:
    """The visits since the last checkpoint that have not been undone.

    An abridged machine has at least one of each kind; see `forgetting`.
    """
    return machine.visits_between(machine.head.final_visits, machine.head.live_visits)


def _may_land_late(machine: Machine, call: CallRecord) -> bool:
    """Whether it is a step that was given up, with an attempt whose success may yet be heard."""
    return call.is_step and call.has_unheard_attempts and _was_given_up(machine, call)


def _was_given_up(machine: Machine, call: CallRecord) -> bool:
    visit = machine.path[call.visit]
    return visit.compensations_queued or visit.failure is not None


def why_not_answer(definition: Definition, machine: Machine, call: CallRecord) -> Breach | None:
    """What keeps this definition from acting on news of a call that was given up, if anything."""
    if not (call.is_settled and _was_given_up(machine, call)):
        return None
    if call.transition not in definition.terms_of:  # Release 0.1.0 stored no terms to compare.
        return Breach(f"transition '{call.transition}'", is_missing=True)
    own = (each for each in machine.terms if each.name == call.transition)
    return min((b for each in own for b in _changed_terms(definition, each)), default=None)


def _position_with_all_terms(machine: Machine, original: Definition | None) -> Position:
    """Where an instance stands, with the terms of every call that it may ever have made."""
    head, terms = machine.head, set(machine.terms)
    if original:
        recorded = {each.name for each in terms}
        terms.update(
            each
            for name, each in original.terms_of.items()
            if name not in recorded and each.transition in machine.first_data
        )
    if head.holder:
        return Position(head.state, pivoted=None, terms=frozenset(terms))
    timer, _ = head.timer or (None, None)
    parent, visit = head.parent, machine.current_visit if head.in_transition else None
    return Position(
        state=head.state,
        is_going_forward=head.phase in ("new", "forward"),
        pivoted=head.pivoted,
        leaving=visit.transition if visit else None,
        failure=visit.failure.reason if visit and visit.failure else None,
        may_be_recalled=parent is not None and (parent.may_recall or not parent.past_pivot),
        terms=frozenset(terms),
        timer=timer,
        signals=frozenset(signal.name for signal in machine.held_signals.values()),
        has_lock=None if parent or head.phase in ENDED else head.lock is not None,
    )


def data_that_matters(machine: Machine) -> set[ValueIndex]:
    """The instance's data, and the data as its compensations would get it."""
    seen_by_calls = {visit.data for visit in _visits_that_matter(machine) if visit.call_count}
    return {machine.head.data, *seen_by_calls}


def _visits_that_matter(machine: Machine) -> list[Visit]:
    """All that unwinding could pass over or, if it cannot unwind, only the one under way."""
    head = machine.head
    # A parent can send a completed child back. Any other instance that has ended stays so.
    has_ended = head.phase in ("compensated", "abandoned")
    if not (head.pivoted or has_ended or (head.phase == "completed" and not head.parent)):
        return _live_visits(machine)
    return [machine.current_visit] if head.in_transition else []


def every_position(paths: Paths) -> Iterator[Position]:
    """Positions that between them have all that any instance of this definition could depend on.

    An instance that has passed a transition depends on the same terms as one that is in it.
    """
    definition = paths.definition
    for pivoted, states in ((False, paths.before), (True, paths.after)):
        for state in sorted(states):
            yield Position(state, pivoted=pivoted)
            for transition in definition.exits[state]:
                position = _taking(definition, state, transition, pivoted=pivoted)
                yield position
                for reason, _ in transition.otherwise:
                    yield attrs.evolve(position, failure=reason or _ANY_OTHER_REASON)
    yield from _every_turn(paths)
    yield Position("", is_going_forward=False, has_lock=definition.lock is not None)


def _every_turn(paths: Paths) -> Iterator[Position]:
    for state in sorted(paths.before_any_checkpoint):
        yield Position(state, pivoted=None, turn=Turn(None))
    for arc in paths.checkpoints:
        for state in sorted(paths.turn_from(arc.target)):
            yield Position(state, pivoted=None, turn=Turn(arc.transition.name))
    last = paths.checkpoints[0].transition.name if paths.checkpoints else None
    for arc in paths.arcs:
        if not (arc.failed or arc.is_checkpoint):
            checkpoint = None if arc.source in paths.before_any_checkpoint else last
            turn = Turn(checkpoint, frozenset([arc.transition.name]))
            yield Position(arc.target, pivoted=None, turn=turn)


def _taking(
    definition: Definition, state: str, transition: Transition, *, pivoted: bool
) -> Position:
    """A child can also stand in a pivot that makes no call, while it waits for its parent."""
    name = transition.name
    return Position(
        state,
        pivoted=pivoted,
        leaving=name if transition.makes_calls or transition.pivot else None,
        terms=frozenset(
            definition.terms_of[part.name]
            for part in transition.parts
            if part.makes_calls or part.compensation or part.pivot
        ),
        timer=name if transition.is_timer else None,
        signals=frozenset([name] if transition.kind == "wait" else []),
    )


def added_exits(definition: Definition, other: Definition) -> dict[str, list[Transition]]:
    """By state: the ways out that an instance which `other` left at rest has yet to be offered."""
    added: dict[str, list[Transition]] = {}
    for state in definition.exits.keys() & other.exits.keys():
        known = {_outline(each) for each in other.exits[state]}
        if exits := [each for each in definition.exits[state] if _outline(each) not in known]:
            added[state] = exits
    return added


def _outline(way_out: Transition) -> tuple[object, ...]:
    """All that decides when a transition is taken, as far as a stored definition shows it."""
    after = "a function" if callable(way_out.after) else way_out.after
    return way_out.name, way_out.kind, way_out.since, after, way_out.when is None
