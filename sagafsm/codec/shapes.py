"""A data type as a definition's JSON keeps it, and how a later one takes less than an earlier."""

import ast
import enum
import typing
from collections.abc import Iterator
from contextlib import suppress
from decimal import Decimal
from typing import Any

import attrs
import msgspec

from sagafsm.codec import kinds, write
from sagafsm.codec.bounds import Bound
from sagafsm.codec.kinds import describe_type
from sagafsm.codec.records import Field, adapter_of


@attrs.frozen
class FieldShape:
    """A field's type as it is written, and whether the field lacks a default."""

    type: str
    required: bool


@attrs.frozen
class DataShape:
    """A data type as a definition's JSON form keeps it."""

    name: str
    fields: dict[str, FieldShape] = attrs.field(hash=False)
    parts: dict[str, dict[str, FieldShape]] = attrs.field(factory=dict, hash=False)
    """The fields of each class inside it, by the class's name."""
    details: dict[str, dict[str, Any]] | None = attrs.field(default=None, hash=False)
    """What a type's name does not say, by `field` or `Class.field`. None if it was not recorded.

    A field may have a `key` that differs from its name, the `members` of its enums and `Literal`s,
    and `bounds`. A bound's name starts with its place, if it is not about the whole field.
    `inside` has the type behind each alias, `NewType`, key of a `TypedDict` and item of a named
    tuple. `needs` lists the keys and items that must be there.
    """


def shape_of(kind: Any) -> DataShape:
    if isinstance(kind, DataShape):
        return kind
    owners = {"": known_fields(kind)}
    waiting = [field.kind for field in owners[""].values()]
    for outer in waiting:
        for each in _kinds_in(outer):
            if kinds.is_record(each) and describe_type(each) not in owners:
                fields = owners[describe_type(each)] = known_fields(each)
                waiting += [field.kind for field in fields.values()]
    shapes = {
        owner: {
            name: FieldShape(describe_type(field.kind), field.is_required)
            for name, field in fields.items()
        }
        for owner, fields in owners.items()
    }
    details = {
        f"{owner}.{name}".lstrip("."): found
        for owner, fields in owners.items()
        for name, field in fields.items()
        if (found := _details_of(field))
    }
    return DataShape(describe_type(kind), shapes.pop(""), shapes, details)


def known_fields(kind: Any) -> dict[str, Field]:
    """A record's fields. Empty for another type, or if an annotation cannot be found."""
    try:
        return adapter_of(kind).fields if kinds.is_record(kind) else {}
    except NameError:
        return {}


def _kinds_in(kind: Any) -> list[Any]:
    """The kind and all that is inside it, short of the fields of records."""
    found = kinds.members(kind)
    for each in found:
        inner = kinds.arguments(each)
        if kinds.is_typed_dict(each) or kinds.is_named_tuple(each):
            try:
                inner += kinds.hints_of(each).values()
            except NameError:
                continue
        found += [member for one in inner for member in kinds.members(one) if member not in found]
    return found


def enums_in(cls: Any) -> list[enum.EnumType]:
    """The enums in a record's own fields."""
    inner = (each for field in known_fields(cls).values() for each in _kinds_in(field.kind))
    return [each for each in inner if isinstance(each, enum.EnumType)]


def _details_of(field: Field) -> dict[str, Any]:
    values: list[Any] = []
    for each in _kinds_in(field.kind):
        if kinds.is_literal(each):
            values += typing.get_args(each)
        elif isinstance(each, enum.EnumType):
            values += each.__members__.values()
    inside = list(_inside(field.kind))
    details = {
        "inside": {name: describe_type(kind) for name, kind, _ in inside},
        "needs": [name for name, _, is_required in inside if is_required],
        "key": field.key if field.key != field.name else None,
        "members": _plain_set(values),
        "bounds": dict(sorted((_label(each), _plain_limit(each)) for each in field.bounds)),
    }
    return {name: detail for name, detail in details.items() if detail}


def _inside(kind: Any) -> Iterator[tuple[str, Any, bool]]:
    """What hides behind the names in a kind: its own name, its kind, and whether it is required."""
    found, seen = [kind], set()
    for each in found:
        if (name := describe_type(each)) in seen:
            continue
        seen.add(name)
        plain = kinds.unwrapped(each)
        inner: list[tuple[str, Any, bool]] = []
        with suppress(NameError):  # `check` reports an annotation that is not found.
            if describe_type(plain) != name:
                inner = [(name, plain, False)]
            elif kinds.is_typed_dict(plain):
                required, hints = kinds.required_keys(plain), kinds.hints_of(plain)
                inner = [(f"{name}.{key}", hints[key], key in required) for key in sorted(hints)]
            elif kinds.is_named_tuple(plain):
                cls, hints = kinds.class_of(plain), kinds.hints_of(plain)
                inner = [
                    (f"{name}.{key}[{place}]", hints.get(key, Any), key not in cls._field_defaults)
                    for place, key in enumerate(cls._fields)
                ]
        yield from inner
        found += [*(one for _, one, _ in inner), *kinds.arguments(plain)]


def _label(bound: Bound) -> str:
    inside = "".join("[]" if index < 0 else f"[{index}]" for index in bound.place)
    return f"{inside}{describe_type(bound.cls) if bound.cls else ''} {bound.name}".strip()


def _plain_limit(bound: Bound) -> str:
    """A bound's limit as text, because JSON has no infinity and would round a `Decimal`."""
    if bound.name == "in":
        return f"[{','.join(_plain_set(bound.limit))}]"
    return str(bound.limit.total_seconds() if hasattr(bound.limit, "days") else bound.limit)


def _plain_set(values: Any) -> list[str]:
    """The JSON of each value that has any, once and in order."""
    texts = set()
    for value in values:
        try:
            texts.add(msgspec.json.encode(write.unstructure(value)).decode())
        except (TypeError, ValueError):
            continue
    return sorted(texts)


def narrowings(old: DataShape, new: DataShape) -> list[tuple[str, str]]:
    """How `new` fails data that `old` allows: a field's path, and the end of a sentence."""
    found = list(_field_changes(old, new, "", old.fields, new.fields))
    for name, fields in old.parts.items():
        found += _field_changes(old, new, f"{name}.", fields, new.parts.get(name, fields))
    return found


def _field_changes(
    old: DataShape,
    new: DataShape,
    owner: str,
    before: dict[str, FieldShape],
    after: dict[str, FieldShape],
) -> Iterator[tuple[str, str]]:
    """The changes to a record's fields after which its stored values may not be readable."""
    for name, field in after.items():
        path = f"{owner}{name}"
        if name not in before:
            if field.required:
                yield path, f"its new field '{path}' has no default"
        elif _takes_less(before[name].type, field.type):
            yield path, f"its field '{path}' was {before[name].type}, and is {field.type}"
        elif old.details is not None and new.details is not None and after is not before:
            details = old.details.get(path, {}), new.details.get(path, {})
            for change in _detail_changes(name, before[name].type, *details):
                yield path, f"its field '{path}' {change}"
    for path in (f"{owner}{name}" for name in before if name not in after):
        yield path, f"it no longer has the field '{path}'"


def _detail_changes(
    name: str, old_type: str, before: dict[str, Any], after: dict[str, Any]
) -> Iterator[str]:
    if (was := before.get("key", name)) != (key := after.get("key", name)):
        yield f"was stored as '{was}', and is stored as '{key}'"
    if lost := [each for each in before.get("members", ()) if each not in after.get("members", ())]:
        yield f"no longer takes {', '.join(lost)}"
    yield from _inner_changes(before, after)
    earlier = before.get("bounds", {})
    for label, limit in after.get("bounds", {}).items():
        place, _, bound = label.rpartition(" ")
        member = place.rpartition("]")[2]
        if member not in old_type:  # It is about a member that the union has gained.
            continue
        places = {place, place.removesuffix(member)}
        labels = ((*each.rpartition(" "), each) for each in earlier)
        if not any(
            where in places and _implies(old_bound, earlier[whole], bound, limit)
            for where, _, old_bound, whole in labels
        ):
            yield f"has the tighter bound {bound}={limit}"


def _inner_changes(before: dict[str, Any], after: dict[str, Any]) -> Iterator[str]:
    """The same rules as for fields, for what is inside aliases, typed dicts and named tuples."""
    old, new = before.get("inside", {}), after.get("inside", {})
    for name, type in old.items():
        if name in new and _takes_less(type, new[name]):
            yield f"had {name} as {type}, and has it as {new[name]}"
        elif name not in new and "." in name:
            yield f"no longer has {name}"
    owners = {name.rpartition(".")[0] for name in old}
    for name in after.get("needs", ()):
        if name not in before.get("needs", ()) and name.rpartition(".")[0] in owners:
            yield f"needs {name}"


def _implies(old_name: str, old_limit: str, name: str, limit: str) -> bool:
    """Whether every value within the old bound is within the new one."""
    if (old_name, old_limit) == (name, limit):
        return True
    if old_name == name == "in":
        allowed = msgspec.json.decode(limit)
        return all(each in allowed for each in msgspec.json.decode(old_limit))
    if old_name != name and {old_name, name} not in ({"gt", "ge"}, {"lt", "le"}):
        return False
    old: Any
    new: Any
    try:
        old, new = Decimal(old_limit), Decimal(limit)
    except ArithmeticError:  # Dates and times in ISO 8601 sort as text.
        old, new = old_limit, limit
    if name in ("pattern", "multiple_of"):
        return name == "multiple_of" and isinstance(new, Decimal) and bool(new) and old % new == 0
    if old == new:
        return name not in ("gt", "lt") or name == old_name
    return bool(old > new if name in ("gt", "ge", "min_length") else old < new)


def _takes_less(old: str, new: str) -> bool:
    return not (says_too_little(old) or choices_of(old) <= choices_of(new))


def says_too_little(type: str) -> bool:
    """Whether release 0.1.0 wrote a type variable, or the `repr` of metadata or an enum member."""
    has_a_repr = any(sign in type for sign in ("<", ">", "Annotated["))
    return "~" in type or (has_a_repr and choices_of(type) == {type})


def choices_of(type: str) -> set[str]:
    """What a type allows, however it is spelt: `Optional[int]` is `int | None`."""
    try:
        return _choices_in(ast.parse(type, mode="eval").body)
    except (SyntaxError, ValueError, RecursionError):
        return {type}


def _choices_in(node: ast.expr) -> set[str]:
    if isinstance(node, ast.BinOp):
        return _choices_in(node.left) | _choices_in(node.right)
    if not isinstance(node, ast.Subscript):
        name = ast.unparse(node).replace("NoneType", "None")
        return {name.lower() if name in ("List", "Dict", "Set", "FrozenSet", "Tuple") else name}
    outer = ast.unparse(node.value)
    inner = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
    if outer == "Annotated":
        return _choices_in(inner[0])
    if outer in ("Optional", "Union", "Literal"):
        choices = {choice for each in inner for choice in _choices_in(each)}
        return choices | {"None"} if outer == "Optional" else choices
    return {f"{outer.lower()}{[sorted(_choices_in(each)) for each in inner]}"}
