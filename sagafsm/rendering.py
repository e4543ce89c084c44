"""`render`: a saga as a diagram or a page. Formats come from the `sagafsm.renderers` plug-ins."""

import functools
import operator
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, overload

import attrs

from sagafsm.definition import Definition
from sagafsm.definition.graph import Paths
from sagafsm.dsl.declarations import Declaration
from sagafsm.dsl.parts import Part, TransitionName, by_name, name_in
from sagafsm.dsl.saga import definition_of
from sagafsm.errors import MissingExtra, SagaError
from sagafsm.validation import refuse_errors
from sagafsm.validation.choreography import needs_coordinator
from sagafsm.validation.findings import finding
from sagafsm.views import Event

VIEWS = ("states", "flow", "sequence")
Names = TransitionName | Iterable[TransitionName]
Failures = Names | Mapping[Any, str] | None
Folder = str | os.PathLike[str] | None


class DiagramWarning(UserWarning):
    """A diagram was made, but a viewer may refuse it."""


@attrs.frozen
class Mark:
    """A short text and an emphasis for one part of a `flow` or `states` picture."""

    text: str = ""
    colour: Literal["green", "red", "amber", "grey"] | None = None
    """Of a box's border and fill, or of an arrow."""
    line: Literal["thick", "dashed", "dotted"] | None = None
    """How the border or the arrow is drawn, for those who cannot tell by colour."""
    heat: float | None = None
    """From 0 to 1. A box is filled from white to red, and an arrow gets wider."""


@attrs.frozen
class Marks:
    """What to mark in a picture, by name. A part that is not drawn has its text in the caption."""

    states: Mapping[str, Mark] = attrs.field(factory=dict)
    transitions: Mapping[str, Mark] = attrs.field(factory=dict)
    """Steps, moves and waits, and the members of a `parallel`."""
    compensations: Mapping[str, Mark] = attrs.field(factory=dict)
    """By name. The undo of a sub-saga has none, and is "undo " with the sub-saga's."""
    ends: Mapping[str, Mark] = attrs.field(factory=dict)
    """For "completed", "compensated" and "stuck", where exactly one box stands for that."""
    caption: Sequence[str] = ()
    """Lines to add to the caption, such as a legend."""


@attrs.frozen
class Drawing:
    """What a renderer is asked to draw."""

    definition: Definition
    view: str = "states"
    fail: Mapping[str, str] = attrs.field(factory=dict)
    """Steps and compensations that fail in a simulated run, each with how."""
    take: tuple[str, ...] = ()
    """Transitions that a simulated run goes through."""
    history: tuple[Event, ...] | None = None
    """The events of a real instance."""
    templates: Path | None = None
    choreography: bool = False
    marks: Marks = Marks()

    @property
    def shows_a_run(self) -> bool:
        return self.history is not None or bool(self.fail or self.take)


@attrs.frozen
class Renderer:
    """A format. An entry point in the group `sagafsm.renderers` names one of these."""

    draw: Callable[[Drawing], str | bytes]
    suffix: str
    views: tuple[str, ...] = VIEWS
    """The first is the default."""
    same: Callable[[bytes, bytes], bool] = operator.eq
    """Whether a file that was written earlier is as good as one drawn now."""


@overload
def render(  # type: ignore[overload-overlap]
    saga: object,
    format: Literal["png"],
    view: str | None = None,
    *,
    fail: Failures = None,
    take: Names = (),
    history: Iterable[Event] | None = None,
    templates: Folder = None,
    choreography: bool = False,
    marks: Marks | None = None,
) -> bytes: ...


@overload
def render(
    saga: object,
    format: str = "mermaid",
    view: str | None = None,
    *,
    fail: Failures = None,
    take: Names = (),
    history: Iterable[Event] | None = None,
    templates: Folder = None,
    choreography: bool = False,
    marks: Marks | None = None,
) -> str: ...


def render(
    saga: object,
    format: str = "mermaid",
    view: str | None = None,
    *,
    fail: Failures = None,
    take: Names = (),
    history: Iterable[Event] | None = None,
    templates: Folder = None,
    choreography: bool = False,
    marks: Marks | None = None,
) -> str | bytes:
    """Draw a saga class or a `Definition`. The result is text, or bytes for "png".

    `view` is "states", "flow" or "sequence"; pages begin with "flow", and the rest with "states".
    `fail` names steps or compensations that fail ("ship", "ship=timeout" or {"ship": "timeout"}),
    and `take` the branches to go through, in a simulated run whose path is shown. `history` shows
    a real instance instead. `templates` is a folder of replacements for the Jinja2 templates.
    With `choreography`, a sequence has the services and their event bus in place of a runner.
    `marks` puts texts and emphases on named parts of the states and flow views.
    """
    definition, renderer = definition_of(saga), renderer_for(format)
    view = view or renderer.views[0]
    if view not in VIEWS:
        raise SagaError(f"There is no view '{view}'; use {', '.join(VIEWS)}.")
    if view not in renderer.views:
        raise SagaError(f"The {view} view cannot be drawn as {format}; use mermaid.")
    if templates is not None and not os.path.isdir(templates):
        raise SagaError(f"There is no folder of templates {os.fspath(templates)}.")
    drawing = Drawing(
        definition=definition,
        view=view,
        fail=_failures(definition, fail),
        take=_names(definition, take),
        history=None if history is None else tuple(history),
        templates=None if templates is None else Path(templates),
        choreography=choreography,
        marks=marks or Marks(),
    )
    if choreography:
        if view != "sequence":
            raise SagaError("Only the sequence view differs in choreography; add --view sequence.")
        refuse_errors(finding(definition, flaw) for flaw in needs_coordinator(Paths(definition)))
    if drawing.history is not None and (drawing.fail or drawing.take):
        raise SagaError("A history is a run that has happened; leave out fail= and take=.")
    if drawing.history and (saga_name := drawing.history[0].saga) != definition.name:
        raise SagaError(f"This history is of saga '{saga_name}', not of '{definition.name}'.")
    return renderer.draw(drawing)


def formats() -> list[str]:
    """The names of the installed formats."""
    return sorted(_plug_ins())


def renderer_for(format: str) -> Renderer:
    if format not in _plug_ins():
        known = ", ".join(formats()) or "none, so install sagafsm again"
        raise SagaError(f"There is no format '{format}'; the formats are {known}.")
    renderer = _plug_ins()[format]()
    if not isinstance(renderer, Renderer):
        raise SagaError(f"The plug-in for '{format}' must be a sagafsm.rendering.Renderer.")
    return renderer


@functools.cache
def _plug_ins() -> dict[str, Callable[[], object]]:
    """For each format, the function that imports its renderer."""
    from importlib.metadata import entry_points

    return {point.name: point.load for point in entry_points(group="sagafsm.renderers")}


def _names(definition: Definition, given: Names) -> tuple[str, ...]:
    several = [given] if isinstance(given, str | Declaration | Part) else given
    return tuple(name_in(definition.family(), each) for each in several)


def _failures(definition: Definition, fail: Failures) -> dict[str, str]:
    """Any form of `fail=`, as a mapping from each name to how it fails."""
    if isinstance(fail, Mapping):
        return by_name(definition.family(), fail)
    failures = {}
    for text in _names(definition, fail or ()):
        name, _, how = text.partition("=")
        failures[name] = how or "reject"
    return failures


def notebook_picture(definition: Definition) -> dict[str, str]:
    """The MIME bundle with which a notebook shows a saga: an image, or Mermaid without Graphviz."""
    try:
        return {"image/svg+xml": render(definition, "svg", "flow")}
    except MissingExtra:
        return {"text/markdown": f"```mermaid\n{render(definition, 'mermaid', 'flow')}```"}
