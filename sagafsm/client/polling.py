"""How a client waits, written once for callers that sleep and callers that await.

A method that waits is a generator, which yields the seconds until it should go on. `Client` sleeps
that long. An async caller runs each stretch on a thread, and holds none in between.
"""

import functools
import inspect
import math
import time
import typing
from collections.abc import Callable, Generator
from typing import Any, ParamSpec, TypeAlias, TypeVar

from sagafsm.definition import Duration, seconds

P = ParamSpec("P")
T = TypeVar("T")
Waiting: TypeAlias = Generator[float, None, T]

_FIRST_PAUSE = 0.001
_LONGEST_PAUSE = 0.1


def poll(ask: Callable[[], T | None], timeout: Duration | None) -> Waiting[T | None]:
    """Ask until there is an answer, or give None at the timeout. None waits for ever.

    Most answers come within milliseconds, and a long wait should cost the store little.
    """
    until = math.inf if timeout is None else time.monotonic() + seconds(timeout)
    pause = _FIRST_PAUSE
    while (answer := ask()) is None and (left := until - time.monotonic()) > 0:
        yield min(pause, left)
        pause = min(pause * 1.5, _LONGEST_PAUSE)
    return answer


def advance(waiting: Waiting[T]) -> tuple[float | None, T]:
    """Run up to the next wait, and give its seconds. At the end, give None and the result."""
    try:
        return next(waiting), typing.cast(T, None)
    except StopIteration as end:
        return None, end.value


def finish(waiting: Waiting[T], sleep: Callable[[float], object] = time.sleep) -> T:
    while True:
        pause, result = advance(waiting)
        if pause is None:
            return result
        sleep(pause)


def waits(generator: Callable[P, Waiting[T]]) -> Callable[P, T]:
    """Make a blocking method of a generator. `generator_of` gives the generator back."""

    @functools.wraps(generator)
    def method(*arguments: P.args, **options: P.kwargs) -> T:
        return finish(generator(*arguments, **options))

    signature = inspect.signature(generator)
    result = typing.get_args(signature.return_annotation)[-1]
    method.__annotations__ = generator.__annotations__ | {"return": result}
    vars(method)["__signature__"] = signature.replace(return_annotation=result)
    return method


def generator_of(method: Callable[..., T]) -> Callable[..., Waiting[T]] | None:
    """The generator behind a method that waits, or None for any other method."""
    generator: Any = getattr(method, "__wrapped__", None)
    return generator if inspect.isgeneratorfunction(generator) else None
