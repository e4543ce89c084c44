"""Whether a value of one type could be read as another, after a trip through JSON."""

import enum
import types
import typing
from datetime import timedelta
from decimal import Decimal
from typing import Any

from cattrs.cols import is_mapping

from sagafsm import codec
from sagafsm.codec import read, schema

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
    offered_keys = read.accepted_keys(given)
    required = fields.keys() & schema.required_fields(wanted)
    fills_a_field = False
    for name, keys in read.accepted_keys(wanted).items():
        sources = [source for source in offered if keys & offered_keys[source]]
        if not sources:
            continue
        if not any(may_fit(offered[source], fields[name], depth) for source in sources):
            return False
        fills_a_field = True
        required.discard(name)
    return fills_a_field and not required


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
    if kind in read.TEXT_TYPES:
        return {"string"}
    if read.is_array(kind):
        return {"array"}
    if getattr(kind, "__pydantic_root_model__", False):
        return set()
    return {"object"} if codec.is_record(kind) or is_mapping(kind) else set()
