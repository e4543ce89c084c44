"""Draws the console's pictures, one at a time."""

import functools
import hashlib
import logging
import threading
from collections.abc import Callable
from xml.etree import ElementTree

import attrs

from sagafsm.definition import Definition
from sagafsm.errors import SagaError
from sagafsm.rendering import Marks, render
from sagafsm.views import Event

log = logging.getLogger("sagafsm.console")

_PIXELS_PER_POINT = 96 / 72
_drawing = threading.Lock()  # Graphviz, as a library, has global state.


@attrs.frozen
class Picture:
    """A drawing, with its size in pixels, so that the page does not jump when it loads."""

    svg: str
    width: int
    height: int

    @functools.cached_property
    def digest(self) -> str:
        """It goes in the picture's address, so that a browser loads it again if it has changed."""
        return hashlib.sha256(self.svg.encode()).hexdigest()[:12]


def drawn(
    definition: Definition | None,
    saga: str,
    view: str,
    *,
    history: list[Event] | None = None,
    marks: Marks | None = None,
) -> Picture:
    """Raises a `SagaError` that says what is missing, such as Graphviz."""
    if definition is None:
        raise SagaError(
            f"The store has no definition of {saga} yet. A runner saves it when it starts."
        )
    try:
        with _drawing:
            svg = render(definition, "svg", view, history=history, marks=marks)
        _, _, width, height = map(float, ElementTree.fromstring(svg).attrib["viewBox"].split())
    except SagaError:
        raise
    except Exception:  # The renderer may be a plug-in, and the rest of the page is needed.
        log.exception("A diagram of %s could not be drawn.", saga)
        raise SagaError("The diagram could not be drawn; the console's log says why.") from None
    return Picture(svg, round(width * _PIXELS_PER_POINT), round(height * _PIXELS_PER_POINT))


def picture_or_reason(draw: Callable[[], Picture]) -> Picture | str:
    try:
        return draw()
    except SagaError as error:
        return str(error)
