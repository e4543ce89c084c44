"""Questions about annotations. In this package a *kind* is an annotation, such as `list[int]`."""

import collections.abc
import dataclasses
import functools
import inspect
import re
import types
import typing
from collections.abc import Callable
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from pathlib import PurePath
from typing import Any, ParamSpec, TypeVar
from uuid import UUID

import attrs

TEXT_TYPES = (str, Decimal, bytes, UUID, datetime, date, time, timedelta, PurePath)
"""Types that travel as JSON strings, so that a union of two of them is ambiguous."""

_WRAPPERS = (typing.Annotated, typing.Final, typing.Required, typing.NotRequired)

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def cached(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Remember what a function gives for a kind, unless the kind's metadata cannot be hashed."""
    remembering: Any = functools.lru_cache(maxsize=4096)(function)

    def lookup(*given: Any) -> Any:
        try:
            return remembering(*given)
        except TypeError:
            return remembering.__wrapped__(*given)

    return typing.cast(Callable[Arguments, Result], functools.wraps(function)(lookup))


def class_of(kind: Any) -> Any:
    """The kind without its arguments: `list` for `list[int]`."""
    return typing.get_origin(kind) or kind


def is_subclass(kind: Any, bases: Any) -> bool:
    return isinstance(cls := class_of(kind), type) and issubclass(cls, bases)


def has_fields(kind: Any) -> bool:
    """Whether it is an attrs class or a dataclass."""
    cls = class_of(kind)
    return isinstance(cls, type) and (attrs.has(cls) or dataclasses.is_dataclass(cls))


def is_model(kind: Any) -> bool:
    """Whether it is a pydantic model. This does not import pydantic, which is optional."""
    return isinstance(kind, type) and hasattr(kind, "__pydantic_fields_set__")


@cached
def is_record(kind: Any) -> bool:
    """Whether it is an attrs class, a dataclass or a pydantic model."""
    return has_fields(kind) or is_model(kind)


def is_pydantic_scalar(kind: Any) -> bool:
    """Whether it is a class that tells pydantic how to read it, such as `SecretStr`."""
    return hasattr(class_of(kind), "__get_pydantic_core_schema__") and not is_model(kind)


def is_address(kind: Any) -> bool:
    """Whether it is an IP address, interface or network."""
    return isinstance(kind, type) and kind.__module__ == "ipaddress"


def is_typed_dict(kind: Any) -> bool:
    """Whether it is a TypedDict. `typing.is_typeddict` misses the backport that pydantic needs."""
    return is_subclass(kind, dict) and hasattr(class_of(kind), "__total__")


def is_named_tuple(kind: Any) -> bool:
    return is_subclass(kind, tuple) and hasattr(class_of(kind), "_fields")


def is_union(kind: Any) -> bool:
    return typing.get_origin(kind) in (typing.Union, types.UnionType)


def is_literal(kind: Any) -> bool:
    return typing.get_origin(kind) is typing.Literal


def is_array(kind: Any) -> bool:
    is_collection = is_subclass(kind, collections.abc.Sequence | collections.abc.Set)
    return is_collection and not is_subclass(kind, str | bytes | bytearray)


def is_mapping(kind: Any) -> bool:
    return is_subclass(kind, collections.abc.Mapping)


def unwrapped(kind: Any) -> Any:
    """The kind without `Annotated`, `Final`, `NewType` or an alias around it."""
    while (inner := inside_wrapper(kind)) is not kind:
        kind = inner
    return kind


def inside_wrapper(kind: Any) -> Any:
    """The kind with one wrapper taken off, or the kind itself if it has none."""
    if typing.get_origin(kind) in _WRAPPERS:
        return typing.get_args(kind)[0]
    if hasattr(kind, "__supertype__"):
        return kind.__supertype__
    if isinstance(kind, typing.TypeVar):
        return kind.__bound__ if isinstance(kind.__bound__, type) else Any
    if type(class_of(kind)).__name__ == "TypeAliasType":
        if kind.__name__ == "JsonValue" and kind.__module__.startswith("pydantic"):
            return Any
        given = dict(zip(kind.__type_params__, typing.get_args(kind), strict=False))
        return substituted(kind.__value__, given)
    return types.NoneType if kind is None else kind


def members(kind: Any) -> list[Any]:
    """The types that a value of `kind` can be, without wrappers such as `NewType`."""
    kind = unwrapped(kind)
    if is_union(kind):
        return [member for each in typing.get_args(kind) for member in members(each)]
    return [kind]


def arguments(kind: Any) -> list[Any]:
    """The kinds in a kind's brackets."""
    return [] if is_literal(kind) else [each for each in typing.get_args(kind) if each is not ...]


def substituted(kind: Any, given: dict[Any, Any]) -> Any:
    """The kind with its type variables replaced by what is `given` for them."""
    if isinstance(kind, typing.TypeVar):
        return given.get(kind, kind)
    wanted = getattr(kind, "__parameters__", ()) if typing.get_origin(kind) else ()
    return kind[tuple(given.get(each, each) for each in wanted)] if wanted and given else kind


def hints_of(kind: Any, *, with_metadata: bool = False) -> dict[str, Any]:
    """A class's annotations, with its type arguments filled in. Raises `NameError`."""
    cls = class_of(kind)
    try:
        hints = typing.get_type_hints(cls, include_extras=with_metadata)
    except (AttributeError, SyntaxError, TypeError) as error:
        raise NameError(str(error)) from None
    given = dict(_type_arguments(kind, {}))
    for name, hint in hints.items():
        owner = next(base for base in cls.__mro__ if name in inspect.get_annotations(base))
        hints[name] = substituted(hint, given.get(owner, {}))
    return hints


def required_keys(kind: Any) -> frozenset[str]:
    """The keys that a `TypedDict` must have. Raises `NameError`."""
    hints = hints_of(kind, with_metadata=True)
    # A TypedDict does not notice `NotRequired` in an annotation that is a string.
    optional = {name for name in hints if typing.get_origin(hints[name]) is typing.NotRequired}
    return frozenset(class_of(kind).__required_keys__ - optional)


def _type_arguments(kind: Any, outer: dict[Any, Any]) -> list[tuple[type, dict[Any, Any]]]:
    """What the type variables stand for, in the class and in each of its bases."""
    cls = class_of(kind)
    values = [substituted(each, outer) for each in typing.get_args(kind)]
    given = dict(zip(getattr(cls, "__parameters__", ()), values, strict=False))
    bases = vars(cls).get("__orig_bases__", getattr(cls, "__bases__", ()))
    return [(cls, given), *(pair for base in bases for pair in _type_arguments(base, given))]


def describe_type(kind: Any) -> str:
    """A type without module names or metadata, spelt alike on every version of Python."""
    return re.sub(r"[\w.<>]+\.(?=\w)", "", _spelt(kind))


def _spelt(kind: Any) -> str:
    origin, inner = typing.get_origin(kind), typing.get_args(kind)
    if origin is typing.Annotated:
        return _spelt(inner[0])
    if is_union(kind):
        return " | ".join(map(_spelt, inner))
    if is_literal(kind):
        return f"Literal[{', '.join(repr(getattr(each, 'value', each)) for each in inner)}]"
    if origin is not None:
        return _spelt(origin) + (f"[{', '.join(map(_spelt, inner))}]" if inner else "")
    if kind in (None, types.NoneType, ...):
        return "..." if kind is ... else "None"
    return getattr(kind, "__name__", None) or inspect.formatannotation(kind)
