"""All that the page of one instance shows, and its diagram."""

import threading
from collections import OrderedDict
from xml.etree import ElementTree

import attrs

from sagafsm.client import advice, inspection, locks
from sagafsm.client.actions import actions_for
from sagafsm.client.blocking import Client
from sagafsm.client.definitions import saved_definition
from sagafsm.client.finding import Finder
from sagafsm.client.inspection import Inspection
from sagafsm.client.masking import Masks
from sagafsm.console.lists import ListedInstance, listed, stuck_first
from sagafsm.core import keys
from sagafsm.definition import Definition, Transition
from sagafsm.errors import SagaError
from sagafsm.rendering import render
from sagafsm.stores import Store
from sagafsm.stores.protocol import Query, Row

VIEWS = ("flow", "states")
MOST_CHILDREN = 20

_MOST_SNAPSHOTS = 16
_PIXELS_PER_POINT = 96 / 72
_drawing = threading.Lock()  # Graphviz, as a library, has global state.


@attrs.frozen
class Diagram:
    """A drawing, with its size in pixels, so that the page does not jump when it loads."""

    svg: str
    width: int
    height: int


@attrs.frozen
class Snapshot:
    """An instance as it stood at one moment, with the diagrams that have been drawn of it."""

    stamp: object
    """It differs from the store's once anything that the snapshot shows has changed."""
    inspection: Inspection
    awaited: list[Transition]
    """The waits that a signal could take."""
    definition: Definition | None
    """None until a runner has saved it."""
    _diagrams: dict[str, Diagram] = attrs.field(factory=dict, init=False)

    def commands(self) -> list[advice.Advice]:
        return self.inspection.advice

    def diagram(self, view: str) -> Diagram:
        """Raises a `SagaError` that says what is missing, such as Graphviz."""
        if self.definition is None:
            instance = self.inspection.instance
            raise SagaError(
                f"The store has no definition of {instance.saga} v{instance.version} yet. "
                "A runner saves it when it starts."
            )
        if view not in self._diagrams:
            with _drawing:
                svg = render(self.definition, "svg", view=view, history=self.inspection.history)
            _, _, width, height = map(float, ElementTree.fromstring(svg).attrib["viewBox"].split())
            self._diagrams[view] = Diagram(
                svg, round(width * _PIXELS_PER_POINT), round(height * _PIXELS_PER_POINT)
            )
        return self._diagrams[view]


@attrs.frozen
class Details:
    """A snapshot, and the things around it that are read afresh for every page."""

    snapshot: Snapshot
    inspection: Inspection
    """The snapshot's, with what is sensitive masked."""
    revision: int
    data: str
    """JSON text, with every digit as it is stored."""
    parent: ListedInstance | None
    children: list[ListedInstance]
    """One more than `MOST_CHILDREN` if there are more."""


class Instances:
    """Reads instances for their pages, and keeps the snapshots that were used last.

    An open page asks again and again, so a journal is read and drawn only when it has changed.
    """

    def __init__(self, store: Store) -> None:
        self._store, self._client = store, Client(store)
        self._latest: OrderedDict[str, Snapshot] = OrderedDict()
        self._lock = threading.Lock()

    def details(self, id: str, masks: Masks) -> Details:
        row = self._client.row(id)
        snapshot = self._snapshot(row)
        return Details(
            snapshot=snapshot,
            inspection=masks.inspection(snapshot.inspection),
            revision=row.revision,
            data=masks.data_text(row),
            parent=self._parent(snapshot.inspection.instance.parent),
            children=self._children(row),
        )

    def _parent(self, id: str | None) -> ListedInstance | None:
        found = self._store.rows([id]) if id else []
        return listed(found[0]) if found else None

    def _children(self, row: Row) -> list[ListedInstance]:
        found = stuck_first(Finder(self._store), Query(id_prefix=f"{row.id}#"), MOST_CHILDREN + 1)
        # Anyone may start an instance whose id merely looks like a child's, so the uid decides.
        return [each for each in found if row.uid in keys.ancestors(each.uid)]

    def diagram(self, id: str, view: str) -> Diagram:
        return self._snapshot(self._client.row(id)).diagram(view)

    def _snapshot(self, row: Row) -> Snapshot:
        definition = saved_definition(self._store, row)
        # A request that is pending or refused makes no revision, so the verdicts are compared too.
        verdicts = [request.verdict for request in self._store.requests(row.id)]
        # Neither does a pause, a move in a lock's queue, or damage to the row.
        pauses, ahead = self._client.pauses(), locks.ahead_of(self._client.store, row)
        texts = hash((row.head, row.input, row.data))
        stamp = row.revision, definition, verdicts, pauses, ahead, texts
        snapshot = self._latest.get(row.uid)
        if snapshot is None or snapshot.stamp != stamp:
            stored = inspection.load(self._store, row)
            snapshot = Snapshot(
                stamp=stamp,
                inspection=inspection.inspect(
                    self._client.view(stored.row), definition, stored, pauses, ahead
                ),
                awaited=[
                    definition.named[each.about or ""]
                    for each in actions_for(definition, stored.machine)
                    if definition and each.kind == "signal" and each.helps
                ],
                definition=definition,
            )
        self._keep(row.uid, snapshot)
        return snapshot

    def _keep(self, uid: str, snapshot: Snapshot) -> None:
        with self._lock:
            self._latest[uid] = snapshot
            self._latest.move_to_end(uid)
            if len(self._latest) > _MOST_SNAPSHOTS:
                self._latest.popitem(last=False)
