"""Tells a handler's result from a sign that its work is not done."""

import functools
import types
from collections.abc import Awaitable, Iterable, Mapping
from typing import Any

from sagafsm import converters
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
    if issubclass(cls, BaseException):
        return f"{cls.__name__}; raise it instead"
    if issubclass(cls, _LAZY):
        return f"a lazy {cls.__name__}, which has not run; return a list"
    if is_background_work(cls) or issubclass(cls, Awaitable):
        return (
            f"unfinished work ({cls.__name__}); wait for it and return its result, or return "
            "PENDING and have the work answer through `reply`"
        )
    return None


def _parts(value: Any) -> Iterable[object]:
    cls = type(value)
    if issubclass(cls, list | tuple | set | frozenset):
        return list(value)
    if issubclass(cls, Mapping):
        return [*value, *value.values()]
    if converters.has_fields(cls):
        return [getattr(value, name, None) for name in converters.field_names(cls)]
    return vars(value).values() if converters.is_model(cls) else ()
