"""What a data type looks like: its fields, and whether its values survive JSON."""

import enum
import itertools
import typing
from collections.abc import Iterator
from typing import Any

from sagafsm.codec import kinds, scalars
from sagafsm.codec.kinds import describe_type as describe_type
from sagafsm.codec.kinds import members as members
from sagafsm.codec.records import adapter_of
from sagafsm.codec.shapes import DataShape as DataShape
from sagafsm.codec.shapes import FieldShape as FieldShape
from sagafsm.codec.shapes import known_fields as known_fields
from sagafsm.codec.shapes import narrowings as narrowings
from sagafsm.codec.shapes import shape_of as shape_of


def known_field_types(kind: Any) -> dict[str, Any]:
    """A record's field types. Empty for another type, or if an annotation cannot be found."""
    return {name: field.kind for name, field in known_fields(kind).items()}


def required_fields(kind: Any) -> set[str]:
    return {name for name, field in known_fields(kind).items() if field.is_required}


def item_type(kind: Any) -> Any:
    """The type of the items of a list-like `kind`, or None if it is not one."""
    for member in members(kind):
        if member is Any or kinds.is_array(member):
            return (typing.get_args(member) or (Any,))[0]
    return None


@kinds.cached
def classes_in(kind: Any) -> list[Any]:
    """The record classes that a value of `kind` is made of, at any depth."""
    found = members(kind)
    for each in found:
        inner = [*kinds.arguments(each), *known_field_types(each).values()]
        found += [member for one in inner for member in members(one) if member not in found]
    return [kinds.class_of(each) for each in found if kinds.is_record(each)]


def field_problem(owner: Any, name: str, seen: tuple[Any, ...] = ()) -> str | None:
    """Why a value of a record's field would not come back from JSON as it went in."""
    adapter = adapter_of(owner)
    if name in adapter.own_forms:
        # Only a value shows whether the field's own code carries it, so `start` finds that out.
        return None
    return round_trip_problem(adapter.fields[name].kind, seen, in_model=adapter.is_model)


def round_trip_problem(
    kind: Any, seen: tuple[Any, ...] = (), *, in_model: bool = False
) -> str | None:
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
        try:
            if option not in seen:
                problems = _problems_inside(option, (*seen, option), in_model)
                if problem := next(filter(None, problems), None):
                    return problem
        except NameError as error:
            return f"an annotation of {describe_type(option)} cannot be found ({error})"
    return None


def _problems_inside(kind: Any, seen: tuple[Any, ...], in_model: bool) -> Iterator[str | None]:
    """For a kind that is no union."""
    inner = kinds.arguments(kind)
    if kinds.is_record(kind):
        yield from (field_problem(kind, name, seen) for name in adapter_of(kind).fields)
        return
    if kinds.is_pydantic_scalar(kind) or (kind is not object and scalars.reader(kind)):
        return
    if kinds.is_typed_dict(kind) or kinds.is_named_tuple(kind):
        inner = list(kinds.hints_of(kind).values())
    elif kinds.is_mapping(kind):
        yield _key_problem(inner[0]) if inner else None
    elif not kinds.is_array(kind):
        if not (in_model and scalars.has_pydantic_json(kind)):
            yield f"{describe_type(kind)} has no JSON form"
        return
    yield from (round_trip_problem(each, seen, in_model=in_model) for each in inner)


def _key_problem(kind: Any) -> str | None:
    """JSON writes every key as a string."""
    options = members(kind)
    if any(kinds.is_record(each) or kinds.is_array(each) for each in options):
        return f"{describe_type(kind)} cannot be the key of a JSON object"
    if str in options and any(kinds.is_subclass(each, int | float) for each in options):
        return f"a key of {describe_type(kind)} is ambiguous, as every key is a JSON string"
    return None


def _look_alike(one: Any, other: Any) -> bool:
    if isinstance(one, enum.EnumType) and isinstance(other, enum.EnumType):
        return any(a.value == b.value for a in one for b in other)  # type: ignore[var-annotated]
    if not all(isinstance(each, type) and kinds.is_record(each) for each in (one, other)):
        return False
    try:
        first, second = (adapter_of(each).fields.items() for each in (one, other))
    except NameError:
        return False
    return one is not other and {n: f.kind for n, f in first} == {n: f.kind for n, f in second}


def _travels_as_text(kind: Any) -> bool:
    if isinstance(kind, enum.EnumType):
        return any(isinstance(member.value, str) for member in kind)  # type: ignore[var-annotated]
    return isinstance(kind, type) and issubclass(kind, kinds.TEXT_TYPES)


def is_scalar_or_list(kind: Any) -> bool:
    """Whether a JSON object surely cannot be read as this type."""
    return kind in (bool, int, float) or _travels_as_text(kind) or kinds.is_array(kind)
