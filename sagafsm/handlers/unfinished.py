"""Tells a handler's result from a sign that its work is not done."""

import dis
import functools
import itertools
import types
from collections import deque
from collections.abc import Awaitable, Iterable, Mapping, ValuesView
from typing import Any

from sagafsm.codec import kinds
from sagafsm.codec.records import adapter_of
from sagafsm.messages import Pending

_BACKGROUND_WORK = {
    "_asyncio": {"Future"},
    "arq": {"Job"},
    "asyncio": {"Future", "Handle", "Process"},
    "celery": {"ResultBase", "Signature"},
    "concurrent": {"Future"},
    "django": {"TaskResult"},
    "django_tasks": {"TaskResult"},
    "dramatiq": {"Message", "group", "pipeline"},
    "huey": {"Result", "ResultGroup"},
    "multiprocessing": {"ApplyResult", "BaseProcess", "IMapIterator"},
    "rq": {"Job"},
    "subprocess": {"Popen"},
    "taskiq": {"AsyncTaskiqTask"},
    "threading": {"Thread"},
}
"""The classes that stand for work elsewhere, by package. Going by names spares importing them."""

_SCALARS = frozenset({types.NoneType, str, int, float, bool, Pending})
_LAZY = types.GeneratorType, types.AsyncGeneratorType, map, filter
_IDLE_NAMES = frozenset({"__await__", "asyncio", "iter", "sleep"})
"""All that an `__await__` needs to name in order to give back its own object."""


def refuse_unfinished(result: object) -> None:
    """Raise `TypeError` if a result, or anything inside it, shows that the work is not done.

    A future that happens to have ended is refused too, so that the verdict is the same in a
    test and under load. `PENDING` passes: it is the way to say that the answer comes later.
    """
    if type(result) in _SCALARS:
        return
    problems, seen, values = [], set(), [result]
    for value in values:
        cls = value if isinstance(value, type) else type(value)
        if isinstance(value, types.CoroutineType):
            value.close()  # Python would otherwise warn that it was never awaited.
            problems.append(f"{value.__qualname__}() without await; add await")
        elif problem := _problem_with(cls):
            problems.append(problem)
        elif id(value) not in seen:
            seen.add(id(value))
            values += [part for part in _parts(value) if type(part) not in _SCALARS]
    if problems:
        raise TypeError(f"the handler returned {problems[0]}")


@functools.lru_cache(maxsize=1024)
def is_background_work(cls: type) -> bool:
    """Whether this is a future, a task, a thread, a process or a task queue's receipt."""
    return any(
        base.__name__ in _BACKGROUND_WORK.get(str(base.__module__).partition(".")[0], ())
        for base in cls.__mro__
    )


@functools.lru_cache(maxsize=1024)
def _problem_with(cls: Any) -> str | None:
    """Why an object of this class cannot be a result, and the fix. None if it can."""
    if issubclass(cls, BaseException):
        return f"{cls.__name__}; raise it instead"
    if issubclass(cls, _LAZY):
        return f"a lazy {cls.__name__}, which has not run; return a list"
    if is_background_work(cls) or (issubclass(cls, Awaitable) and not _awaits_nothing(cls)):
        return (
            f"unfinished work ({cls.__name__}); wait for it and return its result, or return "
            "PENDING and have the work answer through `reply`"
        )
    return None


def _awaits_nothing(cls: Any) -> bool:
    """Whether awaiting its objects surely does no work, as with the rows of Tortoise ORM.

    A query that has not run is awaitable too, and to try one would run it. So the code is read:
    an `__await__` that uses no attribute, and no variable from outside, has nothing to run.
    """
    method = cls.__await__
    if not isinstance(method, types.FunctionType) or method.__closure__:
        return False
    if any(name in dir(cls) for name in ("__call__", "__aenter__", "__aiter__")):
        return False  # These are run without being named.
    codes = [method.__code__]
    for code in codes:
        codes += [each for each in code.co_consts if isinstance(each, types.CodeType)]
    return all(_IDLE_NAMES.issuperset(code.co_names) for code in codes) and not any(
        step.opname == "YIELD_VALUE" and before.opname.startswith("LOAD_FAST")
        for before, step in itertools.pairwise(dis.get_instructions(method))
    )  # `yield self` hands a future of some other library to its event loop.


def _parts(value: Any) -> Iterable[object]:
    """The values directly inside a collection or a record."""
    cls = type(value)
    if issubclass(cls, list | tuple | set | frozenset | deque | ValuesView):
        return list(value)
    if issubclass(cls, Mapping):
        return [*value, *value.values()]
    if kinds.has_fields(cls):
        return [getattr(value, name, None) for name in adapter_of(cls).keys]
    return vars(value).values() if kinds.is_model(cls) else ()
