"""The words for each option of a saga and its parts, and for a change to it."""

import ast
import difflib
import unicodedata
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any

from sagafsm.comparison.model import listed, quoted
from sagafsm.comparison.reading import ITSELF, Fact, Facts
from sagafsm.comparison.snapshots import ReadFunction
from sagafsm.definition.describe import Described, describe_duration

NONE = "(none)"


def _duration(value: Any) -> str:
    return quoted(value.text) if isinstance(value, Described) else describe_duration(value)


def _function(value: Described) -> str:
    return quoted(value.text)


def _prose(text: str) -> str:
    """Text for people, in which the way that an accent is encoded means nothing."""
    return quoted(unicodedata.normalize("NFC", text))


def _routes(routes: Any) -> str:
    ordered = sorted(routes, key=lambda route: (route[0] is None, route[0] or ""))
    return ", ".join(
        f"to {quoted(state)}" + (f" on {quoted(reason)}" if reason else "")
        for reason, state in ordered
    )


VALUES: Mapping[str, tuple[str, Callable[[Any], str]]] = {
    "label": ("label", _prose),
    "at": ("at", quoted),
    "command": ("command", quoted),
    "child": ("child saga", lambda saga: f"{quoted(saga.name)} version {saga.version}"),
    "after": ("after", _duration),
    "since": ("since", quoted),
    "when": ("when", _function),
    "send": ("send", _function),
    "each": ("each", _function),
    "update": ("update", _function),
    "limit": ("limit", lambda count: f"{count} at once"),
    "into": ("into", quoted),
    "otherwise": ("otherwise", _routes),
    "timeout": ("timeout", _duration),
    "attempts": ("attempts", str),
    "delay": ("retry delay", _duration),
    "factor": ("retry factor", "{:.10g}".format),
    "max_delay": ("longest retry delay", _duration),
    "description": ("description", lambda text: _prose(" ".join(text.split()))),
    "deadline": ("deadline", _duration),
    "lock": ("lock", _function),
    "index": ("index", lambda names: listed(sorted(names))),
    "ignore": ("silenced warnings", lambda codes: listed(sorted(codes))),
}
"""For each option that has a value: what it is called, and how its value is written."""

FLAGS: Mapping[str, str] = {
    "initial": "the initial state",
    "final": "final",
    "abort": "an abort",
    "pivot": "the pivot",
    "checkpoint": "a checkpoint",
    "interruptible": "interruptible",
    "undo": "in need of an undo",
    "atomic": "atomic",
    "early": "open to a signal that comes early",
}
"""For each option that is on or off: what its part is when it is on."""


def said(option: str, value: Any) -> str:
    """An option of a part that was added or removed, such as "timeout 30 s"."""
    if option in FLAGS:
        return FLAGS[option] if value else f"not {FLAGS[option]}"
    return f"{VALUES[option][0]} {_value(option, value)}"


def _value(option: str, value: Any) -> str:
    return NONE if value in (None, "", ()) else VALUES[option][1](value)


def differences(option: str, old: Any, new: Any) -> Iterator[str]:
    """What has changed in an option, such as "timeout 30 s → 1 min"."""
    if option in FLAGS:
        if old != new:
            yield f"is {'now' if new else 'no longer'} {FLAGS[option]}"
        return
    name, before, after = VALUES[option][0], _value(option, old), _value(option, new)
    if isinstance(old, Described) and isinstance(new, Described):
        yield from _function_differences(name, old, new)
    elif before != after:
        yield f"{name} {before} → {after}"


def _function_differences(name: str, old: Described, new: Described) -> Iterator[str]:
    is_reworded = old.text != new.text and _expression(old.text) != _expression(new.text)
    if is_reworded:
        yield f"{name} {_function(old)} → {_function(new)}"
    if isinstance(old, ReadFunction) and isinstance(new, ReadFunction):
        before, after = dict(old.facts), dict(new.facts)
        own = [*before.get(ITSELF, ()), *after.get(ITSELF, ())]
        is_replaced = is_reworded and any(fact.kind != "code" for fact in own)
        if old.is_spelt_out or new.is_spelt_out or is_replaced:  # Its own code is told already.
            before[ITSELF] = after[ITSELF] = ()
        told = list(fact_differences(before, after))
        if not (told or is_reworded):
            told = list(name_differences(before, after, "also reads", "no longer reads"))
        yield from (f"{name} {_function(new)}: {each}" for each in told)


def _expression(text: str) -> str:
    """The text in this Python's spelling, as another may have written it into JSON."""
    try:
        return ast.unparse(ast.parse(text, mode="eval"))
    except (SyntaxError, ValueError, RecursionError):
        return text


def fact_differences(old: Facts, new: Facts) -> Iterator[str]:
    """The changes to the names that both have. One that comes or goes is a change to its reader."""
    for name, after in new.items():
        if (before := old.get(name, after)) != after:
            gone = [each for each in before if each not in after] or before
            come = [each for each in after if each not in before] or after
            for pair in zip(gone, come, strict=False):
                yield from _fact_difference(f"{quoted(name)} " if name else "", *pair)


def name_differences(
    old: Collection[str], new: Collection[str], if_come: str, if_gone: str
) -> Iterator[str]:
    for words, own, other in ((if_come, new, set(old)), (if_gone, old, set(new))):
        if names := [name for name in own if name not in other]:
            yield f"{words} {listed(names)}"


def _fact_difference(name: str, old: Fact, new: Fact) -> Iterator[str]:
    if old.kind == new.kind == "code":
        before, after = old.text.splitlines(), new.text.splitlines()
        if sorted(before) == sorted(after):
            yield f"{name}has another order: {_lines(before)} → {_lines(after)}"
            return
        for tag, *ends in difflib.SequenceMatcher(None, before, after).get_opcodes():
            gone, come = _lines(before[ends[0] : ends[1]]), _lines(after[ends[2] : ends[3]])
            if tag == "replace":
                yield f"{name and f'in {name[:-1]}, '}{gone} → {come}"
            elif tag != "equal":
                yield f"{name}{'gains' if come else 'loses'} {come or gone}"
    elif old.text != new.text and "hidden" in (old.kind, new.kind):
        yield f"{name}has another value"
    elif old.text != new.text:
        yield f"{name}{_lines(old.text.splitlines())} → {_lines(new.text.splitlines())}"


def _lines(lines: list[str]) -> str:
    """Lines of code as one. Indentation is kept as dots, because it may be all that changed."""
    marked = ("· " * ((len(each) - len(each.lstrip())) // 4) + each.lstrip() for each in lines)
    return quoted(" ⏎ ".join(marked)) if lines else ""
