"""One HTML file that plays a saga's runs on its diagrams, with no network."""

from sagafsm.rendering import Drawing, Renderer

from . import palette
from .images import proofed
from .playback import Diagrams, figure_of, packed, programme
from .scenario import warn_of_errors
from .tables import tables
from .templating import fill
from .views import DIAGRAMS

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
        for member in diagram.part_of.values():
            member.verdict = _ROOM_FOR_A_VERDICT
    pictures = [(each, proofed(each, whole_lines=True)[1]) for each in every_diagram]
    errors = warn_of_errors(saga) if drawing.history is None else []
    playable = programme(drawing, diagrams)
    return fill(
        "page.html.j2",
        drawing.templates,
        saga=saga,
        view=drawing.view,
        pictures=pictures,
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


HTML = Renderer(draw, ".html", ("flow", "states"))
