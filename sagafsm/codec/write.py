"""Turns typed values into plain JSON values.

It goes by what a value is, so that a wrong annotation cannot drop data. Other services parse what
it writes, so a spelling never changes. That is why msgspec and pydantic do not write the values:
they would spell UTC as `Z` and NaN as `null`, and leave a set unsorted.
"""

import base64
import collections.abc
import enum
import functools
import math
import types
from collections.abc import Callable, Iterator
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from pathlib import PurePath
from typing import Any
from uuid import UUID

import msgspec

from sagafsm import limits
from sagafsm.codec import kinds, loading, read, zones
from sagafsm.codec.records import WHOLE, adapter_of
from sagafsm.errors import BadData

Writer = Callable[[Any, int], Any]
"""Takes a value, and the number of lists and objects around it."""

_AS_THEY_ARE = frozenset({str, int, bool, types.NoneType, msgspec.Raw})
_DEEPEST = limits.NESTING


def unstructure(value: Any, depth: int = 0) -> Any:
    """The value as plain JSON values, with a `msgspec.Raw` for each moment in a named zone."""
    cls: Any = type(value)
    return value if cls in _AS_THEY_ARE else _writer(cls)(value, depth)


def to_text(value: object) -> str:
    """The JSON of a value, with its zones. Raises `BadData` if there is none within the limits."""
    try:
        raw = msgspec.json.encode(unstructure(value))
    except RecursionError:
        raise BadData(loading.TOO_DEEP) from None
    except UnicodeError:
        raise BadData("a string holds half of a surrogate pair, which JSON cannot") from None
    except (TypeError, ValueError) as error:
        raise BadData(str(error)) from None
    loading.check_size(len(raw))
    return raw.decode()


@functools.lru_cache(maxsize=1024)
def _writer(cls: type[Any]) -> Writer:
    if kinds.has_fields(cls):
        return _record_writer(adapter_of(cls).keys)
    if kinds.is_model(cls):
        return _ModelWriter(adapter_of(cls)).write
    if hasattr(cls, "get_secret_value"):
        return lambda secret, depth: unstructure(secret.get_secret_value(), depth)
    for bases, write in _WRITERS:
        if issubclass(cls, bases):
            return write
    if kinds.is_pydantic_scalar(cls) or kinds.is_address(cls):
        return _write_text
    raise TypeError(
        f"a {cls.__name__} has no JSON form; use an attrs class, a dataclass, a pydantic model "
        "or plain values"
    )


def _record_writer(keys: dict[str, str]) -> Writer:
    pairs = list(keys.items())

    def write(record: Any, depth: int) -> dict[str, Any]:
        if depth >= _DEEPEST:
            raise RecursionError
        plain = {}
        # This loop is where the time goes, so it has `unstructure` written out.
        for name, key in pairs:
            value = getattr(record, name)
            cls: Any = type(value)
            plain[key] = value if cls in _AS_THEY_ARE else _writer(cls)(value, depth + 1)
        return plain

    return write


class _ModelWriter:
    """A model is written like any record. Its serializers are used only where that loses data."""

    def __init__(self, adapter: Any) -> None:
        self._adapter = adapter
        self._write_fields = _record_writer(adapter.keys)
        self._has_serializers = bool(adapter.fields_with_own_writing or adapter.has_own_writing)
        is_special = adapter.is_root or adapter.allows_extras or adapter.encoded_fields
        self._is_simple = not (is_special or self._has_serializers)

    def write(self, model: Any, depth: int) -> Any:
        if self._is_simple:
            try:
                return self._write_fields(model, depth)
            except TypeError:  # It holds a value that only pydantic can write.
                pass
        usual = self._with_serializers(model, depth, frozenset())
        if not self._has_serializers or self._reads_back(model, usual):
            return usual
        for form in self._other_forms(model, depth):
            if self._reads_back(model, form):
                return form
        return usual

    def _other_forms(self, model: Any, depth: int) -> Iterator[Any]:
        adapter = self._adapter
        written = adapter.fields_with_own_writing
        for names in dict.fromkeys([written & adapter.fields_with_own_reading, written]):
            if names:
                yield self._with_serializers(model, depth, names)
        if adapter.has_own_writing:
            yield unstructure(adapter.own_json(model), depth)

    def _with_serializers(self, model: Any, depth: int, names: frozenset[str]) -> Any:
        adapter, plain = self._adapter, {}
        if depth >= _DEEPEST:
            raise RecursionError
        inner = depth if adapter.is_root else depth + 1
        for name, value in adapter.values_of(model).items():
            if name in names or name in adapter.encoded_fields:
                value = adapter.own_json(model, name)
            try:
                written = unstructure(value, inner)
            except TypeError as error:
                written = unstructure(adapter.own_json(model, name, otherwise=error), inner)
            plain[adapter.keys.get(name, name)] = written
        return plain["root"] if adapter.is_root else plain

    def _reads_back(self, model: Any, plain: Any) -> bool:
        """A validator of another field does not count, or time could change the spelling."""
        adapter, stored = self._adapter, loading.load(msgspec.json.encode(plain).decode())
        try:
            if adapter.has_own_writing:
                return bool(read.reader(adapter.kind, read.JUDGED)(stored) == model)
            back, errors = read.attempt(adapter, stored)
        except BadData:
            return False
        return back == model and errors.keys().isdisjoint({WHOLE, *adapter.own_forms})


def _write_text(value: object, depth: int) -> str:
    return str(value)


def _write_float(number: float, depth: int) -> float:
    if not math.isfinite(number):
        raise ValueError("NaN and infinity have no JSON form")
    return float(number)


def _write_decimal(number: Decimal, depth: int) -> str:
    if not number.is_finite():
        raise ValueError("NaN and infinity have no JSON form")
    return str(number)


def _write_items(items: Any, depth: int) -> list[Any]:
    if depth >= _DEEPEST:
        raise RecursionError
    return [unstructure(item, depth + 1) for item in items]


def _write_mapping(mapping: Any, depth: int) -> dict[Any, Any]:
    if depth >= _DEEPEST:
        raise RecursionError
    return {
        key if type(key) is str else _write_key(key): unstructure(value, depth + 1)
        for key, value in mapping.items()
    }


def _write_key(key: object) -> Any:
    if type(key) is bool:
        return str(key).lower()
    return key.isoformat() if isinstance(key, datetime) else unstructure(key)


_WRITERS: list[tuple[Any, Writer]] = [
    (enum.Enum, lambda member, depth: unstructure(member.value, depth)),
    (float, _write_float),
    (int, lambda number, _: int(number)),
    (Decimal, _write_decimal),
    (zones.Zoned, lambda text, _: zones.written(str(text), text.zone)),
    ((str, UUID, PurePath), _write_text),
    ((datetime, time), lambda moment, _: zones.written(moment.isoformat(), zones.name_of(moment))),
    (date, lambda day, _: day.isoformat()),
    (timedelta, lambda duration, _: msgspec.to_builtins(duration)),
    ((bytes, bytearray), lambda raw, _: base64.b64encode(raw).decode()),
    (msgspec.Struct, lambda struct, depth: unstructure(msgspec.structs.asdict(struct), depth)),
    (collections.abc.Mapping, _write_mapping),
    # Sorted, because a set's order differs between processes and a payload must not.
    (
        collections.abc.Set,
        lambda items, depth: sorted(_write_items(items, depth), key=msgspec.json.encode),
    ),
    (collections.abc.Sequence, _write_items),
]
