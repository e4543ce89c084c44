"""What the console keeps of the instances whose pages are open."""

import functools

import attrs

from sagafsm.client import inspection, locks
from sagafsm.client.actions import Action, stuck_child, suggested
from sagafsm.client.blocking import Client
from sagafsm.client.definitions import saved_definition
from sagafsm.client.inspection import Inspection
from sagafsm.console.pictures import Picture, drawn
from sagafsm.definition import Definition
from sagafsm.stores.progress import KeepsProgress
from sagafsm.stores.protocol import Row
from sagafsm.support.recent import Recent
from sagafsm.views import Event
from sagafsm.views.narration import step_names

VIEWS = ("flow", "states")
_MOST_SNAPSHOTS = 16


def name_of(action: Action) -> str:
    """What tells an action from the instance's others, in an address."""
    return ":".join(map(str, (action.kind, *action.arguments.values(), *action.needs)))


@attrs.frozen
class Snapshot:
    """An instance as it stood at one moment, with what has been worked out from that."""

    row: Row
    stamp: object
    """It differs from the store's once anything that the snapshot shows has changed."""
    inspection: Inspection
    definition: Definition | None
    """None until a runner has saved it."""
    diagrams: dict[str, Picture]

    def diagram(self, view: str) -> Picture:
        if view not in self.diagrams:
            saga, history = f"{self.row.saga} v{self.row.version}", self.inspection.history
            self.diagrams[view] = drawn(self.definition, saga, view, history=history)
        return self.diagrams[view]

    @functools.cached_property
    def steps(self) -> set[str | None]:
        return step_names(self.inspection.history)

    @functools.cached_property
    def ending(self) -> Event | None:
        """The event that says who abandoned it."""
        return next((each for each in self.inspection.history if each.kind == "abandoned"), None)

    @property
    def stuck_child(self) -> str | None:
        return stuck_child(self.row.id, self.inspection.instance.stuck)

    @functools.cached_property
    def first_actions(self) -> list[Action]:
        return suggested(self.inspection.actions, is_a_childs_fault=bool(self.stuck_child))

    @functools.cached_property
    def other_actions(self) -> list[Action]:
        others = [each for each in self.inspection.actions if each not in self.first_actions]
        return sorted(others, key=lambda each: not each.helps)

    @functools.cached_property
    def awaited_signals(self) -> list[str | None]:
        return [each.about for each in self.first_actions if each.kind == "signal"]

    def action_named(self, name: str) -> Action | None:
        return next((each for each in self.inspection.actions if name_of(each) == name), None)

    def field_for(self, action: Action) -> str | None:
        """The field of the data that gets the action's result or payload."""
        transition = self.definition.named.get(action.about or "") if self.definition else None
        return transition.into if transition else None

    def has_call(self, key: str) -> bool:
        found = self.inspection
        return any(each.key == key for each in found.calls) or bool(self.events_of(key))

    def events_of(self, key: str) -> list[int]:
        """Where the call's events are in the history."""
        return [index for index, each in enumerate(self.inspection.history) if each.key == key]


class Snapshots:
    """Keeps the snapshots that were used last.

    An open page asks again and again, so a journal is read and drawn only when it has changed.
    """

    def __init__(self, client: Client) -> None:
        self._client, self._store = client, client.store
        self._latest = Recent[str, Snapshot](_MOST_SNAPSHOTS)

    def of(self, id: str) -> Snapshot:
        """The instance as it is now. Raises `UnknownInstance`."""
        store, row = self._store, self._client.row(id)
        definition = saved_definition(store, row)
        # These change without a new revision, and so does a row that gets damaged.
        verdicts = [(each.number, each.verdict) for each in store.requests(row.id)]
        pauses, ahead = self._client.pauses(), locks.ahead_of(store, row)
        progress = store.progress([row.uid]) if isinstance(store, KeepsProgress) else None
        texts = hash((row.head, row.input, row.data))
        stamp = row.revision, definition, verdicts, pauses, ahead, progress, texts
        snapshot = self._latest.get(row.uid)
        if snapshot is None or snapshot.stamp != stamp:
            stored = inspection.load(store, row)
            found = inspection.inspect(
                self._client.view(stored.row), definition, stored, pauses, ahead
            )
            snapshot = Snapshot(
                stored.row, stamp, found, definition, _kept(snapshot, found, definition)
            )
        self._latest.put(row.uid, snapshot)
        return snapshot


def _kept(
    old: Snapshot | None, found: Inspection, definition: Definition | None
) -> dict[str, Picture]:
    """The diagrams that are still right."""
    if old and old.definition is definition and old.inspection.history == found.history:
        return old.diagrams
    return {}
