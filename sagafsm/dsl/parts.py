"""`S.paid` and `S.charge`: a saga's states and transitions, which can stand for their names."""

import functools
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

from sagafsm.definition import Definition
from sagafsm.dsl.declarations import Declaration
from sagafsm.dsl.notation import State
from sagafsm.errors import BadData
from sagafsm.views.states import saga_of

T = TypeVar("T")
StateName = str | State
TransitionName = str | Declaration
"""This also stands for a compensation's name."""


class Part:
    """What a state or a declaration gains once its class has been built.

    It equals its name, unless that is the state of another saga's instance.
    """

    _owner: Any
    _attribute: str

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Part):
            return (saga_name(self), str(self)) == (saga_name(other), str(other))
        if isinstance(other, str):
            return other == self._attribute and saga_of(other) in (None, saga_name(self))
        return NotImplemented

    def __hash__(self) -> int:
        return hash(self._attribute)

    def __str__(self) -> str:
        return self._attribute

    def __repr__(self) -> str:
        return f"{self._owner.__name__}.{self._attribute}"

    def __reduce__(self) -> tuple[Any, ...]:
        return getattr, (self._owner, self._attribute)


def saga_name(part: Part) -> str:
    return str(part._owner.definition.name)


def adopt(saga: type, attribute: str, value: State | Declaration) -> None:
    """Make an attribute of a saga class a `Part`. One that another class has already is copied."""
    if isinstance(value, Part):
        shared, value = value, object.__new__(type(value))
        vars(value).update(vars(shared))
        setattr(saga, attribute, value)
    else:
        cls: type = type(value)
        object.__setattr__(value, "__class__", _as_part(cls))
    vars(value).update(_owner=saga, _attribute=attribute)


@functools.cache
def _as_part(cls: type) -> type:
    return type(cls.__name__, (Part, cls), {})


def state_name(state: StateName) -> str:
    """The name that `state` is or stands for."""
    if isinstance(state, Declaration):
        raise BadData(f"{state!r} is a {state.word}, where a state is needed.")
    return str(state) if isinstance(state, Part) else state  # type: ignore[return-value]


def transition_name(given: T | Declaration, sagas: Iterable[str] | None = None) -> T | str:
    """The name of a declaration, which must be from one of `sagas`. Anything else is returned."""
    if not isinstance(given, Part):
        return given  # type: ignore[return-value]
    if isinstance(given, State):
        raise BadData(f"{given!r} is a state, where a transition is needed.")
    if sagas is not None and saga_name(given) not in (names := list(sagas)):
        raise BadData(f"{given!r} is of saga '{saga_name(given)}', not of '{names[0]}'.")
    return str(given)


def name_in(family: list[Definition], given: T | Declaration) -> T | str:
    """`transition_name` for a declaration of one of these sagas."""
    return transition_name(given, (each.name for each in family))


def by_name(family: list[Definition], given: Mapping[Any, T]) -> dict[str, T]:
    """The mapping with `name_in` applied to its keys."""
    return {name_in(family, key): value for key, value in given.items()}
