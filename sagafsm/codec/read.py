"""Plain JSON values as typed values.

It uses cattrs, set up never to guess: by default that reads None as "None" and 3.7 as 3.
"""

import collections.abc
import dataclasses
import difflib
import enum
import inspect
import math
import types
import typing
from collections.abc import Callable
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from pathlib import PurePath
from typing import Any
from uuid import UUID

import attrs
import cattrs
import msgspec
from cattrs.cols import is_mapping, list_structure_factory
from cattrs.errors import AttributeValidationNote, ClassValidationError, ForbiddenExtraKeysError
from cattrs.gen import make_dict_structure_fn

Hook = Callable[[Any, Any], Any]

TEXT_TYPES = (str, Decimal, bytes, UUID, datetime, date, time, timedelta, PurePath)
"""Types that travel as JSON strings, so that a union of two of them is ambiguous."""

_JSON_NAMES = {
    type(None): "null",
    bool: "true or false",
    int: "a whole number",
    str: "a string",
    list: "a list",
    dict: "an object",
}


class Number(float):
    """A JSON number that remembers its digits, for `Decimal` fields."""

    def __init__(self, digits: str) -> None:
        self.digits = digits


def has_fields(kind: Any) -> bool:
    """Whether it is an attrs class or a dataclass."""
    cls = typing.get_origin(kind) or kind
    return isinstance(cls, type) and (attrs.has(cls) or dataclasses.is_dataclass(cls))


def is_model(kind: Any) -> bool:
    """Whether it is a pydantic model. This does not import pydantic, which is optional."""
    return isinstance(kind, type) and hasattr(kind, "__pydantic_fields_set__")


def model_fields(model: Any) -> dict[str, Any]:
    """A model's fields, with the types that are defined further down its module resolved."""
    if not model.__pydantic_complete__:
        model.model_rebuild()
    return model.model_fields  # type: ignore[no-any-return]


def is_alias(kind: Any) -> bool:
    """Whether it was made by a `type` statement, or by its backport."""
    return type(typing.get_origin(kind) or kind).__name__ == "TypeAliasType"


def alias_value(kind: Any) -> Any:
    if kind.__name__ == "JsonValue" and kind.__module__.startswith("pydantic"):
        return Any
    value = kind.__value__
    given = dict(zip(kind.__type_params__, typing.get_args(kind), strict=False))
    if isinstance(value, typing.TypeVar):
        return given.get(value, Any)
    wanted = getattr(value, "__parameters__", ())
    return value[tuple(given.get(each, Any) for each in wanted)] if wanted else value


def is_typed_dict(kind: Any) -> bool:
    """Whether it is a TypedDict. `typing.is_typeddict` misses the backport that pydantic needs."""
    return isinstance(kind, type) and issubclass(kind, dict) and hasattr(kind, "__total__")


def is_union(kind: Any) -> bool:
    return typing.get_origin(kind) in (typing.Union, types.UnionType)


def field_names(cls: type) -> list[str]:
    """The fields that the constructor takes. The others are derived, so they are not stored."""
    fields: Any = attrs.fields(cls) if attrs.has(cls) else dataclasses.fields(cls)
    return [field.name for field in fields if field.init]


def describe_error(error: BaseException, expected: Any) -> str:
    if isinstance(error, ForbiddenExtraKeysError):
        known = list(error.cl.model_fields) if is_model(error.cl) else _known_fields(error.cl)  # type: ignore[attr-defined]
        return "; ".join(_unknown_field(name, known) for name in sorted(error.extra_fields)[:10])
    if isinstance(error, KeyError):
        return "missing"
    return str(error.args[0]) if error.args else type(error).__name__


def _known_fields(kind: Any) -> list[str]:
    cls = typing.get_origin(kind) or kind
    return field_names(cls) if has_fields(cls) else list(cls.__annotations__)


def _unknown_field(name: str, known: list[str]) -> str:
    close = difflib.get_close_matches(name[:100], known, n=1)
    hint = f"did you mean '{close[0]}'?" if close else f"the fields are {', '.join(known)}"
    return f"unknown field {name[:100]!r} ({hint})"


def _misfit(wanted: str, value: object) -> ValueError:
    return ValueError(f"expected {wanted}, got {_JSON_NAMES.get(type(value), 'a fraction')}")


def _exactly(cls: type) -> Hook:
    def read(value: object, kind: Any) -> object:
        if type(value) is cls is kind:
            return value
        # cattrs gives the hooks for `str` and `int` their enum subclasses too.
        if isinstance(kind, enum.EnumType):
            return kind(value)
        if type(value) is not cls:
            raise _misfit(_JSON_NAMES[cls], value)
        return value

    return read


def _shaped(shape: type, hook: Hook) -> Hook:
    def read(value: object, kind: Any) -> object:
        if type(value) is not shape:
            raise _misfit(_JSON_NAMES[shape], value)
        return hook(value, kind)

    return read


def _read_float(value: object, _: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float):
        raise _misfit("a number", value)
    return finite(value)


def _read_decimal(value: object, _: Any) -> Decimal:
    try:
        number = Decimal(value.digits if isinstance(value, Number) else str(value))
        if number.is_finite():
            return number
    except ArithmeticError:
        pass
    raise ValueError('expected a decimal number, such as "9.90"')


def _read_moment(text: str, cls: Any) -> object:
    try:
        return cls.fromisoformat(text)
    except ValueError:
        example = {date: "2030-12-31", time: "23:59:00"}.get(cls, "2030-12-31T23:59:00Z")
        raise ValueError(f'expected a {cls.__name__} in ISO 8601, such as "{example}"') from None


def finite(value: float) -> float:
    if not math.isfinite(value):
        raise ValueError(f"{value} has no JSON form")
    return float(value)


def _union_reader(kind: Any, converter: cattrs.Converter) -> Hook:
    members = [member for member in typing.get_args(kind) if member is not type(None)]
    optional = len(members) < len(typing.get_args(kind))

    def read(value: object, _: Any) -> object:
        if value is None and optional:
            return None
        if len(members) == 1:
            return converter.structure(value, members[0])
        if type(value) in members and not isinstance(value, dict | list):
            return value
        # An exact fit comes first, or a record would be read as a narrower or a wider one.
        keys = value.keys() if isinstance(value, dict) else None
        ranked = sorted(members, key=lambda member: keys is not None and _keys(member) != keys)
        for attempt in (STRICT, converter):
            for member in ranked:
                try:
                    return attempt.structure(value, member)
                except Exception:
                    continue
        raise _misfit(str(kind), value)

    return read


def _keys(kind: Any) -> set[str]:
    """The keys of a record as JSON."""
    if is_model(kind):
        return {field.alias or name for name, field in model_fields(kind).items()}
    return set(_known_fields(kind)) if has_fields(kind) else set()


def accepted_keys(kind: Any) -> dict[str, set[str]]:
    """For each field of a record, the JSON keys that it is read from."""
    if is_model(kind):
        return {name: _spellings(name, field) for name, field in model_fields(kind).items()}
    return {name: {name} for name in _known_fields(kind)}


def _spellings(name: str, field: Any) -> set[str]:
    alias = field.validation_alias
    spellings = [name, field.alias, *getattr(alias, "choices", [alias])]
    return {each for each in spellings if isinstance(each, str)}


def _mapping_reader(kind: Any, converter: cattrs.Converter) -> Hook:
    read_mapping = converter.gen_structure_mapping(kind)
    key_kind = (typing.get_args(kind) or (Any,))[0]
    while hasattr(key_kind, "__supertype__"):
        key_kind = key_kind.__supertype__
    samples = [member.value for member in key_kind] if isinstance(key_kind, enum.EnumType) else []  # type: ignore[var-annotated]
    if key_kind in (int, float) or any(isinstance(sample, int) for sample in samples):
        return lambda value, _: read_mapping(
            {msgspec.json.decode(key): item for key, item in value.items()}, kind
        )
    return read_mapping


def _model_reader(model: Any, converter: cattrs.Converter) -> Hook:
    """Read a model's fields here, and let pydantic validate them.

    Its own JSON mode would mangle bytes and secrets.
    """

    def read(value: Any, _: Any) -> object:
        if model.__pydantic_root_model__:
            return model(converter.structure(value, model.model_fields["root"].annotation))
        rest, fields = dict(_exactly(dict)(value, dict)), {}
        try:
            for name, field in model_fields(model).items():
                for key in rest.keys() & _spellings(name, field):
                    if key != (field.alias or name) and key in _keys(model):
                        continue  # It is how another field is written.
                    fields[name] = converter.structure(rest.pop(key), field.annotation)
        except Exception as error:
            raise _in_fields(model, [(name, error)]) from None
        if model.model_config.get("extra") == "allow":
            fields |= rest
        elif rest and converter.forbid_extra_keys:
            raise ForbiddenExtraKeysError("", model, set(rest))
        try:
            return model.model_validate(fields, by_name=True, by_alias=False)
        except ValueError as error:
            found = error.errors()  # type: ignore[attr-defined]
            located = [(".".join(map(str, each["loc"])), ValueError(each["msg"])) for each in found]
            raise _in_fields(model, located) from None

    return read


def _in_fields(model: type, errors: collections.abc.Sequence[tuple[str, Exception]]) -> Exception:
    for name, error in errors:
        error.add_note(AttributeValidationNote(name, name, None))
    return ClassValidationError(model.__name__, [error for _, error in errors], model)


def is_pydantic_scalar(kind: Any) -> bool:
    return hasattr(kind, "__get_pydantic_core_schema__") and not is_model(kind)


def _pydantic_scalar_reader(kind: Any) -> Hook:
    from pydantic import TypeAdapter

    validate = TypeAdapter(kind).validate_python
    if kind.__name__ == "SecretBytes":
        return lambda value, _: validate(STRICT.structure(value, bytes))
    return lambda value, _: validate(value)


def is_array(kind: Any) -> bool:
    cls = typing.get_origin(kind) or kind
    return (
        isinstance(cls, type)
        and issubclass(cls, collections.abc.Sequence | collections.abc.Set)
        and not issubclass(cls, str | bytes | bytearray)
    )


def _array_reader(kind: Any, converter: cattrs.Converter) -> Hook:
    cls, items = typing.get_origin(kind) or kind, typing.get_args(kind) or (Any, ...)
    if hasattr(cls, "_fields"):
        hints = typing.get_type_hints(cls)
        row: Any = types.GenericAlias(tuple, tuple(hints.get(name, Any) for name in cls._fields))
        return lambda values, _: cls(*converter.structure(values, row))
    if cls is tuple and items[-1] is not ...:

        def read_fixed(values: list[Any], _: Any) -> tuple[Any, ...]:
            if len(values) != len(items):
                raise ValueError(f"expected {len(items)} items, got {len(values)}")
            return tuple(map(converter.structure, values, items))

        return read_fixed
    as_list: Any = types.GenericAlias(list, items[0])
    read_list = list_structure_factory(as_list, converter)
    if inspect.isabstract(cls):
        cls = set if issubclass(cls, collections.abc.Set) else list
    return lambda values, _: cls(read_list(values, as_list))


_SCALARS: dict[type, Hook] = {
    **{cls: _exactly(cls) for cls in (str, int, bool, type(None))},
    **dict.fromkeys((bytes, UUID, timedelta), msgspec.convert),
    **dict.fromkeys((datetime, date, time), _shaped(str, _read_moment)),
    float: _read_float,
    Decimal: _read_decimal,
}


def _reader(*, strict: bool) -> cattrs.Converter:
    converter = cattrs.Converter(forbid_extra_keys=strict)
    register = converter.register_structure_hook_factory
    register(is_array, lambda kind: _shaped(list, _array_reader(kind, converter)))
    register(is_mapping, lambda kind: _shaped(dict, _mapping_reader(kind, converter)))
    register(is_union, lambda kind: _union_reader(kind, converter))
    register(has_fields, lambda kind: _shaped(dict, _record_reader(kind, converter)))
    register(is_typed_dict, lambda kind: _shaped(dict, _typed_dict_reader(kind, converter)))
    register(is_alias, lambda kind: _alias_reader(kind, converter))
    register(is_pydantic_scalar, _pydantic_scalar_reader)
    register(is_model, lambda kind: _model_reader(kind, converter))
    for cls, hook in _SCALARS.items():
        converter.register_structure_hook(cls, hook)
    return converter


def _record_reader(kind: Any, converter: cattrs.Converter) -> Hook:
    if attrs.has(cls := typing.get_origin(kind) or kind):
        attrs.resolve_types(cls)
    return make_dict_structure_fn(kind, converter)


def _typed_dict_reader(kind: Any, converter: cattrs.Converter) -> Hook:
    """Read a TypedDict, whose values cattrs leaves unread when the annotations are strings."""
    hints = typing.get_type_hints(kind)
    marks = typing.get_type_hints(kind, include_extras=True).items()
    required = kind.__required_keys__ - {
        name for name, hint in marks if typing.get_origin(hint) is typing.NotRequired
    }

    def read(value: dict[str, Any], _: Any) -> object:
        if converter.forbid_extra_keys and (extra := value.keys() - hints.keys()):
            raise ForbiddenExtraKeysError("", kind, extra)
        fields = {}
        for name in (name for name in hints if name in value or name in required):
            try:
                fields[name] = converter.structure(value[name], hints[name])
            except Exception as error:
                raise _in_fields(kind, [(name, error)]) from None
        return fields

    return read


def _alias_reader(kind: Any, converter: cattrs.Converter) -> Hook:
    return lambda value, _: converter.structure(value, alias_value(kind))


STRICT = _reader(strict=True)
LENIENT = _reader(strict=False)
