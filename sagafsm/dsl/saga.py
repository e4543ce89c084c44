"""The `Saga` base class."""

import bisect
import inspect
import sys
import typing
from collections.abc import Callable, Collection, Iterable
from types import CodeType, FrameType
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar

from sagafsm.definition import Definition, Duration
from sagafsm.dsl import parts
from sagafsm.dsl.builder import RESERVED, Assignment, Builder
from sagafsm.dsl.declarations import Declaration
from sagafsm.dsl.notation import State, porting_advice
from sagafsm.errors import DefinitionError

if TYPE_CHECKING:
    from statemachine import StateChart

Data = TypeVar("Data")
_SETTINGS = ("name", "version", "deadline", "lock", "ignore", "index")


class _Body(dict[str, Any]):
    """A class namespace that remembers every assignment, with its line."""

    def __init__(self, file: str, line: int) -> None:
        self.file, self.line = file, line
        self.assignments: list[Assignment] = []
        self._lines: tuple[CodeType | None, list[tuple[int, int, int | None]]] = None, []

    def __setitem__(self, name: str, value: Any) -> None:
        if not name.startswith("__"):
            frame = sys._getframe(1)
            line = self._line_of(frame) if frame.f_code.co_filename == self.file else self.line
            self.assignments.append(Assignment(name, value, line))
        super().__setitem__(name, value)

    def _line_of(self, frame: FrameType) -> int:
        """As `f_lineno`, which reads the whole table each time, and makes a large class slow."""
        if self._lines[0] is not frame.f_code:
            self._lines = frame.f_code, list(frame.f_code.co_lines())
        spans = self._lines[1]
        return spans[bisect.bisect(spans, frame.f_lasti, key=lambda s: s[0]) - 1][2] or self.line

    def update(self, *others: Any, **named: Any) -> None:
        for name, value in dict(*others, **named).items():
            self[name] = value


class SagaType(type):
    """The metaclass of sagas. It builds `definition` from the class body."""

    definition: Definition
    __chart__: "type[StateChart[Any]]"

    @classmethod
    def __prepare__(cls, name: str, bases: tuple[type, ...], /, **settings: Any) -> _Body:
        frame = sys._getframe(1)
        return _Body(frame.f_code.co_filename, frame.f_lineno)

    def __new__(
        cls, class_name: str, bases: tuple[type, ...], body: dict[str, Any], /, **settings: Any
    ) -> "SagaType":
        saga = super().__new__(cls, class_name, bases, dict(body))
        if not any(isinstance(base, SagaType) for base in bases):
            return saga  # This is `Saga` itself.
        if not isinstance(body, _Body):  # The class was made by a call, so it has no lines.
            plain, body = body, _Body("", 0)
            body.update(plain)
        builder = Builder(body.assignments, body.line)
        for base in bases:
            if is_saga(base):
                message = f"it is a subclass of the saga {base.__name__}"
                fix = "copy the declarations into a class of their own: sagas do not inherit"
                builder.flaw("unsupported-feature", message, fix, body.line)
        for setting in sorted(settings.keys() - _SETTINGS):
            fix = f"the settings are {', '.join(_SETTINGS)}"
            builder.flaw("bad-option", f"it has the unknown setting {setting}=", fix, body.line)
        saga.definition = builder.build(
            class_name,
            {setting: settings.get(setting) for setting in _SETTINGS},
            data_type=_data_type(saga),
            description=inspect.cleandoc(body.get("__doc__") or ""),
            file=body.file,
        )
        for name, value in body.items():
            if isinstance(value, State | Declaration) and name not in RESERVED:
                parts.adopt(saga, name, value)
        return saga

    @property
    def chart(cls) -> "type[StateChart[Any]]":
        """The same machine as a python-statemachine `StateChart`, compensations included."""
        from sagafsm.dsl.chart import build_chart

        if "__chart__" not in cls.__dict__:
            cls.__chart__ = chart = build_chart(definition_of(cls))
            # By this name pickle finds the class again.
            chart.__module__, chart.__qualname__ = cls.__module__, f"{cls.__qualname__}.chart"
        return cls.__chart__

    def _repr_mimebundle_(cls, **_: object) -> dict[str, str]:
        """The picture that Jupyter shows for a saga class."""
        from importlib.metadata import entry_points

        if not is_saga(cls):
            return {}
        # Drawing is a layer above this one, so it is found through an entry point.
        draw = entry_points(group="sagafsm.notebook")["notebook"].load()
        picture: dict[str, str] = draw(cls.definition)
        return picture


class Saga(Generic[Data], metaclass=SagaType):
    """Subclass this as `Saga[YourData]`, and declare states and transitions in the body."""

    definition: ClassVar[Definition]

    if TYPE_CHECKING:

        def __init_subclass__(
            cls,
            name: str | None = None,
            version: int = 1,
            deadline: Duration | None = None,
            lock: Callable[[Any], str | Collection[str] | None] | None = None,
            ignore: Iterable[str] = (),
            index: Iterable[str] = (),
        ) -> None: ...


def is_saga(value: object) -> bool:
    """Whether it is a subclass of `Saga`."""
    # `isinstance` would wake a lazy proxy beside it in a module, such as Django's settings.
    return issubclass(type(value), SagaType) and value is not Saga


def definition_of(saga: object) -> Definition:
    """The definition of a saga class. A definition stands for itself."""
    if isinstance(saga, Definition):
        return saga
    if not is_saga(saga):
        advice = porting_advice([saga])
        raise DefinitionError(f"{saga!r} is not a saga; pass a subclass of Saga[YourData].{advice}")
    return typing.cast(SagaType, saga).definition


def _data_type(saga: type) -> Any:
    """The `Data` of `Saga[Data]`, or None if the class names none."""
    for base in getattr(saga, "__orig_bases__", ()):
        if typing.get_origin(base) is Saga:
            return typing.get_args(base)[0]
    return None
