"""All that the page of one instance shows, and its diagram."""

import functools
import threading
from xml.etree import ElementTree

import attrs

from sagafsm.client.advice import command_line
from sagafsm.client.blocking import Client
from sagafsm.client.inspection import Inspection
from sagafsm.console.reading import Line, line_of, stuck_first
from sagafsm.definition import Definition, Transition
from sagafsm.definition.serialization import from_json
from sagafsm.errors import SagaError
from sagafsm.rendering import render
from sagafsm.stores import Store
from sagafsm.stores.protocol import Query, Row

VIEWS = ("flow", "states")
MOST_CHILDREN = 20

_KEPT = 16
_PIXELS = 96 / 72
"""For each of Graphviz's points."""
_definition_from = functools.lru_cache(maxsize=64)(from_json)
_drawing = threading.Lock()  # Graphviz, as a library, has global state.


@attrs.frozen
class Diagram:
    svg: str
    width: int
    height: int


@attrs.frozen
class Reading:
    """An instance as it stood at `stamp`."""

    stamp: object
    found: Inspection
    definition: Definition | None
    """None until a runner has saved it."""
    _diagrams: dict[str, Diagram] = attrs.field(factory=dict, init=False)

    def participants(self) -> dict[str, str]:
        """By the name of a step or compensation."""
        commands = self.definition.commands() if self.definition else ()
        return {each.name: each.at for each in commands}

    def awaited(self) -> list[Transition]:
        """The waits that a signal could take now."""
        instance = self.found.instance
        if instance.status != "running" or self.found.calls or self.definition is None:
            return []
        exits = self.definition.exits.get(instance.state, ())
        return [each for each in exits if each.kind == "wait"]

    def commands(self) -> list[tuple[str, str]]:
        id, signals = self.found.instance.id, []
        for wait in self.awaited():
            options = "--payload JSON" if wait.into else ""
            command = command_line("signal", id, wait.name, options=options)
            signals.append((command, f"send the signal {wait.name}"))
        return [*signals, *self.found.advice]

    def diagram(self, view: str) -> Diagram:
        """Raises a `SagaError` that says what is missing, such as Graphviz."""
        if self.definition is None:
            instance = self.found.instance
            raise SagaError(
                f"The store has no definition of {instance.saga} v{instance.version} yet. "
                "A runner saves it when it starts."
            )
        if view not in self._diagrams:
            with _drawing:
                svg = render(self.definition, "svg", view=view, history=self.found.history)
            _, _, width, height = map(float, ElementTree.fromstring(svg).attrib["viewBox"].split())
            self._diagrams[view] = Diagram(svg, round(width * _PIXELS), round(height * _PIXELS))
        return self._diagrams[view]


@attrs.frozen
class Details:
    reading: Reading
    revision: int
    data: str
    """JSON text, with every digit as it is stored."""
    parent: Line | None
    children: list[Line]
    """One more than `MOST_CHILDREN` if there are more."""


class Instances:
    """An open page asks again and again, so a journal is read, and drawn, only when it changes."""

    def __init__(self, store: Store) -> None:
        self._store, self._client = store, Client(store)
        self._latest: dict[str, Reading] = {}
        self._lock = threading.Lock()

    def details(self, id: str) -> Details:
        store, row = self._store, self._client.row(id)
        reading = self._reading(row)
        parent = reading.found.instance.parent
        below = stuck_first(store, Query(id_prefix=f"{id}#"), MOST_CHILDREN + 1)
        return Details(
            reading,
            row.revision,
            row.data or row.input,
            next(map(line_of, store.rows([parent] if parent else [])), None),
            # Anyone may start an instance whose id merely looks like a child's.
            [line for line in below if line.uid.startswith(f"{row.uid}-")],
        )

    def diagram(self, id: str, view: str) -> Diagram:
        return self._reading(self._client.row(id)).diagram(view)

    def _reading(self, row: Row) -> Reading:
        text = self._store.definitions().get((row.saga, row.version))
        # A request alone makes no revision.
        stamp = row.revision, text, [each.verdict for each in self._store.requests(row.id)]
        reading = self._latest.get(row.uid)
        if reading is None or reading.stamp != stamp:
            definition = _definition_from(text) if text else None
            reading = Reading(stamp, self._client.show(row.id), definition)
        with self._lock:
            self._latest.pop(row.uid, None)
            self._latest[row.uid] = reading
            if len(self._latest) > _KEPT:
                del self._latest[next(iter(self._latest))]
        return reading
