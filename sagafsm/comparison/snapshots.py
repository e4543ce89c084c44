"""A definition with what its code says, and without the code, so that it can leave its process."""

from typing import Any

import attrs

from sagafsm.codec import kinds
from sagafsm.codec.schema import classes_in, shape_of
from sagafsm.codec.sensitive import SensitiveShape, paths_of
from sagafsm.codec.shapes import enums_in
from sagafsm.comparison.reading import ITSELF, Facts, Reader, defaults_of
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
    """Its methods and validators."""
    enums: Facts = attrs.field(factory=dict, hash=False)
    """The members and methods of the enums in its fields."""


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
    enums = [(each.__name__, each) for cls in classes for each in enums_in(cls)]
    return ReadShape(
        **attrs.asdict(shape_of(kind), recurse=False),
        sensitive=paths_of(kind),
        defaults=defaults,
        facts=reader.facts(members, classes),
        enums=reader.facts(enums, classes),
    )
