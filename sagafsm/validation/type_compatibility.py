"""Whether a value of one type could be read as another, after a trip through JSON."""

import enum
import types
import typing
from datetime import timedelta
from decimal import Decimal
from typing import Any

from sagafsm import codec
from sagafsm.codec import kinds, schema
from sagafsm.codec.records import adapter_of

_DEEPEST = 4
"""How far inside two types they are compared. It ends the comparison of recursive ones."""


def may_fit(given: Any, wanted: Any, depth: int = 0) -> bool:
    """Whether a `given` may be read as a `wanted`. A type that is unknown here fits anything."""
    return depth > _DEEPEST or any(
        _member_may_fit(one, other, depth + 1)
        for one in schema.members(given)
        for other in schema.members(wanted)
    )


def _member_may_fit(given: Any, wanted: Any, depth: int) -> bool:
    """`may_fit` for two types of which neither is a union."""
    written, accepted = _json_forms(given), _json_forms(wanted)
    if given == wanted or not written or not accepted:
        return True
    if wanted in (Decimal, timedelta):
        accepted.add("number")
    if written.isdisjoint(accepted):
        return False
    if codec.is_record(given) and codec.is_record(wanted):
        return _record_may_fit(given, wanted, depth)
    if accepted == {"array"} and _has_one_item_type(given) and _has_one_item_type(wanted):
        return may_fit(schema.item_type(given), schema.item_type(wanted), depth)
    return True


def _has_one_item_type(kind: Any) -> bool:
    return typing.get_origin(kind) is not tuple or typing.get_args(kind)[-1:] == (...,)


def _record_may_fit(given: Any, wanted: Any, depth: int) -> bool:
    """Whether `given` fills some field of `wanted` and all required ones, with types that fit."""
    offered, fields = schema.known_field_types(given), schema.known_field_types(wanted)
    # A subclass, or a model that allows extra fields, may bring what the annotation lacks.
    has_extras = getattr(given, "model_config", {}).get("extra") == "allow"
    if has_extras or (typing.get_origin(given) or given).__subclasses__():
        return True
    if not offered or not fields:
        return True
    offered_keys = _accepted_keys(given)
    required = fields.keys() & schema.required_fields(wanted)
    fills_a_field = False
    for name, keys in _accepted_keys(wanted).items():
        sources = [source for source in offered if keys & offered_keys[source]]
        if not sources:
            continue
        if not any(may_fit(offered[source], fields[name], depth) for source in sources):
            return False
        fills_a_field = True
        required.discard(name)
    return fills_a_field and not required


def sure_misfit(given: Any, wanted: Any, depth: int = 0) -> str | None:
    """Why no record of the class `given` can be read as a `wanted`. None if one might."""
    offered, fields = schema.known_fields(given), schema.known_fields(wanted)
    if depth > _DEEPEST or not offered or not fields or given == wanted:
        return None
    sender, receiver = adapter_of(given), adapter_of(wanted)
    if any(each.is_root or each.has_own_writing for each in (sender, receiver)):
        return None
    by_key = {field.key: field for field in offered.values()}
    for name, field in fields.items():
        if (key := field.key_in(by_key)) is None:
            if field.is_required and not sender.allows_extras:
                return f"it lacks '{name}'"
            continue
        source = by_key[key]
        has_own_form = source.name in sender.own_forms or name in receiver.own_forms
        if not has_own_form and _never_fits(source.kind, field.kind, depth):
            kind, needed = schema.describe_type(source.kind), schema.describe_type(field.kind)
            return f"its '{name}' is {kind}, which does not fit {needed}"
    return None


def _never_fits(given: Any, wanted: Any, depth: int) -> bool:
    """The items of a list are not compared, because an empty list fits any other."""
    return all(
        sure_misfit(one, other, depth + 1)
        if codec.is_record(one) and codec.is_record(other)
        else not _member_may_fit(one, other, _DEEPEST + 1)
        for one in schema.members(given)
        for other in schema.members(wanted)
    )


def unmatched_fields(given: Any, wanted: Any, depth: int = 0) -> tuple[list[str], list[str]]:
    """The fields that only `given` has, and those that only `wanted` has, also in nested classes.

    A field in each list is what a renamed field looks like.
    """
    sides = [_only_record(each) for each in (given, wanted)]
    offered, fields = map(schema.known_fields, sides)
    if depth > _DEEPEST or not offered or not fields or sides[0] == sides[1]:
        return [], []
    if any(adapter_of(each).is_root or adapter_of(each).allows_extras for each in sides):
        return [], []
    unread, unfilled = {field.key: field for field in offered.values()}, []
    inner_unread: list[str] = []
    for name, field in fields.items():
        if (key := field.key_in(unread)) is None:
            unfilled.append(name)
            continue
        theirs, ours = unmatched_fields(unread.pop(key).kind, field.kind, depth + 1)
        inner_unread += [f"{name}.{each}" for each in theirs]
        unfilled += [f"{name}.{each}" for each in ours]
    return [*(field.name for field in unread.values()), *inner_unread], unfilled


def _only_record(kind: Any) -> Any:
    """The one record type in a kind such as `Line` or `list[Line] | None`, if there is one."""
    found = schema.members(kind)
    for each in found:
        inner = [] if codec.is_record(each) else kinds.arguments(each)
        found += [member for one in inner for member in schema.members(one) if member not in found]
    records = [each for each in found if codec.is_record(each)]
    return records[0] if len(records) == 1 else None


def _accepted_keys(kind: Any) -> dict[str, set[str]]:
    """For each field of a record, the JSON keys that it is read from."""
    return {name: {f.key, *f.other_keys} for name, f in schema.known_fields(kind).items()}


def _json_forms(kind: Any) -> set[str]:
    """What the type's values are in JSON. Empty if that is not known."""
    if isinstance(kind, enum.EnumType) or typing.get_origin(kind) is typing.Literal:
        values: list[Any] = list(typing.get_args(kind) or kind)
        forms = [_json_forms(type(getattr(value, "value", value))) for value in values]
        known: set[str] = set().union(*forms) if all(forms) else set()
        # An enum finds its member by equality, and True equals 1.
        return known | {"boolean"} if "number" in known else known
    if kind in (None, types.NoneType):
        return {"null"}
    if kind in (bool, int, float):
        return {"boolean" if kind is bool else "number"}
    if kind in kinds.TEXT_TYPES:
        return {"string"}
    if kinds.is_array(kind):
        return {"array"}
    if getattr(kind, "__pydantic_root_model__", False):
        return set()
    return {"object"} if codec.is_record(kind) or kinds.is_mapping(kind) else set()
