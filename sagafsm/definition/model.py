"""The frozen model of a saga, which the core, the validator and every diagram read.

A definition may have errors, so that it can be checked and drawn. Only the core may assume
that it has none. Every state and transition that it names does exist in it.
"""

from collections.abc import Callable, Iterator, Mapping
from datetime import timedelta
from functools import cached_property
from types import MappingProxyType
from typing import Any, Literal

import attrs

from sagafsm.definition.terms import BY_THE_CHILD, Terms

Function = Callable[[Any], object]
Duration = float | timedelta
Kind = Literal["step", "move", "wait", "parallel", "subsaga"]

DEFAULT_TIMEOUT = 60.0
DEFAULT_LIMIT = 16
DEFAULT_ATTEMPTS = 5
PATIENT_ATTEMPTS = 20
"""For compensations, the pivot and what follows it: giving up there needs a person."""


def seconds(duration: Duration) -> float:
    return duration.total_seconds() if isinstance(duration, timedelta) else duration


@attrs.frozen
class Retry:
    """How often a call is tried, and how long to pause in between.

    Without `attempts` it is 5, or 20 for compensations, the pivot and what follows it.
    """

    attempts: int | None = None
    delay: float = attrs.field(default=1.0, converter=seconds)
    factor: float = 2.0
    max_delay: float = attrs.field(default=300.0, converter=seconds)

    def allowed(self, *, patient: bool) -> int:
        """The number of attempts. A call is `patient` if giving it up would need a person."""
        return self.attempts or (PATIENT_ATTEMPTS if patient else DEFAULT_ATTEMPTS)


@attrs.frozen
class Node:
    """A state. An `Abort()` is `final` and `abort`."""

    name: str
    label: str
    initial: bool = False
    final: bool = False
    abort: bool = False
    line: int = 0


@attrs.frozen
class Compensation:
    """The command that undoes a transition, and the participant `at` that it goes to."""

    name: str
    at: str
    command: str
    send: Function | None = None
    retry: Retry = Retry()
    timeout: float = DEFAULT_TIMEOUT
    line: int = 0


@attrs.frozen
class Transition:
    """A step, move, wait, parallel block or sub-saga. A timer is a move with `after`."""

    name: str
    kind: Kind
    edges: tuple[tuple[str, str], ...]
    """(source, target) pairs, at most one for each source."""
    at: str = ""
    """The participant. This and the fields below are the options of the same names in `dsl`."""
    command: str = ""
    when: Function | None = None
    send: Function | None = None
    each: Function | None = None
    limit: int = DEFAULT_LIMIT
    into: str | None = None
    otherwise: tuple[tuple[str | None, str], ...] = ()
    """(reason, state) pairs. The reason None matches any failure."""
    retry: Retry = Retry()
    timeout: float = DEFAULT_TIMEOUT
    pivot: bool = False
    undo: bool = True
    atomic: bool = True
    after: float | Function | None = None
    since: str | None = None
    early: bool = True
    members: tuple["Transition", ...] = ()
    child: "Definition | None" = None
    compensation: Compensation | None = None
    line: int = 0
    update: Function | None = None
    interruptible: bool = False
    checkpoint: bool = False

    @property
    def is_timer(self) -> bool:
        return self.after is not None

    @property
    def is_immediate(self) -> bool:
        """Tried on entering a state, unlike waits and timers."""
        return self.kind != "wait" and self.after is None

    @property
    def makes_calls(self) -> bool:
        return self.kind not in ("move", "wait")

    @property
    def parts(self) -> tuple["Transition", ...]:
        """What does the work: the members of a parallel block, or else the transition itself."""
        return self.members or (self,)

    @property
    def commands(self) -> tuple["Transition | Compensation", ...]:
        """What it sends to participants: itself if it is a step, and its compensation."""
        own = (self,) if self.kind == "step" else ()
        return (*own, self.compensation) if self.compensation else own

    @property
    def can_be_undone(self) -> bool:
        """Whether unwinding does anything about it: send a compensation, or recall a child."""
        return self.undo and bool(self.compensation or self.child)

    def spec(self, *, undoing: bool) -> "Transition | Compensation":
        """The declaration behind its call, or behind the call that undoes it."""
        return self.compensation if undoing and self.compensation else self

    def timer_rank(self, due: float, place: int) -> tuple[float, bool, int]:
        """Of a state's timers, the one with the lowest rank fires. `place` is the order declared.

        On a tie a `since` timer wins, as it would once the loop had taken any time at all.
        """
        return due, self.since is None, place

    def target(self, source: str) -> str:
        """The state that it leads to from `source`."""
        for start, end in self.edges:
            if start == source:
                return end
        raise KeyError(source)

    def fallback(self, reason: str) -> str | None:
        """Where `otherwise` leads after a failure with this reason."""
        routes = dict(self.otherwise)
        return routes.get(reason, routes.get(None))


@attrs.frozen
class Flaw:
    """A mistake seen while reading the class body, which `check` reports."""

    code: str
    message: str
    fix: str
    line: int


# With slots, attrs would serve the lookups through `__getattr__`, which slows every attribute.
@attrs.frozen(slots=False)
class Definition:
    """One version of a saga. Its lookups are computed once, as the core uses them often."""

    name: str
    version: int
    data_type: Any
    states: tuple[Node, ...]
    transitions: tuple[Transition, ...]
    """In the order declared. Members of a parallel block are inside it, not here."""
    deadline: float | None = None
    description: str = ""
    ignore: tuple[str, ...] = ()
    """Codes of the warnings that this saga silences."""
    flaws: tuple[Flaw, ...] = ()
    file: str = ""
    line: int = 0
    index: tuple[str, ...] = ()
    """The fields of the data by which `find` can look for an instance."""
    lock: Function | None = None
    """Gives an instance's keys from its input."""

    @cached_property
    def nodes(self) -> Mapping[str, Node]:
        """Every state by its name."""
        return MappingProxyType({state.name: state for state in self.states})

    @cached_property
    def initial(self) -> str:
        return next(state.name for state in self.states if state.initial)

    @cached_property
    def named(self) -> Mapping[str, Transition]:
        """Every transition by its name, members of parallel blocks too."""
        return MappingProxyType(
            {part.name: part for whole in self.transitions for part in (whole, *whole.members)}
        )

    @cached_property
    def exits(self) -> Mapping[str, tuple[Transition, ...]]:
        """For each state, the transitions that leave it, in the order declared."""
        exits: dict[str, list[Transition]] = {state.name: [] for state in self.states}
        for transition in self.transitions:
            for source, _ in transition.edges:
                exits[source].append(transition)
        return MappingProxyType({name: tuple(found) for name, found in exits.items()})

    @cached_property
    def targets(self) -> Mapping[tuple[str, str], str]:
        """By a transition's name and a source: its target, however many sources it has."""
        return MappingProxyType(
            {(each.name, source): end for each in self.transitions for source, end in each.edges}
        )

    @cached_property
    def timer_origins(self) -> frozenset[str]:
        """The states that a timer's `since` names."""
        return frozenset(timer.since for timer in self.transitions if timer.since)

    @cached_property
    def waits(self) -> frozenset[str]:
        """The names of the signals that it takes."""
        return frozenset(each.name for each in self.transitions if each.kind == "wait")

    @cached_property
    def terms_of(self) -> Mapping[str, Terms]:
        """The terms of every transition by its name, and of the members of parallel blocks."""
        return MappingProxyType(
            {part.name: _terms(whole, part) for whole in self.transitions for part in whole.parts}
        )

    @cached_property
    def takes_signals(self) -> bool:
        return bool(self.waits)

    @cached_property
    def checkpoints(self) -> frozenset[str]:
        """The names of the transitions that are checkpoints."""
        return frozenset(each.name for each in self.transitions if each.checkpoint)

    @cached_property
    def has_a_child_as_pivot(self) -> bool:
        return any(each.pivot and each.child for each in self.transitions)

    def commands(self) -> Iterator[Transition | Compensation]:
        """The steps and compensations that this saga sends itself, without its children's."""
        for transition in self.named.values():
            yield from transition.commands

    def family(self) -> list["Definition"]:
        """This saga, then its children and theirs, each once."""
        found = {id(self): self}
        queue = [self]
        for definition in queue:
            for transition in definition.named.values():
                if transition.child and id(transition.child) not in found:
                    found[id(transition.child)] = transition.child
                    queue.append(transition.child)
        return queue


def _terms(whole: Transition, part: Transition) -> Terms:
    compensation = part.compensation
    undo = (compensation.at, compensation.command) if compensation else BY_THE_CHILD
    return Terms(
        name=part.name,
        transition=whole.name,
        kind=part.kind,
        at=part.child.name if part.child else part.at,
        into=part.into,
        each=part.each is not None,
        pivot=whole.pivot,
        undo=undo if part.can_be_undone else None,
        undo_name=compensation.name if compensation else None,
    )
