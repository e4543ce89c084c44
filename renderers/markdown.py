"""A page about a saga: its diagram, and tables of what the diagram leaves out."""

from sagafsm.rendering import Drawing, Renderer

from . import mermaid
from .tables import tables
from .templating import fill


def draw(drawing: Drawing) -> str:
    saga, diagram = drawing.definition, mermaid.draw(drawing)
    return fill("page.md.j2", drawing.templates, saga=saga, diagram=diagram, tables=tables(saga))


MARKDOWN = Renderer(draw, ".md", ("flow", "states", "sequence"))
