"""The words of the language. Each records what it was told; `builder` judges it."""

import functools
import inspect
from collections.abc import Callable, Mapping
from typing import Any, ParamSpec

import attrs

from sagafsm.definition import DEFAULT_LIMIT, DEFAULT_TIMEOUT, Duration, Function, Retry
from sagafsm.dsl.notation import Edge, State

Otherwise = State | Mapping[str, State] | None
Options = ParamSpec("Options")


@attrs.frozen(eq=False)
class Declaration:
    """A transition or compensation in a class body. `options` are as the user gave them."""

    word: str
    options: dict[str, Any]
    unknown: list[str] = attrs.Factory(list)
    """Keywords that the word does not take."""
    users: "list[Declaration]" = attrs.field(factory=list, repr=False)
    """The parallel blocks and compensations made of it, whether or not they were given a name."""


def _word(declare: Callable[Options, Declaration]) -> Callable[Options, Declaration]:
    """A misspelt option is a finding like any other. Type checkers still see the signature."""
    known = inspect.signature(declare).parameters.keys() - {"members"}

    @functools.wraps(declare)
    def word(*given: Options.args, **named: Options.kwargs) -> Declaration:
        unknown = {name: named.pop(name) for name in list(named) if name not in known}
        made = declare(*given, **named)
        made.unknown.extend(unknown)
        for part in (*made.options.get("members", ()), made.options.get("transition")):
            if isinstance(part, Declaration):
                part.users.append(made)
        return made

    return word


@_word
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
    undo: bool = True,
    atomic: bool = True,
) -> Declaration:
    """Send a command to participant `at`, and move along `edge` when it succeeds."""
    return Declaration("step", locals())


@_word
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


@_word
def move(
    edge: Edge,
    *,
    when: Function | None = None,
    after: Duration | Function | None = None,
    since: State | None = None,
    pivot: bool = False,
) -> Declaration:
    """A transition with no command: a branch, or with `after` a durable timer."""
    return Declaration("move", locals())


@_word
def wait(
    edge: Edge, *, into: str | None = None, early: bool = True, pivot: bool = False
) -> Declaration:
    """A transition that is taken when the signal of this name arrives."""
    return Declaration("wait", locals())


@_word
def parallel(
    *members: Declaration, otherwise: Otherwise = None, pivot: bool = False
) -> Declaration:
    """Run steps or sub-sagas over the same edge at once, and move when all succeed."""
    return Declaration("parallel", locals())


@_word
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
    undo: bool = True,
) -> Declaration:
    """Run another saga as one step. Its result is the child's final data."""
    return Declaration("subsaga", locals())
