"""One HTML file that plays a saga's runs on its diagrams, with no network."""

from collections import Counter

from sagafsm.errors import SagaError
from sagafsm.rendering import Drawing, Renderer

from . import palette
from .dot import dot_source
from .images import svg_of
from .model import Diagram
from .playback import Diagrams, figure_of, packed, programme
from .scenario import warn_of_errors
from .tables import tables
from .templating import fill
from .views import DIAGRAMS

MOST_ARROWS_FROM_A_BOX = 100
"""The time to lay out a branch grows with the square of its width."""
_ROOM_FOR_A_VERDICT = "\N{NO-BREAK SPACE}" * 10
"""The last line of a member's cell, on which the page writes how its call ended."""


def draw(drawing: Drawing) -> str:
    saga = drawing.definition
    diagrams: Diagrams = {
        (each.name, each.version): [
            build(each, as_child=each is not saga, prefix=f"{view}{number}_")
            for view, build in DIAGRAMS.items()
        ]
        for number, each in enumerate(saga.family())
    }
    every_diagram = [diagram for views in diagrams.values() for diagram in views]
    for diagram in every_diagram:
        _refuse_if_too_wide(diagram)
        for member in diagram.part_of.values():
            member.verdict = _ROOM_FOR_A_VERDICT
    errors = warn_of_errors(saga) if drawing.history is None else []
    playable = programme(drawing, diagrams)
    return fill(
        "page.html.j2",
        drawing.templates,
        saga=saga,
        view=drawing.view,
        pictures=[(each, svg_of(dot_source(each, whole_lines=True))) for each in every_diagram],
        figures={
            diagram: figure_of(each)
            for each in saga.family()
            for diagram in diagrams[each.name, each.version]
        },
        stories=playable.stories,
        packed=packed(playable.stories),
        is_partial=playable.is_partial,
        obstacle=playable.obstacle,
        errors=errors,
        is_real=drawing.history is not None,
        tables=tables(saga),
        palette=palette,
    )


def _refuse_if_too_wide(diagram: Diagram) -> None:
    for box, count in Counter(arrow.source for arrow in diagram.arrows).items():
        if count > MOST_ARROWS_FROM_A_BOX:
            raise SagaError(
                f"Saga '{diagram.name}' has {count:,} ways out of '{' '.join(box.title)}', and a "
                f"page shows at most {MOST_ARROWS_FROM_A_BOX}. Use one step that is sent the "
                "choice as data, or draw the states view with -f svg."
            )


HTML = Renderer(draw, ".html", ("flow", "states"))
