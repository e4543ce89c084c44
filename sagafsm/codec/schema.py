"""What a data type looks like: its fields, and whether its values survive JSON."""

import dataclasses
import enum
import itertools
import types
import typing
from typing import Any

import attrs
from cattrs.cols import is_mapping

from sagafsm import codec
from sagafsm.codec import read
from sagafsm.codec.kinds import describe_type as describe_type
from sagafsm.codec.shapes import DataShape as DataShape
from sagafsm.codec.shapes import FieldShape as FieldShape
from sagafsm.codec.shapes import narrowings as narrowings
from sagafsm.codec.shapes import shape_of as shape_of


def known_field_types(kind: Any) -> dict[str, Any]:
    """A record's field types. Empty for another type, or if an annotation cannot be found."""
    try:
        return codec.field_types(kind) if codec.is_record(kind) else {}
    except NameError:
        return {}


def required_fields(kind: Any) -> set[str]:
    cls = typing.get_origin(kind) or kind
    if read.is_model(cls):
        return {name for name, field in cls.model_fields.items() if field.is_required()}
    if attrs.has(cls):
        return {field.name for field in attrs.fields(cls) if field.default is attrs.NOTHING}
    return {
        field.name
        for field in dataclasses.fields(cls)
        if field.default is field.default_factory is dataclasses.MISSING
    }


def members(kind: Any) -> list[Any]:
    """The types that a value of `kind` can be, without wrappers such as `NewType`."""
    if read.is_union(kind):
        return [member for each in typing.get_args(kind) for member in members(each)]
    if typing.get_origin(kind) in (typing.Annotated, typing.Final):
        return members(typing.get_args(kind)[0])
    if hasattr(kind, "__supertype__"):
        return members(kind.__supertype__)
    return members(read.alias_value(kind)) if read.is_alias(kind) else [kind]


def item_type(kind: Any) -> Any:
    """The type of the items of a list-like `kind`, or None if it is not one."""
    for member in members(kind):
        if member is Any or read.is_array(member):
            return (typing.get_args(member) or (Any,))[0]
    return None


def round_trip_problem(kind: Any, seen: tuple[Any, ...] = ()) -> str | None:
    """Why a value of this type would not come back from JSON as it went in."""
    options = members(kind)
    texts = [each for each in options if _travels_as_text(each)]
    if len(texts) > 1 and not all(isinstance(each, enum.EnumType) for each in texts):
        return f"{describe_type(kind)} is ambiguous, as more than one of them is a JSON string"
    for one, other in itertools.combinations(options, 2):
        if _look_alike(one, other):
            both = f"{describe_type(one)} and {describe_type(other)}"
            return f"{both} look the same as JSON, so one would come back as the other"
    for option in options:
        cls, inner = typing.get_origin(option) or option, list(typing.get_args(option))
        if (
            cls in (Any, typing.Literal, ..., None, types.NoneType, bool, int, float)
            or option in texts
        ):
            continue
        if isinstance(cls, enum.EnumType | typing.TypeVar) or option in seen:
            continue
        if codec.is_record(option) or read.is_typed_dict(cls):
            try:
                hints = codec.field_types if codec.is_record(option) else typing.get_type_hints
                inner += hints(option).values()
            except NameError as error:
                return f"an annotation of {describe_type(option)} cannot be found ({error})"
        elif read.is_pydantic_scalar(cls):
            continue
        elif not (read.is_array(option) or is_mapping(option)):
            return f"{describe_type(option)} has no JSON form"
        for each in inner:
            if problem := round_trip_problem(each, (*seen, option)):
                return problem
    return None


def _look_alike(one: Any, other: Any) -> bool:
    if isinstance(one, enum.EnumType) and isinstance(other, enum.EnumType):
        return any(a.value == b.value for a in one for b in other)  # type: ignore[var-annotated]
    if not all(isinstance(each, type) and codec.is_record(each) for each in (one, other)):
        return False
    try:
        return one is not other and codec.field_types(one) == codec.field_types(other)
    except NameError:
        return False


def _travels_as_text(kind: Any) -> bool:
    if isinstance(kind, enum.EnumType):
        return any(isinstance(member.value, str) for member in kind)  # type: ignore[var-annotated]
    return isinstance(kind, type) and issubclass(kind, read.TEXT_TYPES)


def is_scalar_or_list(kind: Any) -> bool:
    """Whether a JSON object surely cannot be read as this type."""
    return kind in (bool, int, float) or _travels_as_text(kind) or read.is_array(kind)
