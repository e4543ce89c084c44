"""Typed values as plain JSON values."""

import base64
import collections.abc
import enum
import functools
import types
from collections.abc import Callable
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from pathlib import PurePath
from typing import Any
from uuid import UUID

import msgspec

from sagafsm.codec.read import field_names, finite, has_fields, is_model, is_pydantic_scalar


def unstructure(value: Any) -> Any:
    """The value as plain JSON values.

    It goes by what a value is, so that a wrong annotation cannot drop data.
    """
    cls: Any = type(value)
    return value if cls in (str, int, bool, types.NoneType) else _writer(cls)(value)


@functools.lru_cache(maxsize=1024)
def _writer(cls: type[Any]) -> Callable[[Any], Any]:
    """The function that turns this class's objects into plain JSON values."""
    if has_fields(cls):
        names = field_names(cls)
        return lambda record: {name: unstructure(getattr(record, name)) for name in names}
    if is_model(cls):
        return _write_model
    if hasattr(cls, "get_secret_value"):
        return lambda secret: unstructure(secret.get_secret_value())
    for bases, write in _WRITERS:
        if issubclass(cls, bases):
            return write
    if is_pydantic_scalar(cls):
        return str
    raise TypeError(
        f"a {cls.__name__} has no JSON form; use an attrs class, a dataclass, a pydantic model "
        "or plain values"
    )


def stored_name(kind: Any, field: str) -> str:
    """The key that a record's field has in its JSON."""
    return (kind.model_fields[field].alias or field) if is_model(kind) else field


def _write_model(model: Any) -> Any:
    if model.__pydantic_root_model__:
        return unstructure(model.root)
    fields = type(model).model_fields.items()
    named = {field.alias or name: getattr(model, name) for name, field in fields}
    return unstructure(named | (model.model_extra or {}))


_WRITERS: list[tuple[Any, Callable[[Any], Any]]] = [
    (enum.Enum, lambda member: unstructure(member.value)),
    (float, finite),
    (int, int),
    ((str, Decimal, UUID, PurePath), str),
    ((datetime, date, time), lambda moment: moment.isoformat()),
    (timedelta, msgspec.to_builtins),
    ((bytes, bytearray), lambda raw: base64.b64encode(raw).decode()),
    (msgspec.Struct, lambda struct: unstructure(msgspec.structs.asdict(struct))),
    (
        collections.abc.Mapping,
        lambda mapping: {unstructure(key): unstructure(item) for key, item in mapping.items()},
    ),
    # Sorted, because a set's order differs between processes and a payload must not.
    (collections.abc.Set, lambda items: sorted(map(unstructure, items), key=msgspec.json.encode)),
    (collections.abc.Sequence, lambda items: [unstructure(item) for item in items]),
]
