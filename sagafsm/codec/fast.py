"""Reads the common kinds of data with msgspec, several times faster than `read` does.

It is used only for a kind of which msgspec builds the same values, and it explains nothing: a text
that it cannot read goes to `read`.
"""

import collections.abc
import enum
import re
import types
import typing
from collections.abc import Callable
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from pathlib import PurePath
from typing import Any
from uuid import UUID

import msgspec

from sagafsm.codec import kinds, read, scalars, zones
from sagafsm.codec.records import Adapter, adapter_of

Decoder = Callable[[str], Any]
"""It may raise anything that a validator does."""

_JSON_SCALARS = {types.NoneType, bool, int, float, str}
_SCALARS = {*_JSON_SCALARS, Any, Decimal, bytes, UUID, datetime, date, time, timedelta}
_ARRAYS = {list, tuple, set, frozenset, collections.abc.Sequence}
_MAPPINGS = {dict, collections.abc.Mapping}
_NOT_FINITE = [
    re.compile(each) for each in (r'nan\d*\s*["\\]', r'inf(inity)?\s*["\\]', r"\\u00[4-7]")
]
"""What may be a `Decimal` that msgspec reads, and that the codec refuses and never writes."""


class _Unsuited(Exception):
    """The kind has a part that msgspec would read differently, or not at all."""


@kinds.cached
def decoder(kind: Any, is_own_text: bool) -> Decoder | None:
    """A function that reads a `kind` from text without zones, or None if there can be none."""
    survey = _Survey()
    try:
        if kinds.is_model(kind):
            decode = _then(msgspec.json.Decoder(survey.twin(kind), dec_hook=_other).decode, kind)
        else:
            survey.require_native(kind)
            decode = msgspec.json.Decoder(kind, dec_hook=_other).decode
    except (_Unsuited, NameError, TypeError, NotImplementedError):
        return None
    if is_own_text or Decimal not in survey.seen:
        return decode

    def decode_finite(text: str) -> Any:
        simple = text.lower().replace("_", "")
        if any(pattern.search(simple) for pattern in _NOT_FINITE):
            raise _Unsuited
        return decode(text)

    return decode_finite


def _then(decode: Decoder, model: Any) -> Decoder:
    return lambda text: model.model_validate(decode(text), by_alias=True, by_name=False)


def _other(kind: Any, plain: Any) -> Any:
    """Read a part that msgspec does not know."""
    return read.reader(kind, read.JUDGED)(plain)


class _Survey:
    """Goes through a kind, and raises `_Unsuited` at a part that msgspec must not read."""

    def __init__(self) -> None:
        self.seen: list[Any] = []
        self._models: list[Any] = []

    def require_native(self, kind: Any) -> None:
        """For a kind that msgspec reads as it is."""
        kind = kinds.unwrapped(kind)
        if kind in self.seen:
            return
        self.seen.append(kind)
        if kinds.has_fields(kind) and adapter_of(kind).suits_msgspec:
            inner = [field.kind for field in adapter_of(kind).fields.values()]
        elif kinds.is_model(kind) or _is_simple(kind):
            inner = []
        else:
            inner = _parts(kind)
        for each in inner:
            self.require_native(each)

    def twin(self, kind: Any) -> Any:
        """The kind with a TypedDict in place of each model, for pydantic to validate afterwards."""
        kind = scalars.moment_behind(kinds.unwrapped(kind)) or kinds.unwrapped(kind)
        if kinds.is_model(kind):
            return self._typed_dict(adapter_of(kind))
        if kinds.has_fields(kind) or _is_simple(kind):
            self.require_native(kind)
            return kind
        if kind in self._models:
            raise _Unsuited
        self._models.append(kind)
        twin = _rebuilt(kind, [self.twin(each) for each in _parts(kind)])
        self._models.pop()
        return twin

    def _typed_dict(self, adapter: Adapter) -> Any:
        """Every key is required, so a text that spells one differently is left to `read`."""
        model = adapter.cls
        are_read_as_written = all(
            (info.validation_alias or name) == adapter.keys[name]
            for name, info in model.model_fields.items()
        )
        if model in self._models or not adapter.suits_msgspec or not are_read_as_written:
            raise _Unsuited
        self._models.append(model)
        fields = {field.key: self.twin(field.kind) for field in adapter.fields.values()}
        self._models.pop()
        return typing.cast(Any, typing.TypedDict)(model.__name__, fields)


def _is_simple(kind: Any) -> bool:
    if kinds.is_literal(kind):
        return all(type(each) in (str, int) for each in typing.get_args(kind))
    is_other = kinds.is_subclass(kind, PurePath) or kinds.is_address(kind)
    is_secret = isinstance(kind, type) and hasattr(kind, "get_secret_value")
    return is_other or is_secret or isinstance(kind, enum.EnumType) or kind in _SCALARS


def _parts(kind: Any) -> list[Any]:
    """What is inside a union or a collection."""
    inner, cls = kinds.arguments(kind), kinds.class_of(kind)
    if kinds.is_union(kind):
        choices = set(kinds.members(kind)) - {types.NoneType}
        if len(choices) == 1 or choices <= _JSON_SCALARS:
            return inner
    elif cls in _ARRAYS or (cls in _MAPPINGS and (not inner or inner[0] in (str, int, UUID))):
        return inner
    raise _Unsuited


def _rebuilt(kind: Any, parts: list[Any]) -> Any:
    """A union or a collection with other parts."""
    if kinds.is_union(kind):
        return typing.Union[tuple(parts)]  # noqa: UP007
    rest = [...] if ... in typing.get_args(kind) else []
    return kinds.class_of(kind)[(*parts, *rest)] if parts else kind


def reads(text: str, kind: Any) -> bool:
    """Whether msgspec reads the codec's own text as a `kind`, and every validator passes."""
    decode = decoder(kind, True)
    try:
        return decode is not None and decode(text) is not None
    except Exception:
        return False


def has_just_its_fields(text: str, kind: Any) -> bool:
    """Whether each record in the text surely has every field of its class, and no other."""
    if (decode := _outline_decoder(kind)) is None:
        return False
    try:
        decode(zones.without(text))
    except ValueError:
        return False
    return True


@kinds.cached
def _outline_decoder(kind: Any) -> Decoder | None:
    try:
        return msgspec.json.Decoder(_outline(kind, ())).decode
    except (_Unsuited, NameError, TypeError):
        return None


def _outline(kind: Any, outer: tuple[Any, ...]) -> Any:
    """A type that has only the kind's records and their keys. `Raw` passes over all else."""
    kind = kinds.unwrapped(kind)
    if kind in outer or kinds.is_typed_dict(kind) or kinds.is_named_tuple(kind):
        raise _Unsuited
    if kinds.is_record(kind):
        fields = list(adapter_of(kind).fields.values())
        inner = [(f"f{n}", _outline(each.kind, (*outer, kind))) for n, each in enumerate(fields)]
        keys = {f"f{n}": each.key for n, each in enumerate(fields)}
        return msgspec.defstruct("Outline", inner, rename=keys, forbid_unknown_fields=True)
    parts = [_outline(each, (*outer, kind)) for each in kinds.arguments(kind)]
    if all(each is msgspec.Raw for each in parts):
        return msgspec.Raw
    if kinds.is_mapping(kind):
        return types.GenericAlias(dict, (str, parts[-1]))
    if not kinds.is_union(kind):
        return _rebuilt(kind, parts) if kinds.class_of(kind) is tuple else list[parts[0]]  # type: ignore[valid-type]
    if len(parts) == 2 and types.NoneType in typing.get_args(kind):
        return _rebuilt(
            kind, [types.NoneType, *(each for each in parts if each is not msgspec.Raw)]
        )
    raise _Unsuited
