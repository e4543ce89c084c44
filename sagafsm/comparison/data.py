"""The changes to a saga's data: its fields, and those of the classes inside it."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from sagafsm.codec.sensitive import paths_of
from sagafsm.codec.shapes import DataShape, FieldShape, choices_of, says_too_little
from sagafsm.comparison import options
from sagafsm.comparison.model import Change, Verb, listed, quoted
from sagafsm.comparison.snapshots import ReadShape
from sagafsm.core.edits import Subject


def data_changes(old: DataShape, new: DataShape) -> Iterator[Change]:
    def change(text: str) -> Change:
        return Change(Subject("saga", option="data"), "changed", "data", text)

    if old.name != new.name:
        yield change(f"class {quoted(old.name)} → {quoted(new.name)}")
    yield from _fields(old, new, "", old.fields, new.fields)
    for name, fields in new.parts.items():
        if name in old.parts:
            yield from _fields(old, new, f"{name}.", old.parts[name], fields)
        elif is_complete(old):
            told = listed(f"{field}: {shape.type}" for field, shape in fields.items())
            yield change(f"holds the new class {quoted(name)}, with {told or 'no fields'}")
    if is_complete(old) and is_complete(new):
        before, after = ([".".join(path) or "all" for path in paths_of(s)] for s in (old, new))
        marks = "now sensitive:", "no longer sensitive:"
        yield from map(change, options.name_differences(before, after, *marks))
    if isinstance(old, ReadShape) and isinstance(new, ReadShape):
        yield from map(change, options.fact_differences(old.facts, new.facts))
        yield from map(change, options.fact_differences(old.enums, new.enums))
        code = "its code gains", "its code loses"
        yield from map(change, options.name_differences(old.facts, new.facts, *code))


def is_complete(shape: DataShape) -> bool:
    """Whether it was written after release 0.1.0, which recorded only names and types."""
    return shape.details is not None


def is_vague(shape: DataShape, field: FieldShape) -> bool:
    return not is_complete(shape) and says_too_little(field.type)


def _fields(
    old: DataShape,
    new: DataShape,
    owner: str,
    before: Mapping[str, FieldShape],
    after: Mapping[str, FieldShape],
) -> Iterator[Change]:
    for name in {**after, **before}:
        path, verb, told = owner + name, _verb(name, before, after), []
        if verb == "removed":
            told = [verb, f"it was {quoted(before[name].type)}"]
        elif verb == "added":
            default = "no default" if after[name].required else "a default"
            told = [f"added, {quoted(after[name].type)} with {default}"]
            told += _details(name, {}, (new.details or {}).get(path, {}), is_new=True)
        else:
            told = list(_edited(old, new, path, before[name], after[name]))
        if told:
            yield Change(Subject("field", path), verb, f"field {quoted(path)}", "; ".join(told))


def _verb(name: str, before: Mapping[str, object], after: Mapping[str, object]) -> Verb:
    return "added" if name not in before else "changed" if name in after else "removed"


def _edited(
    old: DataShape, new: DataShape, path: str, before: FieldShape, after: FieldShape
) -> Iterator[str]:
    is_unknown = is_vague(old, before) or is_vague(new, after)
    if not is_unknown and choices_of(before.type) != choices_of(after.type):
        yield f"type {quoted(before.type)} → {quoted(after.type)}"
    if before.required != after.required:
        yield "no longer has a default" if after.required else "now has a default"
    elif isinstance(old, ReadShape) and isinstance(new, ReadShape):
        key = path if path in new.defaults else re.sub(r"\[.*\]", "", path)  # A generic class.
        defaults = old.defaults.get(key, {}), new.defaults.get(key, {})
        yield from (f"default {each}" for each in options.fact_differences(*defaults))
    if old.details is not None and new.details is not None:
        name = path.rpartition(".")[2]
        yield from _details(name, old.details.get(path, {}), new.details.get(path, {}))


def _inner_changes(old: Mapping[str, Any], new: Mapping[str, Any]) -> Iterator[str]:
    """The changes inside aliases, typed dicts and named tuples."""
    before, after = old.get("inside", {}), new.get("inside", {})
    for name, type in after.items():
        was_needed, is_needed = (name in each.get("needs", ()) for each in (old, new))
        if name not in before:
            yield f"gains {quoted(f'{name}: {type}')}" + ", which is required" * is_needed
            continue
        if choices_of(before[name]) != choices_of(type):
            yield f"{quoted(name)} {quoted(before[name])} → {quoted(type)}"
        if was_needed != is_needed:
            yield f"{quoted(name)} is {'now' if is_needed else 'no longer'} required"
    yield from (f"loses {quoted(name)}" for name in before if name not in after)


def _details(
    name: str, old: Mapping[str, Any], new: Mapping[str, Any], *, is_new: bool = False
) -> Iterator[str]:
    if (was := old.get("key", name)) != (key := new.get("key", name)):
        yield f"stored as {quoted(key)}" if is_new else f"stored as {quoted(was)} → {quoted(key)}"
    members = old.get("members", ()), new.get("members", ())
    takes = "takes" if is_new else "also takes"
    yield from options.name_differences(*members, takes, "no longer takes")
    if not is_new:
        yield from _inner_changes(old, new)
    earlier, later = old.get("bounds", {}), new.get("bounds", {})
    for label in {**later, **earlier}:
        first, second = (quoted(f"{label}={each.get(label)}") for each in (earlier, later))
        if label not in earlier:
            yield f"{'' if is_new else 'gains '}bound {second}"
        elif label not in later:
            yield f"loses bound {first}"
        elif first != second:
            yield f"bound {first} → {second}"
