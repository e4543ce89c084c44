"""One HTML file that plays a saga's runs on its diagrams, with no network."""

import re
from pathlib import Path

from sagafsm.errors import SagaError
from sagafsm.rendering import Drawing, Renderer

from . import palette
from .images import proofed
from .playback import Diagrams, figure_of, packed, programme
from .scenario import warn_of_errors
from .tables import tables
from .templating import OURS, fill
from .views import DIAGRAMS

_ROOM_FOR_A_VERDICT = "\N{NO-BREAK SPACE}" * 10
"""The last line of a member's cell, on which the page writes how its call ended."""

# By these signs a finished page shows where each of its three templates came from.
_SIGNS_OF_OURS = {
    "page.html.j2": 'id="zoom-in"',
    "page.css": "grid-area: stage",
    "page.js": "function pageAddress(",
}
_SIGNS_OF_RELEASE_0_1 = {
    "page.html.j2": r'<div id="player"',
    "page.css": r"#player \{ height: 100%|\.row select \{",
    "page.js": r"\bstories = JSON\.parse\(",
}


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
    page = fill(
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
    if drawing.templates:
        _refuse_parts_that_do_not_fit(page, drawing.templates)
    return page


def _refuse_parts_that_do_not_fit(page: str, folder: Path) -> None:
    """Such a page would open, and then not play or not be readable."""
    built_in = [name for name, sign in _SIGNS_OF_OURS.items() if sign in page]
    outdated = [
        name
        for name, sign in _SIGNS_OF_RELEASE_0_1.items()
        if name not in built_in and re.search(sign, page)
    ]
    if built_in and outdated:
        raise SagaError(
            f"{outdated[0]} in {folder} was made for sagafsm 0.1.0, and does not fit the built-in "
            f"{built_in[0]}. Copy it again from {OURS}, and repeat your edits."
        )
    if "page.js" in built_in and "page.html.j2" not in built_in:
        raise SagaError(
            f"page.html.j2 in {folder} includes the built-in page.js, but lacks the elements that "
            f"it needs. Start from the page.html.j2 in {OURS}."
        )


HTML = Renderer(draw, ".html", ("flow", "states"))
