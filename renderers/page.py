"""One HTML file that plays a saga's runs on its diagrams, with no network."""

from sagafsm.rendering import Drawing, Renderer

from . import palette
from .dot import dot_source
from .images import svg_of
from .playback import Diagrams, stories
from .tables import tables
from .templating import fill
from .views import DIAGRAMS


def draw(drawing: Drawing) -> str:
    saga = drawing.definition
    diagrams: Diagrams = {
        (each.name, each.version): [
            build(each, as_child=each is not saga, prefix=f"{view}{number}")
            for view, build in DIAGRAMS.items()
        ]
        for number, each in enumerate(saga.family())
    }
    told, is_partial = stories(drawing, diagrams)
    pictures = [
        (diagram, svg_of(dot_source(diagram, whole_lines=True)))
        for views in diagrams.values()
        for diagram in views
    ]
    return fill(
        "page.html.j2",
        drawing.templates,
        saga=saga,
        view="states" if drawing.view == "states" else "flow",
        pictures=pictures,
        stories=told,
        is_partial=is_partial,
        is_real=drawing.history is not None,
        tables=tables(saga),
        palette=palette,
    )


HTML = Renderer(draw, ".html", ("flow", "states", "sequence"))
