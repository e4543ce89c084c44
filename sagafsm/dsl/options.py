"""What each plain option of the language accepts."""

import difflib
import inspect
import math
from collections.abc import Callable
from datetime import timedelta
from typing import Any

from sagafsm import limits
from sagafsm.definition import Retry, seconds
from sagafsm.definition.describe import signature_of

_LONGEST_SECONDS = 100 * 365 * 86400.0


def is_duration(value: object, *, zero: bool = True) -> bool:
    """Whether it is seconds or a timedelta of at most 100 years. `zero` allows 0."""
    if isinstance(value, bool) or not isinstance(value, int | float | timedelta):
        return False
    return 0 <= seconds(value) <= _LONGEST_SECONDS and (zero or seconds(value) > 0)


def is_name(value: object) -> bool:
    return isinstance(value, str) and 0 < len(value) <= limits.ID_LENGTH and value.isprintable()


def _are_names(value: object) -> bool:
    return isinstance(value, list | tuple | set) and all(map(is_name, value))


def is_count(value: object) -> bool:
    """Whether it is a whole number from 1 that fits a database's integer column."""
    return type(value) is int and 0 < value < 2**31


def _is_function(value: object) -> bool:
    """Whether it can be called with one argument, and need not be awaited."""
    if not callable(value) or inspect.iscoroutinefunction(value):
        return False
    try:
        signature_of(value).bind(None)
    except TypeError:
        return False
    except ValueError:  # Some built-ins have no signature.
        pass
    return True


def _is_retry(value: object) -> bool:
    return (
        isinstance(value, Retry)
        and (value.attempts is None or is_count(value.attempts))
        and is_duration(value.delay)
        and is_duration(value.max_delay)
        and isinstance(value.factor, int | float)
        and 1 <= value.factor < math.inf
    )


_Rule = tuple[Callable[[Any], bool], str]
"""A test of a value, and the words for what passes it."""
_NAME: _Rule = is_name, f"a name of 1 to {limits.ID_LENGTH} printable characters"
_FUNCTION: _Rule = _is_function, "a plain (not async) function of one argument"
_FLAG: _Rule = lambda value: isinstance(value, bool), "True or False"
_POSITIVE: _Rule = lambda value: is_duration(value, zero=False), "seconds or a timedelta, above 0"

NEVER_NONE = ("timeout", "limit", "pivot", "checkpoint", "undo", "atomic", "early", "interruptible")
"""For the other options, None means the default."""

RULES: dict[str, _Rule] = {
    "name": _NAME,
    "at": _NAME,
    "command": _NAME,
    "into": _NAME,
    "when": _FUNCTION,
    "send": _FUNCTION,
    "each": _FUNCTION,
    "update": _FUNCTION,
    "lock": _FUNCTION,
    "pivot": _FLAG,
    "checkpoint": _FLAG,
    "undo": _FLAG,
    "atomic": _FLAG,
    "early": _FLAG,
    "interruptible": _FLAG,
    "timeout": _POSITIVE,
    "deadline": _POSITIVE,
    "limit": (is_count, "a whole number from 1"),
    "version": (is_count, "a whole number from 1"),
    "retry": (_is_retry, "Retry(attempts >= 1, delay >= 0, factor >= 1, max_delay >= 0)"),
    "after": (
        lambda value: is_duration(value) or _is_function(value),
        "seconds, a timedelta, or a function of the data",
    ),
    "ignore": (_are_names, "a list of the codes of findings"),
    "index": (_are_names, 'a list of the names of fields, such as ["customer"]'),
}


def fix_for_unknown(option: str, word: str, known: list[str]) -> str:
    """The fix for a keyword that `word` does not take."""
    if option in ("cond", "unless", "validators", "guard") and "when" in known:
        return "use when="
    if option in ("on", "before", "enter", "exit"):
        return "do the work in a step's handler"
    if word == "wait" and option in ("timeout", "after"):
        return "add a move(edge, after=...) from the same state"
    known = [name for name in known if name not in ("edge", "members", "transition", "child")]
    close = difflib.get_close_matches(option, known, n=1)
    return f"use {close[0]}=" if close else f"its options are {', '.join(known)}"


def normalized(value: Any) -> Any:
    """The form in which a definition keeps an accepted option."""
    if isinstance(value, timedelta):
        return value.total_seconds()
    return tuple(sorted(set(value))) if isinstance(value, list | tuple | set) else value
