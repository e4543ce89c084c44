"""The scenarios that the HTML page offers for a saga."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

from sagafsm.definition import Definition, Transition
from sagafsm.simulation.faults import REJECT, TIMEOUT, UNAVAILABLE

from . import words
from .routes import Routes
from .scenario import Stop, reasons_of

_FAULT_WORDS = {fault.name: fault.words for fault in (REJECT, UNAVAILABLE, TIMEOUT)}
_STOP_WORDS: dict[Literal["cancel", "deadline"], str] = {
    "cancel": "is cancelled",
    "deadline": "runs out of time",
}


class Plot(NamedTuple):
    """A scenario's name, its place in the page's menus, and the choices that make its run."""

    id: str
    """It goes in the page's address. It is made of names, so that a link outlasts most edits."""
    group: str
    subject: str
    how: str
    summary: str
    fail: Mapping[str, str] = {}
    take: Sequence[str] = ()
    stop: Stop | None = None


Subject = list[Plot]
"""The plots behind one entry of the first menu."""

HAPPY_PATH = Plot("happy", "Nothing fails", "the happy path", "", "Every step succeeds.")


def groups(saga: Definition, on_happy_path: set[str | None]) -> list[list[Subject]]:
    """The plots besides the happy path, in the groups of the first menu."""
    family = saga.family()
    branches = dict.fromkeys(
        transition.name
        for each in family
        for exits in each.exits.values()
        for transition in exits
        if len(exits) > 1 and transition.name not in on_happy_path
    )
    commands = {spec.name: spec for each in family for spec in each.commands()}
    steps = [name for name, spec in commands.items() if isinstance(spec, Transition)]
    undos = [name for name, spec in commands.items() if not isinstance(spec, Transition)]
    return [
        [[_branch(name)] for name in branches],
        [_step_failures(saga, name) for name in steps],
        [[_failure("A compensation fails", name, REJECT.name, REJECT.words)] for name in undos],
        [subject for each in family for subject in _stops(saga, each)],
    ]


def _branch(name: str) -> Plot:
    subject = f"by way of {name}"
    return Plot(
        f"take.{name}", "It goes another way", subject, "", f"It goes {subject}.", take=[name]
    )


def _step_failures(saga: Definition, name: str) -> Subject:
    hows = _FAULT_WORDS | {reason: f"fails with {reason}" for reason in reasons_of(saga, name)}
    return [_failure("A step fails", name, how, text) for how, text in hows.items()]


def _failure(group: str, name: str, how: str, text: str) -> Plot:
    return Plot(f"fail.{name}.{how}", group, name, text, f"{name} {text}.", fail={name: how})


def _stops(root: Definition, saga: Definition) -> Iterator[Subject]:
    """A cancel, and the deadline if there is one, at each moment of the root or of a child."""
    has_deadline = any(
        each.deadline is not None and any(member is saga for member in each.family())
        for each in root.family()
    )
    child = None if saga is root else saga.name
    for when, name, moment in _moments(saga, child):
        yield [
            Plot(
                words.joined(how, when, child, name, by="."),
                "It is stopped",
                moment,
                text,
                f"The saga {text} {moment}.",
                stop=Stop(how, saga, when, name),
            )
            for how, text in _STOP_WORDS.items()
            if how == "cancel" or has_deadline
        ]


def _moments(
    saga: Definition, child: str | None
) -> Iterator[tuple[Literal["in", "during"], str, str]]:
    """Where a stop can come before the pivot: `when` and `name` for a `Stop`, and then in words."""
    routes = Routes(saga)
    steps: set[str] = set()
    for state in (state for state in routes.order if state in routes.paths.before):
        exits = routes.definition.exits[state]
        if any(not each.is_immediate for each in exits):
            yield "in", state, f"while {child or 'it'} waits in {state}"
        elif child and not exits and not saga.nodes[state].abort:
            yield "in", state, f"after {child} has ended in {state}"
        for each in exits:
            if each.makes_calls and not each.pivot and each.name not in steps:
                steps.add(each.name)
                yield "during", each.name, words.joined(f"during {each.name}", child, by=" of ")
