"""The text under which a field's value is indexed, and the texts that a search for it tries.

Equal values must have one text, whatever their spelling: `9.90` is `9.9`, if the field is a number.
A writer knows the field's type, and stores that text. A reader may have only what a person typed,
so it tries each text that this could stand for.
"""

import enum
import hashlib
import re
import types
import typing
from collections.abc import Iterable
from contextlib import suppress
from datetime import date, datetime
from decimal import Decimal
from typing import Any, Literal
from uuid import UUID

import msgspec

from sagafsm import limits
from sagafsm.codec import kinds, loading, scalars, sensitive, write
from sagafsm.codec.records import adapter_of
from sagafsm.codec.shapes import known_fields
from sagafsm.errors import BadData

TYPES = "str, int, Decimal, UUID, date, bool, an enum or None"

_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d{1,15})?", re.ASCII | re.IGNORECASE)
_MOST_ZEROS = 40
_split = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode


class IndexedField(msgspec.Struct, frozen=True):
    """How to find one field's value in the JSON of the data, without the data's class."""

    name: str
    keys: tuple[str, ...]
    """The keys that it may have in JSON, the usual one first."""
    strings_are: Literal["text", "number", "uuid"] = "text"
    default: str | None = None
    """The JSON of its constant default, for data that was stored before the field existed."""


def problem_with(kind: Any, name: str) -> str | None:
    """Why a record's field cannot be indexed, in words that follow "which"."""
    field = known_fields(kind)[name]
    if is_sensitive(kind, field.key):
        return "is sensitive, and an index is stored in the clear"
    if adapter_of(kind).is_root or not all(map(_can_be_indexed, _classes(field.kind))):
        return f"has the type {kinds.describe_type(field.kind)}"
    return None


def is_sensitive(kind: Any, key: str) -> bool:
    return any(path[:1] in ((), (key,)) for path in sensitive.paths_of(kind))


def _classes(kind: Any) -> list[Any]:
    """What a field can hold, with the classes of their values in place of enums and `Literal`s."""
    found = []
    for each in kinds.members(kind):
        if kinds.is_literal(each) or isinstance(each, enum.EnumType):
            values = typing.get_args(each) or each
            found += [type(one.value if isinstance(one, enum.Enum) else one) for one in values]
        else:
            found.append(scalars.moment_behind(each) or each)
    return found


def _can_be_indexed(cls: Any) -> bool:
    if kinds.describe_type(cls) == "EmailStr":
        return True
    is_plain = kinds.is_subclass(cls, str | int | Decimal | UUID | date | types.NoneType)
    return is_plain and not kinds.is_subclass(cls, datetime)


def field_of(kind: Any, name: str) -> IndexedField:
    """For a field that has no `problem_with`."""
    field = known_fields(kind)[name]
    classes = [each for each in kinds.members(field.kind) if not isinstance(each, enum.EnumType)]
    indexed = IndexedField(name, (field.key, *field.other_keys), default=_default(kind, name))
    if any(kinds.is_subclass(each, Decimal) for each in classes):
        return msgspec.structs.replace(indexed, strings_are="number")
    if any(kinds.is_subclass(each, UUID) for each in classes):
        return msgspec.structs.replace(indexed, strings_are="uuid")
    return indexed


def _default(kind: Any, name: str) -> str | None:
    field, cls = known_fields(kind)[name], kinds.class_of(kind)
    if field.is_required or field.factory:
        return None
    declared = (
        getattr(cls, "__pydantic_fields__", None)
        or getattr(cls, "model_fields", None)
        or getattr(cls, "__dataclass_fields__", None)
        or {each.name: each for each in cls.__attrs_attrs__}
    )
    try:
        return write.to_text(declared[name].default)
    except BadData:  # It is computed from the other fields.
        return None


def values_in(data: str, fields: Iterable[IndexedField]) -> dict[str, str]:
    """The text to index for each field that the JSON has. Raises `ValueError` if it is damaged."""
    return {field.name: _stored(field, value) for field, value in _plain_values(data, fields)}


def _plain_values(data: str, fields: Iterable[IndexedField]) -> list[tuple[IndexedField, Any]]:
    raw, found = _split(data), []
    for field in fields:
        text = next((raw[key] for key in field.keys if key in raw), field.default)
        if text is not None:
            found.append((field, _decode(text)))
    return found


_decode = msgspec.json.Decoder(float_hook=Decimal).decode


def too_long(data: str, fields: Iterable[IndexedField]) -> tuple[str, int] | None:
    """The name and the length of a value that is past the limit."""
    if len(data) > limits.INDEXED_LENGTH:
        for field, value in _plain_values(data, fields):
            if (length := len(str(value))) > limits.INDEXED_LENGTH:
                return field.name, length
    return None


def _stored(field: IndexedField, value: Any) -> str:
    if type(value) in (int, Decimal):
        return _as_number(str(value)) or _as_json(value)
    if type(value) is str and field.strings_are != "text":
        read = _as_number if field.strings_are == "number" else _as_uuid
        return read(value) or _as_json(value)
    return _as_json(value)


def texts_for(value: object) -> list[str]:
    """The indexed texts that a search for this value matches. Raises `BadData`."""
    if isinstance(value, enum.Enum):
        return texts_for(value.value)
    if not (isinstance(value, float) or _can_be_indexed(type(value))):
        raise BadData(f"it is a {type(value).__name__}; give one {TYPES}")
    plain = loading.load(write.to_text(value))
    if plain is None:
        return [_as_json(None)]
    text = plain if type(plain) is str else _as_json(plain)
    flag = text.lower() if text.lower() in ("true", "false") else None
    return list(filter(None, [_as_json(text), _as_number(text), _as_uuid(text), flag]))


def _as_json(value: object) -> str:
    return _bounded(msgspec.json.encode(value).decode())


def _as_number(text: str) -> str | None:
    """`Decimal.normalize` is not used, because it rounds."""
    if not _NUMBER.fullmatch(text):
        return None
    sign, digits, exponent = Decimal(text).as_tuple()
    significant = "".join(map(str, digits)).rstrip("0")
    if not significant:
        return "0"
    zeros = int(exponent) + len(digits) - len(significant)
    number = Decimal(f"{'-' * sign}{significant}e{zeros}")
    return _bounded(f"{number:f}" if abs(zeros) <= _MOST_ZEROS else f"{number:e}")


def _as_uuid(text: str) -> str | None:
    """It has no quotes, so that it differs from a string, whose case matters."""
    with suppress(ValueError):
        return str(UUID(text))
    return None


def _bounded(text: str) -> str:
    """A result can bring a value of any length. Its digest fits an index, and finds it as well."""
    if len(text) <= limits.INDEXED_LENGTH + len('""'):
        return text
    return f"sha256:{hashlib.sha256(text.encode()).hexdigest()}"
