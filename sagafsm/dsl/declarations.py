"""The functions that a saga's body calls. Each records its arguments; `builder` checks them."""

import functools
import inspect
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, ParamSpec

import attrs

from sagafsm.definition import DEFAULT_LIMIT, DEFAULT_TIMEOUT, Duration, Function, Retry
from sagafsm.dsl.notation import Edge, State

Otherwise = State | Mapping[str, State] | None
Options = ParamSpec("Options")


@attrs.frozen(eq=False, slots=False)
class Declaration:
    """A transition or compensation in a class body. `options` are as the user gave them."""

    word: str
    """The function that made it, such as "step"."""
    options: dict[str, Any]
    unknown: list[str] = attrs.Factory(list)
    """Keywords that the function does not take."""
    used_by: "list[Declaration]" = attrs.field(factory=list, repr=False)
    """The parallel blocks and compensations made of it, whether or not they were given a name."""

    if TYPE_CHECKING:  # As a `parts.Part`, it can equal its name.

        def __eq__(self, other: object) -> bool: ...

        def __hash__(self) -> int: ...


def _declaration(declare: Callable[Options, Declaration]) -> Callable[Options, Declaration]:
    """Let the function take unknown keywords, and note which declarations it is made of.

    A misspelt option is then a finding like any other. Type checkers still see the signature.
    """
    known = inspect.signature(declare).parameters.keys() - {"members"}

    @functools.wraps(declare)
    def word(*given: Options.args, **named: Options.kwargs) -> Declaration:
        unknown = {name: named.pop(name) for name in list(named) if name not in known}
        made = declare(*given, **named)
        made.unknown.extend(unknown)
        for part in (*made.options.get("members", ()), made.options.get("transition")):
            if isinstance(part, Declaration):
                part.used_by.append(made)
        return made

    return word


@_declaration
def step(
    edge: Edge,
    at: str = "",
    *,
    when: Function | None = None,
    command: str | None = None,
    send: Function | None = None,
    each: Function | None = None,
    limit: int = DEFAULT_LIMIT,
    into: str | None = None,
    otherwise: Otherwise = None,
    retry: Retry | None = None,
    timeout: Duration = DEFAULT_TIMEOUT,
    pivot: bool = False,
    checkpoint: bool = False,
    undo: bool = True,
    atomic: bool = True,
    interruptible: bool = False,
) -> Declaration:
    """Send a command to participant `at`, and move along `edge` when it succeeds."""
    return Declaration("step", locals())


@_declaration
def compensation(
    transition: Declaration,
    at: str | None = None,
    *,
    command: str | None = None,
    send: Function | None = None,
    retry: Retry | None = None,
    timeout: Duration = DEFAULT_TIMEOUT,
) -> Declaration:
    """The way back over `transition`. `at` defaults to the step's participant."""
    return Declaration("compensation", locals())


@_declaration
def move(
    edge: Edge,
    *,
    when: Function | None = None,
    after: Duration | Function | None = None,
    since: State | None = None,
    update: Function | None = None,
    pivot: bool = False,
    checkpoint: bool = False,
) -> Declaration:
    """A transition with no command: a branch, or with `after` a durable timer.

    `update(data)` gives the data with which the instance goes on.
    """
    return Declaration("move", locals())


@_declaration
def wait(
    edge: Edge,
    *,
    into: str | None = None,
    early: bool = True,
    pivot: bool = False,
    checkpoint: bool = False,
) -> Declaration:
    """A transition that is taken when the signal of this name arrives."""
    return Declaration("wait", locals())


@_declaration
def parallel(
    *members: Declaration,
    otherwise: Otherwise = None,
    pivot: bool = False,
    checkpoint: bool = False,
) -> Declaration:
    """Run steps or sub-sagas over the same edge at once, and move when all succeed."""
    return Declaration("parallel", locals())


@_declaration
def subsaga(
    edge: Edge,
    child: type,
    *,
    when: Function | None = None,
    send: Function | None = None,
    each: Function | None = None,
    limit: int = DEFAULT_LIMIT,
    into: str | None = None,
    otherwise: Otherwise = None,
    pivot: bool = False,
    checkpoint: bool = False,
    undo: bool = True,
) -> Declaration:
    """Run another saga as one step. Its result is the child's final data."""
    return Declaration("subsaga", locals())
