"""The definition itself as JSON, for `check --against` and for other tools."""

from sagafsm.definition.serialization import to_json
from sagafsm.rendering import Renderer

JSON = Renderer(lambda drawing: to_json(drawing.definition), ".json")
