"""Which parts of a data type are sensitive, and masking those parts in its JSON."""

import functools
import re
import typing
from collections.abc import Collection, Iterator
from typing import Any

import attrs
import msgspec

from sagafsm.codec import kinds
from sagafsm.codec.records import adapter_of
from sagafsm.codec.shapes import DataShape

Path = tuple[str, ...]
"""The JSON keys that lead to a value. The empty path is the whole of it."""
EVERY = "*"
"""In a path: each item of an array, or each value of an object."""
MASK = "**********"

_SECRET_TYPE_NAMES = ("SecretStr", "SecretBytes", "Secret")


class Sensitive:
    """Marks a value that must be neither stored in the clear nor shown: `Annotated[T, Sensitive]`.

    Handlers and `Instance.data` get the value as it is.
    """


@attrs.frozen
class SensitiveShape(DataShape):
    """A data type as a definition's JSON keeps it, if it has sensitive parts."""

    sensitive: tuple[Path, ...] = ()


@functools.lru_cache(maxsize=256)
def _paths_of_type(kind: Any) -> tuple[Path, ...]:
    return tuple(sorted(set(_paths(kind, ()))))


def paths_of(kind: Any) -> tuple[Path, ...]:
    """Where the sensitive values are in the JSON of a type, or of its stored shape."""
    if isinstance(kind, DataShape):
        return kind.sensitive if isinstance(kind, SensitiveShape) else ()
    return _paths_of_type(kind)


def paths_by_type_name(shape: DataShape) -> list[Path]:
    """The fields that hold one of pydantic's secret types, in a shape that release 0.1.0 stored."""

    def holds_a_secret(type: str, seen: Collection[str]) -> bool:
        return any(
            name in _SECRET_TYPE_NAMES
            or any(
                holds_a_secret(field.type, (*seen, name))
                for field in shape.parts.get(name, {}).values()
            )
            for name in re.findall(r"\w+", type)
            if name not in seen
        )

    return [(name,) for name, field in shape.fields.items() if holds_a_secret(field.type, ())]


def _paths(kind: Any, outer: tuple[Any, ...]) -> Iterator[Path]:
    """`outer` has the types that this one is inside of."""
    if _is_marked(kind):
        yield ()
    elif kind in outer:
        # A type that contains itself has no last path, so its inner copy is masked whole.
        if _has_a_mark(kind):
            yield ()
    else:
        for steps, inner in _parts(kind):
            for path in _paths(inner, (*outer, kind)):
                yield () if steps is None else (*steps, *path)


def _has_a_mark(kind: Any) -> bool:
    found = [kind]
    for each in found:
        if _is_marked(each):
            return True
        found += [inner for _, inner in _parts(each) if inner not in found]
    return False


def _is_marked(kind: Any) -> bool:
    if typing.get_origin(kind) is typing.Annotated:
        return any(each is Sensitive or isinstance(each, Sensitive) for each in kind.__metadata__)
    cls = kinds.class_of(kind)
    return isinstance(cls, type) and hasattr(cls, "get_secret_value")


def _parts(kind: Any) -> list[tuple[Path | None, Any]]:
    """The types directly inside a type, each with the steps that lead to it in JSON.

    A mapping's keys have None, because they can be hidden only with the whole mapping.
    """
    if (inner := kinds.inside_wrapper(kind)) is not kind:
        return [((), inner)]
    arguments = kinds.arguments(kind)
    if kinds.is_union(kind):
        return [((), each) for each in arguments]
    try:
        if kinds.is_record(kind):
            return _fields(kind)
        if kinds.is_typed_dict(kind) or kinds.is_subclass(kinds.class_of(kind), msgspec.Struct):
            hints = kinds.hints_of(kind, with_metadata=True)
            return [((name,), each) for name, each in hints.items()]
        if kinds.is_named_tuple(kind):
            arguments = list(kinds.hints_of(kind, with_metadata=True).values())
    except NameError:  # `check` refuses a type whose annotations cannot be found.
        return []
    if kinds.is_mapping(kind) and arguments:
        return [(None, arguments[0]), *(((EVERY,), each) for each in arguments[1:])]
    return [((EVERY,), each) for each in arguments]


def _fields(kind: Any) -> list[tuple[Path | None, Any]]:
    adapter = adapter_of(kind)
    fields = adapter.fields
    if kinds.is_model(kind):
        hints = {name: info.rebuild_annotation() for name, info in kind.model_fields.items()}
    else:
        hints = kinds.hints_of(kind, with_metadata=True)
    return [
        (() if adapter.is_root else (key,), hints.get(name, field.kind))
        for name, field in fields.items()
        for key in (field.key, *field.other_keys)
    ]


def masked(text: str, paths: Collection[Path]) -> str:
    """JSON text with the value at each path replaced by `MASK`. All others keep every digit."""
    if not paths:
        return text
    return msgspec.json.encode(_masked(msgspec.Raw(text), paths)).decode()


def _masked(raw: msgspec.Raw, paths: Collection[Path]) -> object:
    if not paths:
        return raw
    if () in paths:
        return MASK

    def within(key: str) -> list[Path]:
        return [path[1:] for path in paths if path[0] in (key, EVERY)]

    match bytes(raw).lstrip()[:1]:
        case b"{":
            fields = msgspec.json.decode(raw, type=dict[str, msgspec.Raw])
            return {key: _masked(value, within(key)) for key, value in fields.items()}
        case b"[":
            items, inner = msgspec.json.decode(raw, type=list[msgspec.Raw]), within(EVERY)
            return [_masked(item, inner) for item in items]
    return raw
