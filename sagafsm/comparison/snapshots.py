"""A definition with what its code says, and without the code, so that it can leave its process."""

import contextlib
from collections.abc import Iterator
from typing import Any

import attrs

from sagafsm.codec import kinds
from sagafsm.codec.schema import classes_in, known_field_types, shape_of
from sagafsm.codec.sensitive import SensitiveShape, paths_of
from sagafsm.comparison.reading import ITSELF, Fact, Facts, Reader, defaults_of
from sagafsm.definition import Compensation, Definition, Transition
from sagafsm.definition.describe import Described, describe_function


@attrs.frozen
class ReadFunction(Described):
    """A function's description, with the facts that released JSON lacks."""

    facts: Facts = attrs.field(hash=False)
    is_spelt_out: bool
    """Whether the description is the whole of its code, as a lambda's is."""


@attrs.frozen
class ReadShape(SensitiveShape):
    """A data type's shape, with the facts that released JSON lacks."""

    defaults: dict[str, Facts] = attrs.field(factory=dict, hash=False)
    """By `field` or `Class.field`."""
    facts: Facts = attrs.field(factory=dict, hash=False)
    """Its methods and validators, and the types that hide behind a name, such as an alias."""


def snapshot(definition: Definition, module: str = "") -> Definition:
    """The saga and its children. `module` is its own, which is read even if it is installed."""
    reader = Reader(module)
    family = definition.family()
    # A change to these classes is told once, as a change to the data.
    data_classes = [cls for each in family for cls in classes_in(each.data_type)]
    done: dict[int, Definition] = {}

    def plain(value: Any) -> Any:
        if isinstance(value, tuple):
            return tuple(map(plain, value))
        if isinstance(value, Definition):
            if id(value) not in done:
                done[id(value)] = copied(attrs.evolve(value, data_type=_shape(value, reader)))
            return done[id(value)]
        if isinstance(value, Transition | Compensation):
            return copied(value)
        if callable(value):
            facts = reader.facts([(ITSELF, value)], data_classes)
            is_lambda = getattr(value, "__name__", "") == "<lambda>"
            is_spelt_out = is_lambda and facts[ITSELF][0].kind == "code"
            return ReadFunction(describe_function(value), facts, is_spelt_out)
        return str.__str__(value) if isinstance(value, str) else value

    def copied(part: Any) -> Any:
        values = attrs.asdict(part, recurse=False)
        return type(part)(**{name: plain(value) for name, value in values.items()})

    found: Definition = plain(definition)
    return found


def _shape(definition: Definition, reader: Reader) -> ReadShape:
    kind = definition.data_type
    classes = classes_in(kind)
    owners = {cls: "" if cls is kinds.class_of(kind) else f"{cls.__name__}." for cls in classes}
    members = [
        (owner + name.lstrip("."), value)
        for cls, owner in owners.items()
        for name, value in reader.members(cls)
    ]
    defaults = {
        owner + name: reader.facts([(ITSELF, value)])
        for cls, owner in owners.items()
        for name, value in defaults_of(cls).items()
    }
    hidden = {name: (Fact("code", text),) for name, text in _hidden_types(classes)}
    return ReadShape(
        **attrs.asdict(shape_of(kind), recurse=False),
        sensitive=paths_of(kind),
        defaults=defaults,
        facts={**reader.facts(members, classes), **hidden},
    )


def _hidden_types(classes: list[Any]) -> Iterator[tuple[str, str]]:
    """Each alias, `NewType`, `TypedDict` and named tuple in the fields, and what it stands for."""
    found = [kind for cls in classes for kind in known_field_types(cls).values()]
    seen: set[str] = set()
    for kind in found:
        if (name := kinds.describe_type(kind)) in seen:
            continue
        seen.add(name)
        inner: dict[str, Any] = {}
        if kinds.is_typed_dict(kind) or kinds.is_named_tuple(kind):
            with contextlib.suppress(NameError):  # `check` reports an annotation that is not found.
                inner = {f"{key}: ": each for key, each in kinds.hints_of(kind).items()}
        elif kinds.describe_type(kinds.unwrapped(kind)) != name:
            inner = {"": kinds.unwrapped(kind)}
        if inner:
            yield name, "\n".join(key + kinds.describe_type(each) for key, each in inner.items())
        found += [*inner.values(), *kinds.arguments(kinds.unwrapped(kind))]
