"""Participants that a function gives, so that it can open what their handlers need."""

import contextlib
import functools
import inspect
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from typing import Any, TypeAlias

from sagafsm.errors import DefinitionError

_Mapping: TypeAlias = Mapping[str, object]
Participants: TypeAlias = (
    _Mapping
    | Callable[[], _Mapping | Awaitable[_Mapping]]
    | Callable[[], contextlib.AbstractContextManager[_Mapping]]
    | Callable[[], contextlib.AbstractAsyncContextManager[_Mapping]]
)
"""A mapping from names to handlers or URLs, or a function that gives or yields one."""


def gives_handlers(handlers: object) -> bool:
    """Whether this is a function that gives one participant's handlers, and not the handlers.

    Being callable is not enough, because an object with handlers may be that too.
    """
    return inspect.isroutine(handlers) or isinstance(handlers, functools.partial)


async def enter(stack: contextlib.AsyncExitStack, function: Callable[[], object]) -> Any:
    """What the function gives or, if that is a context manager, what it yields.

    `stack` then leaves it without an exception, whatever went wrong. So the code after a `yield`
    always runs, even without `finally`, and cannot hide the runner's error.
    """
    _refuse_parameters(function)
    given: Any = function()
    # Some pools are both awaitable and context managers, and only the second way closes them.
    if inspect.isawaitable(given) and not isinstance(given, contextlib.AbstractAsyncContextManager):
        given = await given
    if isinstance(given, contextlib.AbstractAsyncContextManager):
        yielded = await given.__aenter__()
        stack.push_async_callback(given.__aexit__, None, None, None)
        return yielded
    if isinstance(given, contextlib.AbstractContextManager):
        yielded = given.__enter__()
        stack.callback(given.__exit__, None, None, None)
        return yielded
    if inspect.isgenerator(given) or inspect.isasyncgen(given):
        decorator = "contextmanager" if inspect.isgenerator(given) else "asynccontextmanager"
        raise DefinitionError(f"{_name_of(function)} yields; put @contextlib.{decorator} above it.")
    return given


async def enter_participants(stack: contextlib.AsyncExitStack, source: Participants) -> _Mapping:
    """The mapping itself, or the one that a function gives."""
    if isinstance(source, Mapping):
        return source
    given = await enter(stack, source)
    if not isinstance(given, Mapping):
        raise DefinitionError(
            f"{_name_of(source)} gave a {type(given).__name__}; let it return or yield a mapping "
            'from each name to its handlers or URL, such as {"payments": Payments()}.'
        )
    return given


def adapted(source: Participants, change: Callable[[_Mapping], _Mapping]) -> Participants:
    """The participants with a change, which is made as soon as they are known."""
    if isinstance(source, Mapping):
        return change(source)

    @contextlib.asynccontextmanager
    async def participants() -> AsyncIterator[_Mapping]:
        async with contextlib.AsyncExitStack() as stack:
            yield change(await enter_participants(stack, source))

    return participants


def only(name: str, handlers: object) -> Participants:
    """The participants of a process that has one, whose handlers a function may give."""
    if not (callable(handlers) and gives_handlers(handlers)):
        return {name: handlers}

    @contextlib.asynccontextmanager
    async def participants() -> AsyncIterator[_Mapping]:
        async with contextlib.AsyncExitStack() as stack:
            yield {name: await enter(stack, handlers)}

    return participants


def _refuse_parameters(function: Callable[[], object]) -> None:
    if isinstance(function, contextlib.ContextDecorator | contextlib.AsyncContextDecorator):
        raise DefinitionError(
            "The participants are a context manager, which can be entered only once; "
            "give the function that makes it, without calling it."
        )
    try:
        inspect.signature(function, follow_wrapped=False).bind()
    except TypeError as error:
        raise DefinitionError(
            f"{_name_of(function)} is called without arguments, but is {error}."
        ) from None
    except ValueError:
        pass  # A built-in function may have no signature.


def _name_of(function: object) -> str:
    return f"{getattr(function, '__name__', 'participants')}()"
