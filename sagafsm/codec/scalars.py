"""Reads single values. Nothing is guessed: None is not "None", and 3.7 is not 3."""

import enum
import functools
import math
import typing
from collections.abc import Callable
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from pathlib import PurePath
from typing import Any
from uuid import UUID

import msgspec

from sagafsm.codec import kinds, zones
from sagafsm.codec.misfit import Misfit, expected, message_of

Reader = Callable[[Any], Any]
"""Builds a typed value from plain JSON values. Raises `Misfit`."""

_SUBCLASSED = (str, int, float, Decimal, bytes)
"""The types of which users derive their own, such as `class Sku(str)`."""
_LARGEST_EXACT_FLOAT = 2**53
_LARGEST_FLOAT = math.nextafter(math.inf, 0)


class Number(float):
    """A JSON number that remembers its digits, for `Decimal` and `int` fields."""

    def __init__(self, digits: str) -> None:
        self.digits = digits


def reader(kind: Any) -> Reader | None:
    """The reader of a kind that is one JSON value, or None if it is not such a kind."""
    if kind in (Any, object):
        return read_any
    if kinds.is_literal(kind):
        return _literal_reader(typing.get_args(kind))
    if isinstance(kind, enum.EnumType):
        return _guarded(_enum_reader(kind), f"expected a {kind.__name__}")
    if kinds.is_address(kind) or kinds.is_subclass(kind, PurePath):
        return _guarded(lambda value: kind(_read_str(value)), f"expected a valid {kind.__name__}")
    if not isinstance(kind, type) or kinds.is_pydantic_scalar(kind):
        return None
    base = next((each for each in kind.__mro__ if each in _READERS), None)
    if base is None or base is kind or base not in _SUBCLASSED:
        return _READERS[base] if base else None
    return _guarded(lambda value: kind(_READERS[base](value)))


def forgiving(kind: Any, read: Reader) -> Reader:
    """`read` for stored data: a subclass of `str` or the like is built without its own checks."""
    base: Any = next((each for each in _SUBCLASSED if kinds.is_subclass(kind, each)), kind)
    if base is kind or kind is bool or isinstance(kind, enum.EnumType):
        return read

    def read_anyway(value: Any) -> Any:
        try:
            return read(value)
        except Misfit:
            return base.__new__(kinds.class_of(kind), _READERS[base](value))

    return read_anyway


def pydantic_reader(kind: Any, *, judges: bool) -> Reader | None:
    """The reader of a type that pydantic knows. None if only a field's own validator does."""
    from pydantic import TypeAdapter

    try:
        adapter: Any = TypeAdapter(kind)
    except (TypeError, RuntimeError):
        return None
    if moment := moment_behind(kind):
        read = _READERS[moment]
        return _guarded(lambda value: adapter.validate_python(read(value))) if judges else read
    if kinds.describe_type(kind) == "SecretBytes":
        return lambda value: kind(_READERS[bytes](value))
    return _guarded(lambda value: adapter.validate_python(read_any(value)))


def has_pydantic_json(kind: Any) -> bool:
    """Whether pydantic has a JSON form for the type, as it has for `Fraction` and `re.Pattern`."""
    from pydantic import TypeAdapter

    try:
        form = TypeAdapter(kind).json_schema()
    except (TypeError, RuntimeError):
        return False
    return bool(form) and form.get("type") != "array"  # An iterator can be read only once.


def moment_behind(kind: Any) -> type | None:
    """`datetime` or `date`, for the types of pydantic that only put a condition on those."""
    if not str(getattr(kind, "__module__", "")).startswith("pydantic"):
        return None
    name = getattr(kind, "__name__", "")
    return datetime if name.endswith("Datetime") else date if name.endswith("Date") else None


def read_any(value: Any) -> Any:
    """Plain JSON values, without the marks that `Number` and `Zoned` carry."""
    cls = type(value)
    if cls is dict:
        return {key: read_any(item) for key, item in value.items()}
    if cls is list:
        return [read_any(item) for item in value]
    return _read_float(value) if cls is Number else str(value) if cls is zones.Zoned else value


def _guarded(read: Reader, message: str | None = None) -> Reader:
    """A reader that runs code which may raise anything."""

    def guarded(value: Any) -> Any:
        try:
            return read(value)
        except Misfit:
            raise
        except Exception as error:
            raise Misfit(("", message or message_of(error, value))) from None

    return guarded


def _enum_reader(kind: Any) -> Reader:
    """A member's value may be of a type that JSON lacks, as a tax rate's `Decimal` is."""
    typed = [each for each in kind if isinstance(each.value, Decimal | UUID | tuple | timedelta)]

    def read(value: Any) -> Any:
        plain = read_any(value)
        try:
            return kind(plain)
        except ValueError:
            [member] = (
                each
                for each in typed
                if msgspec.json.decode(msgspec.json.encode(each.value)) == plain
            )
            return member

    return read


def _literal_reader(options: tuple[Any, ...]) -> Reader:
    written = [getattr(each, "value", each) for each in options]
    # True equals 1, so the key says which of the two it is.
    found = {(type(key) is bool, key): each for key, each in zip(written, options, strict=True)}
    message = f"expected one of {', '.join(map(repr, written))}"
    return _guarded(lambda value: found[type(value) is bool, value], message)


def _exactly(cls: type) -> Reader:
    def read(value: Any) -> Any:
        if type(value) is not cls:
            raise expected(cls, value)
        return value

    return read


def _read_str(value: Any) -> str:
    if not isinstance(value, str):
        raise expected(str, value)
    return str(value)


def _read_int(value: Any) -> int:
    """Many languages write 2 as 2.0. Past 2**53 such a number may have been rounded."""
    if type(value) is int:
        return value
    is_whole = isinstance(value, float) and value.is_integer() and abs(value) < _LARGEST_EXACT_FLOAT
    if not is_whole or (isinstance(value, Number) and _read_decimal(value) != int(value)):
        raise expected(int, value)
    return int(value)


def _read_float(value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise expected("a number", value)
    if not abs(value) <= _LARGEST_FLOAT:
        raise Misfit(("", "the number is too large for a float"))
    return float(value)


def _read_decimal(value: Any) -> Decimal:
    try:
        number = Decimal(value.digits if isinstance(value, Number) else str(value))
        if number.is_finite():
            return number
    except ArithmeticError:
        pass
    raise Misfit(("", 'expected a decimal number, such as "9.90"'))


def _moment_reader(cls: Any, example: str) -> Reader:
    def read(value: Any) -> Any:
        text, zone = _read_str(value), getattr(value, "zone", None)
        if cls is datetime and text.endswith("]"):
            text, _, zone = text[:-1].partition("[")
        try:
            moment = cls.fromisoformat(text)
        except ValueError:
            message = f'expected a {cls.__name__} in ISO 8601, such as "{example}"'
            raise Misfit(("", message)) from None
        return zones.placed(moment, zone) if zone and cls is not date else moment

    return read


def read_model_duration(value: Any) -> Any:
    """A `timedelta` in a model. pydantic writes 365 days as "P1Y", which msgspec does not read."""
    if isinstance(value, str) and value.lstrip("-").startswith("P") and "Y" in value:
        return _read_with_years()(value)
    return _READERS[timedelta](value)


@functools.cache
def _read_with_years() -> Any:
    return pydantic_reader(timedelta, judges=True)


def _converter(cls: type, message: str) -> Reader:
    return _guarded(lambda value: msgspec.convert(read_any(value), cls), message)


_READERS: dict[type, Reader] = {
    type(None): _exactly(type(None)),
    bool: _exactly(bool),
    str: _read_str,
    int: _read_int,
    float: _read_float,
    Decimal: _read_decimal,
    datetime: _moment_reader(datetime, "2030-12-31T23:59:00Z"),
    date: _moment_reader(date, "2030-12-31"),
    time: _moment_reader(time, "23:59:00"),
    timedelta: _converter(timedelta, 'expected a duration in ISO 8601, such as "PT90S"'),
    bytes: _converter(bytes, "expected bytes in Base64"),
    UUID: _converter(UUID, "expected a UUID"),
}
