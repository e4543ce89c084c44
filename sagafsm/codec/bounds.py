"""Constant bounds, such as `Field(le=10)` and `attrs.validators.max_len(3)`.

Unlike a validator's code, a bound can be compared between releases, and time does not change it.
"""

import operator
import re
import typing
from collections.abc import Callable, Iterable, Iterator, Mapping
from decimal import Decimal
from typing import Any, NamedTuple

from sagafsm.codec import kinds


def _digits(number: Any) -> tuple[int, int]:
    """How many digits a decimal has in all, and after its point."""
    whole, _, fraction = f"{abs(Decimal(number)):f}".partition(".")
    places = len(fraction.rstrip("0"))
    return len(whole.lstrip("0")) + places, places


_TESTS: dict[str, Callable[[Any, Any], object]] = {
    "gt": operator.gt,
    "ge": operator.ge,
    "lt": operator.lt,
    "le": operator.le,
    "min_length": lambda value, least: len(value) >= least,
    "max_length": lambda value, most: len(value) <= most,
    "multiple_of": lambda value, step: type(value) is float or value % step == 0,
    "max_digits": lambda value, most: _digits(value)[0] <= most,
    "decimal_places": lambda value, most: _digits(value)[1] <= most,
    "pattern": lambda value, pattern: re.search(pattern, value),
    "in": lambda value, options: value in options,
}
_COMPARISONS = {">": "gt", ">=": "ge", "<": "lt", "<=": "le"}

EVERY_ITEM = -1
"""In a bound's place, all the items of a list, a set or a tuple of any length."""


class Bound(NamedTuple):
    """One bound on a field's value, or on what is inside it."""

    name: str
    limit: Any
    place: tuple[int, ...] = ()
    """The way through the annotation's brackets: `(1,)` for the values of a `dict`."""
    cls: Any = None
    """The member of a union that it applies to. None if it applies to all."""

    def complaint(self, field: str) -> str:
        """What to say about a value that is outside it, without quoting the value."""
        signs = {name: sign for sign, name in _COMPARISONS.items()}
        subject = f"what is in '{field}'" if self.place else f"'{field}'"
        if self.name in signs:
            return f"{subject} must be {signs[self.name]} {self.limit}"
        return f"{subject} must keep to {self.name}={self.limit}"

    def holds_for(self, value: Any) -> bool:
        return all(map(self._allows, _found_at(value, self.place)))

    def _allows(self, value: Any) -> bool:
        if value is None or (isinstance(self.cls, type) and type(value) is not self.cls):
            return True
        if hasattr(value, "get_secret_value"):
            value = value.get_secret_value()
        try:
            return bool(_TESTS[self.name](value, self.limit))
        except (TypeError, ArithmeticError, re.error):  # The bound says nothing about this value.
            return True


def _found_at(value: Any, place: tuple[int, ...]) -> Iterable[Any]:
    if not place:
        return [value]
    items: Iterable[Any] = ()
    if isinstance(value, Mapping):
        items = value.values() if place[0] == 1 else value.keys()
    elif kinds.is_array(type(value)):
        items = value if place[0] == EVERY_ITEM else list(value)[place[0] : place[0] + 1]
    return (each for item in items for each in _found_at(item, place[1:]))


def in_annotation(kind: Any, place: tuple[int, ...] = (), cls: Any = None) -> Iterator[Bound]:
    """The bounds that pydantic finds in an annotation's metadata."""
    if len(place) > 8:  # An alias may contain itself.
        return
    if typing.get_origin(kind) is typing.Annotated:
        for name, limit in _in_metadata(kind.__metadata__):
            yield Bound(name, limit, place, cls)
    if (inner := kinds.inside_wrapper(kind)) is not kind:
        yield from in_annotation(inner, place, cls)
    elif kinds.is_union(kind):
        choices = [each for each in typing.get_args(kind) if each is not type(None)]
        for each in choices:
            own = kinds.class_of(kinds.unwrapped(each)) if len(choices) > 1 else cls
            yield from in_annotation(each, place, own)
    elif kinds.is_array(kind) or kinds.is_mapping(kind):
        inside = kinds.arguments(kind)
        for index, each in enumerate(inside):
            yield from in_annotation(each, (*place, index if len(inside) > 1 else EVERY_ITEM))


def _in_metadata(metadata: Iterable[Any]) -> Iterator[tuple[str, Any]]:
    for each in metadata:
        if type(each).__module__.partition(".")[0] not in ("pydantic", "annotated_types"):
            continue
        yield from _in_metadata(getattr(each, "metadata", ()))
        for name in _TESTS:
            if (limit := getattr(each, name, None)) is not None:
                yield name, getattr(limit, "pattern", limit)


def in_attrs_validator(validator: Any, place: tuple[int, ...] = ()) -> Iterator[Bound]:
    """The bounds in one of the validators that come with attrs, or in a combination of them."""
    if not type(validator).__module__.startswith("attr."):
        return
    match type(validator).__name__:
        case "_NumberValidator":
            yield Bound(_COMPARISONS[validator.compare_op], validator.bound, place)
        case "_MinLengthValidator":
            yield Bound("min_length", validator.min_length, place)
        case "_MaxLengthValidator":
            yield Bound("max_length", validator.max_length, place)
        case "_InValidator" if isinstance(validator.options, range):
            yield Bound("ge", min(validator.options[0], validator.options[-1]), place)
            yield Bound("le", max(validator.options[0], validator.options[-1]), place)
        case "_InValidator" if isinstance(validator.options, tuple | list | set | frozenset):
            yield Bound("in", validator.options, place)
        case "_MatchesReValidator" if validator.pattern.flags == re.compile("").flags:
            forms = {"fullmatch": r"\A(?:{})\Z", "match": r"\A(?:{})", "search": "{}"}
            pattern = forms[validator.match_func.__name__].format(validator.pattern.pattern)
            yield Bound("pattern", pattern, place)
        case "_AndValidator":
            for each in validator._validators:
                yield from in_attrs_validator(each, place)
        case "_OptionalValidator":
            yield from in_attrs_validator(validator.validator, place)
        case "_DeepIterable":
            yield from in_attrs_validator(validator.iterable_validator, place)
            yield from in_attrs_validator(validator.member_validator, (*place, EVERY_ITEM))
        case "_DeepMapping":
            yield from in_attrs_validator(validator.mapping_validator, place)
            yield from in_attrs_validator(validator.key_validator, (*place, 0))
            yield from in_attrs_validator(validator.value_validator, (*place, 1))
