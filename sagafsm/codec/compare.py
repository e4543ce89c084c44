"""Where two values of one data type differ."""

import dataclasses
from collections.abc import Iterator, Mapping
from typing import Any

import attrs

from sagafsm.codec import read

_COMPARABLE = (*read.TEXT_TYPES, int, float, list, tuple, dict, set, frozenset)


def differences(one: Any, other: Any, path: str = "") -> Iterator[tuple[str, Any, Any]]:
    """The path and both values of each difference.

    Objects that are never equal, such as locks, are passed over.
    """
    if type(one) is type(other) and (names := _compared_fields(type(one))) is not None:
        for name in names:
            inner = f"{path}.{name}".lstrip(".")
            yield from differences(getattr(one, name, None), getattr(other, name, None), inner)
    elif isinstance(one, Mapping) and isinstance(other, Mapping) and one.keys() == other.keys():
        for key in one:
            yield from differences(one[key], other[key], f"{path}[{key!r}]")
    elif (
        isinstance(one, list | tuple) and isinstance(other, list | tuple) and len(one) == len(other)
    ):
        for index, pair in enumerate(zip(one, other, strict=True)):
            yield from differences(*pair, path=f"{path}[{index}]")
    elif one != other and (isinstance(one, _COMPARABLE) or type(one) is not type(other)):
        yield path, one, other


def _compared_fields(cls: Any) -> list[str] | None:
    """The fields that hold a record's value, or None if the class is not a record."""
    if read.is_model(cls):
        return list(cls.model_fields)
    if attrs.has(cls):
        return [field.name for field in attrs.fields(cls) if field.init or field.eq]
    if dataclasses.is_dataclass(cls):
        return [field.name for field in dataclasses.fields(cls) if field.init or field.compare]
    return None
