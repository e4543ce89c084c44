"""Compares values, to find out whether they survive JSON."""

import dataclasses
import re
import types
from collections import deque
from collections.abc import Iterator, Mapping, Set
from decimal import Decimal
from typing import Any

import attrs
import msgspec

from sagafsm.codec import kinds, read, reading, schema, write, zones
from sagafsm.codec.misfit import Misfit
from sagafsm.codec.records import is_generated

_COMPARABLE = (*kinds.TEXT_TYPES, int, float, list, tuple, dict, set, frozenset, re.Pattern)
_ROWS = (list, tuple, deque)
_PLAIN = (types.NoneType, bool, int, float, str, list, dict)


def same(first: str, second: str) -> bool:
    """Whether two JSON texts hold the same value, in whatever order their keys are."""
    if first == second:
        return True
    values = (msgspec.json.decode(zones.without(text)) for text in (first, second))
    one, other = (msgspec.json.encode(value, order="sorted") for value in values)
    return one == other


def require_stable(value: object, text: str, kind: Any, mode: read.Mode = read.STRICT) -> None:
    """Raises `BadData` unless `text`, the JSON of `value`, gives it back at every reading."""
    first = reading.from_text(text, kind, mode, is_own_text=True)
    if first == value and _equality_sees_all(kind):
        return
    # The first reading may tidy a value, as from 5 to Decimal(5). No later one may change it.
    for path, before, after in differences(value, first):
        if fix := _fix_for_loss(before, after):
            raise Misfit((path, f"{_describe_loss(before, after)}; {fix}"))
    for path, _, _ in differences(first, reading.restore(write.to_text(first), kind)):
        message = (
            "it changes each time that the data is read back; do that computation before the "
            "saga, not in a converter, validator or init=False field"
        )
        raise Misfit((path, message))


@kinds.cached
def _equality_sees_all(kind: Any) -> bool:
    """Whether `==` compares each stored field of each record in the kind."""
    return all(map(_compares_its_fields, schema.classes_in(kind)))


def _compares_its_fields(cls: Any) -> bool:
    if kinds.is_model(cls):
        return str(cls.__eq__.__module__).startswith("pydantic.")
    if attrs.has(cls):
        has_all = all(each.eq and not each.eq_key for each in attrs.fields(cls) if each.init)
    else:
        has_all = all(each.compare for each in dataclasses.fields(cls) if each.init)
    # A subclass that inherits its `__eq__` is compared without the fields that it adds.
    return has_all and is_generated(vars(cls).get("__eq__"))


def _describe_loss(before: Any, after: Any) -> str:
    if isinstance(before, Mapping):
        return "keys would come back as strings"
    if isinstance(before, re.Pattern):
        return "a pattern would come back without its flags"
    if type(before) is int:
        return "an int would come back rounded to a float"
    return f"a {type(before).__name__} would come back as a {type(after).__name__}"


def _fix_for_loss(before: Any, after: Any) -> str | None:
    """What to do if the change from `before` to `after` loses a type. None if it only tidies."""
    if kinds.is_record(type(before)) and kinds.is_record(type(after)):
        return "annotate a union of classes that differ in a field"
    if isinstance(before, Mapping):
        are_text = isinstance(after, Mapping) and all(type(key) is str for key in after)
        is_lost = are_text and not all(isinstance(key, str) for key in before)
        return "annotate the type of its keys" if is_lost else None
    if isinstance(before, Set) and isinstance(after, Set):
        lost, gained = before - after, after - before
        return _fix_for_loss(next(iter(lost)), next(iter(gained))) if lost and gained else None
    if type(before) is type(after) is re.Pattern:
        return "write them into the pattern, as in (?i)"
    is_rounded = type(before) is int and type(after) is float and before != Decimal(str(after))
    if is_rounded or (type(before) is str and isinstance(after, bytes)):
        return "give a value of the annotated type, or change the annotation"
    if type(after) in _PLAIN and not isinstance(before, (*_PLAIN, tuple)):
        return "annotate the field with that type, or give a plain JSON value"
    return None


def differences(one: Any, other: Any, path: str = "") -> Iterator[tuple[str, Any, Any]]:
    """The path and both values of each difference.

    Objects that are never equal, such as locks, are passed over.
    """
    if type(one) is type(other) and (names := _compared_fields(type(one))) is not None:
        for name in names:
            inner = f"{path}.{name}"
            yield from differences(getattr(one, name, None), getattr(other, name, None), inner)
    elif isinstance(one, Mapping) and isinstance(other, Mapping) and one.keys() == other.keys():
        for key in one:
            yield from differences(one[key], other[key], f"{path}[...]")
    elif isinstance(one, _ROWS) and isinstance(other, _ROWS) and len(one) == len(other):
        for index, pair in enumerate(zip(one, other, strict=True)):
            yield from differences(*pair, path=f"{path}[{index}]")
    elif one != other and (isinstance(one, _COMPARABLE) or type(one) is not type(other)):
        yield path, one, other


def _compared_fields(cls: Any) -> list[str] | None:
    """The fields that hold a record's value, or None if the class is not a record."""
    if kinds.is_model(cls):
        return [*cls.model_fields, "model_extra"]
    if attrs.has(cls):
        return [field.name for field in attrs.fields(cls) if field.init or field.eq]
    if dataclasses.is_dataclass(cls):
        return [field.name for field in dataclasses.fields(cls) if field.init or field.compare]
    return None
