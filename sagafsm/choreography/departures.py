"""What a peer's commits publish: each instance's progress, and the handovers of those that leave.

The events go into the outbox in the same transaction as the change, so neither exists alone.
"""

from collections.abc import Iterator

from msgspec.structs import replace

from sagafsm.choreography import events
from sagafsm.choreography.directory import Directory
from sagafsm.choreography.troubles import log
from sagafsm.core import handover, peer_ids
from sagafsm.core.peer_ids import Stop
from sagafsm.core.records import ENDED, Head
from sagafsm.runtime.inflight import ActiveInstance, Saving
from sagafsm.runtime.retry import StoreRetry
from sagafsm.storage import handovers, rows
from sagafsm.stores.peer_protocol import PeerStore
from sagafsm.stores.protocol import Change, Effects, Outgoing


class Departures:
    def __init__(self, peer: str, store: PeerStore, directory: Directory) -> None:
        self._peer, self._store, self._directory = peer, store, directory
        self._starts: dict[ActiveInstance, Stop] = {}
        """The starts that go to another peer with their next change, without having begun."""
        self._leaving: list[tuple[Change, Head, Effects]] = []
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
            self._leaving.append((change, rows.read_head(change.row.head), effects))

    async def add_handovers(self, retry: StoreRetry) -> None:
        """Add the handovers of instances that have begun. Their earlier pages are in the store."""
        leaving, self._leaving = self._leaving, []
        if not leaving:
            return
        after = {
            change.row.uid: _first_page_after(head)
            for change, head, _ in leaving
            if not change.is_new
        }
        stored = await retry.in_thread(lambda: self._store.pages(after)) if after else {}
        for change, head, effects in leaving:
            effects.outgoing += self._handover(change, head, stored.get(change.row.uid, []))

    def _handover(self, change: Change, head: Head, stored: list[str]) -> Iterator[Outgoing]:
        assert head.holder is not None
        row, base = change.row, handover.revision_at(head, head.holder)
        if "" in stored:
            message = "%s %r has a damaged journal, so peer '%s' will set its handover aside."
            log.error(message, row.saga, row.id, head.holder)
        # A runner that has lost the instance may find later pages. Its change will be refused.
        pages = [*stored[: row.revision - 1 - _first_page_after(head)], change.page]
        if head.phase in ENDED:
            whole = handovers.Handover(self._peer, row, base, pages[base:], past=pages[:base])
        else:
            sent = replace(row, input="") if base else row  # A copy has the input already.
            whole = handovers.Handover(self._peer, sent, base, pages)
        return events.handover_parts(whole, head.holder, head)


def _first_page_after(head: Head) -> int:
    """The revision after which a handover's pages begin.

    A copy can be purged once its instance has ended, so a repair takes all its past.
    """
    return 0 if head.phase in ENDED else handover.revision_at(head, head.holder or "")
