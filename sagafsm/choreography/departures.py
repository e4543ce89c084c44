"""What a peer's commits publish: each instance's progress, and the handovers of those that leave.

The events go into the outbox in the same transaction as the change, so neither exists alone.
"""

from msgspec.structs import replace

from sagafsm.choreography import events
from sagafsm.choreography.directory import Directory
from sagafsm.core import handover, peer_ids
from sagafsm.core.peer_ids import Stop
from sagafsm.core.records import ENDED
from sagafsm.runtime.inflight import ActiveInstance, Saving
from sagafsm.runtime.retry import StoreRetry
from sagafsm.storage import handovers, rows
from sagafsm.stores.protocol import Change, Effects, Outgoing, Store


class Departures:
    def __init__(self, peer: str, store: Store, directory: Directory) -> None:
        self._peer, self._store, self._directory = peer, store, directory
        self._starts: dict[ActiveInstance, Stop] = {}
        """The starts that go to another peer with their next change, without having begun."""
        self._leaving: list[tuple[Change, Effects]] = []
        """Changes of the coming commit that let an instance go, and still lack their handovers."""

    def start_must_leave(self, instance: ActiveInstance) -> bool:
        """Whether a start has to go to another peer before it may begin. If so, it will."""
        if instance not in self._starts:
            definition = instance.quota.definition
            known = self._directory.known(definition.name)
            stop = peer_ids.first_stop(self._peer, definition.version, known, instance.machine.head)
            if stop is None:
                return False
            self._starts[instance] = stop
        return True

    def update_head(self, instance: ActiveInstance) -> None:
        """Record what the next change publishes and, if the instance leaves, who gets it."""
        machine, head = instance.machine, instance.machine.head
        revision = instance.revision + 1
        head.published_count += len(machine.unsaved_history)
        if stop := self._starts.get(instance):
            head.holder = stop.goes_to
            handover.note_copy(head, self._peer, revision if stop.claims else peer_ids.PLACEHOLDER)
            return
        holder = handover.next_holder(machine, instance.next_participant)
        if holder not in (None, self._peer):
            head.holder, instance.due = holder, None
            handover.note_copy(head, self._peer, revision)

    def add_events(self, saving: Saving) -> None:
        """Add to a change all the events that need nothing from the store."""
        change, history, head = saving.change, saving.history, saving.instance.machine.head
        effects = change.effects = change.effects or Effects()
        effects.outgoing += events.announcements(self._peer, change.row, head, history)
        effects.outgoing += events.notices_for_copies(self._peer, change.row, head, history)
        stop = self._starts.pop(saving.instance, None)
        if stop and stop.goes_to:
            start = handovers.of_a_start(self._peer, change.row, stop.route)
            effects.outgoing += events.handover_parts(start, stop.goes_to, head)
        if head.holder and head.data:  # The next peer needs the data, changed or not.
            change.row.data = saving.data
        if head.holder and head.phase != "new":
            self._leaving.append((change, effects))

    async def add_handovers(self, retry: StoreRetry) -> None:
        """Add the handovers of instances that have begun. Their earlier pages are in the store."""
        leaving, self._leaving = self._leaving, []
        if leaving:
            made = await retry.in_thread(lambda: [self._handover(change) for change, _ in leaving])
            for (_, effects), parts in zip(leaving, made, strict=True):
                effects.outgoing += parts

    def _handover(self, change: Change) -> list[Outgoing]:
        row, head = change.row, rows.read_head(change.row.head)
        assert head.holder is not None
        base = handover.revision_at(head, head.holder)
        if head.phase in ENDED:
            # A copy can be purged once its instance has ended, so a repair takes all its past.
            pages = self._pages(change, after=0)
            whole = handovers.Handover(self._peer, row, base, pages[base:], past=pages[:base])
        else:
            sent = replace(row, input="") if base else row  # A copy has the input already.
            whole = handovers.Handover(self._peer, sent, base, self._pages(change, after=base))
        return list(events.handover_parts(whole, head.holder, head))

    def _pages(self, change: Change, *, after: int) -> list[str]:
        """The instance's pages that follow a revision, up to and including this change's."""
        row = change.row
        loaded = [] if change.is_new else self._store.load([row.uid], {row.uid: after})
        stored = [page for _, pages in loaded for page in pages]
        return [*stored[: row.revision - 1 - after], change.page]
