"""`Choreography`: the policy that makes a runner a peer."""

import contextlib
from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence

from msgspec.structs import replace

from sagafsm import limits
from sagafsm.choreography import copies, events, follow_ups, receipts, roles
from sagafsm.choreography.bus import Bus, BusConnection
from sagafsm.choreography.departures import Departures
from sagafsm.choreography.directory import Directory
from sagafsm.choreography.events import Confirmation, Forwarded, Part, PeerEvent, Progress, Question
from sagafsm.choreography.inbox import Inbox
from sagafsm.choreography.outbox import Outbox
from sagafsm.choreography.receiving import Receiver
from sagafsm.client.masking import sensitive_fields
from sagafsm.core.cancelling import NEEDS_A_COORDINATOR
from sagafsm.core.events import Answer, Signal, Trigger, Wake
from sagafsm.core.handover import peers
from sagafsm.core.machine import Machine
from sagafsm.core.peer_ids import true_id
from sagafsm.definition import Definition
from sagafsm.definition.graph import Paths
from sagafsm.dsl.saga import definition_of
from sagafsm.errors import DefinitionError
from sagafsm.messages import Command
from sagafsm.runtime.inflight import ActiveInstance, Saving
from sagafsm.runtime.policy import Policy, ScreenedRequests
from sagafsm.runtime.retry import StoreRetry
from sagafsm.storage import rows
from sagafsm.stores.peer_protocol import PeerTransaction
from sagafsm.stores.protocol import HAS_MAIL, Claim, Effects, Posted, SagaKey, Store
from sagafsm.transports.bus import trouble_of
from sagafsm.validation import check, refuse_errors, runnable
from sagafsm.validation.choreography import needs_coordinator
from sagafsm.validation.findings import Finding, finding, listed
from sagafsm.validation.handlers import handler_flaws

_NO_SIGNALS = "signals need a coordinator; with choreography, use reply on a step that is PENDING"
_NO_HOLDER = "no peer has the instance; look for its handover among the dead letters"


def _refuse_sensitive(definition: Definition) -> None:
    if fields := sensitive_fields(definition):
        raise DefinitionError(
            f"Saga '{definition.name}' has the sensitive field {fields[0]}, and peers pass all its "
            "data to each other in the clear. Fix: run it with a coordinator, or keep a reference "
            "in the field. If that is meant, pass allow_plaintext=True (--allow-plaintext)."
        )


class Choreography(Policy):
    """The runner calls only the participant `peer`, and hands instances over for all others."""

    def __init__(self, peer: str, bus: Bus, *, allow_plaintext: bool = False) -> None:
        self._peer, self._bus, self._allow_plaintext = peer, bus, allow_plaintext
        self.reachable = (peer,)
        self._connection: BusConnection | None = None
        self._confirmations: deque[Confirmation] = deque()
        """The inbox's thread leaves them here for the event loop."""
        self._has_outgoing = False
        """Whether the inbox has put events into the outbox."""

    def checked_definitions(
        self, sagas: Iterable[object], participants: Mapping[str, object]
    ) -> dict[SagaKey, Definition]:
        definitions = [definition_of(saga) for saga in sagas]
        if any(self._peer_errors(each, participants, definitions) for each in definitions):
            # One message lists these together with the errors that any runner would find.
            refuse_errors(
                found
                for each in definitions
                for found in (*check(each), *self._peer_errors(each, participants, definitions))
            )
        checked = runnable(definitions)
        if not self._allow_plaintext:
            for definition in definitions:
                _refuse_sensitive(definition)
        known = [name for each in definitions for name in peers(each)]
        if self._peer not in known and participants[self._peer] is not None:
            raise DefinitionError(
                f"No step goes to '{self._peer}'; the participants are {listed(known)}. "
                "For a peer that only starts sagas, pass None as its handlers."
            )
        return checked

    def _peer_errors(
        self, definition: Definition, handlers: Mapping[str, object], beside: list[Definition]
    ) -> list[Finding]:
        """What needs a coordinator, and what is wrong with this peer's own handlers."""
        flaws = [*needs_coordinator(Paths(definition))]
        flaws += handler_flaws(definition, handlers, self._peer, beside=beside)
        findings = [finding(definition, flaw) for flaw in flaws]
        return [each for each in findings if each.severity == "error"]

    def prepare(self, store: Store, definitions: Mapping[SagaKey, Definition]) -> None:
        self._store = roles.dedicate(store, f"peer '{self._peer}'")
        self._directory = Directory(self._peer, store, self._store, definitions)
        self._departures = Departures(self._peer, self._store, self._directory)
        self._sagas = list(dict.fromkeys(name for name, _ in definitions))
        self._claimed_copies: list[tuple[Claim, Effects]] = []
        """The copies that the current poll has claimed, each with the verdicts on its requests."""

    # The bus.

    @property
    def trouble(self) -> str | None:
        """Why the bus is out of reach just now, or None."""
        return trouble_of(self._connection)

    async def open(self, stack: contextlib.AsyncExitStack, poll_soon: Callable[[], None]) -> None:
        outbox: Outbox | None = None

        def on_commit() -> None:
            poll_soon()
            if outbox:
                if self._has_outgoing:
                    self._has_outgoing = False
                    outbox.wake()
                while self._confirmations:
                    outbox.follow_ups.hear(self._confirmations.popleft())

        inbox = Inbox(self._store, self._receive, on_commit)
        stack.push_async_callback(inbox.close)
        mailboxes = [events.mailbox_of(self._peer, saga) for saga in self._sagas]
        connection = self._connection = await self._bus.join(mailboxes, inbox.receive)
        stack.push_async_callback(connection.close)
        outbox = self._outbox = Outbox(self._peer, self._store, connection)
        stack.push_async_callback(outbox.stop)

    def _receive(
        self, transaction: PeerTransaction, effects: Effects, group: Sequence[PeerEvent]
    ) -> None:
        """Events may come in any order, except that a question follows what it asks about."""
        receiver = Receiver(transaction, effects, self._peer, self._directory)
        receiver.take_parts([event for event in group if isinstance(event, Part)])
        if news := [event for event in group if isinstance(event, Progress)]:
            copies.mirror(transaction, effects, self._peer, news)
        for event in group:
            match event:
                case Progress(history=[]):  # It is a notice, which its sender will ask about.
                    receipts.note_arrival(transaction, receipts.receipt_for(event))
                case Forwarded():
                    receiver.take_answer(event, self._store.now())
                case Question():
                    receipts.answer(transaction, effects, self._peer, event)
                case Confirmation():
                    follow_ups.settle(transaction, event)
                    self._confirmations.append(event)
        self._has_outgoing |= bool(effects.outgoing)

    # The instances that this peer has.

    def diverts_start(self, instance: ActiveInstance, event: Trigger) -> bool:
        head = instance.machine.head
        head.peer_revisions = head.peer_revisions or {}  # It is among peers from its first move.
        if not self._departures.start_must_leave(instance):
            return False
        if not isinstance(event, Wake):  # It is a request, which the copy will have to judge.
            instance.due = HAS_MAIL
        return True

    def amend_command(self, machine: Machine, command: Command) -> Command:
        id = true_id(machine.id, machine.uid)
        return command if id == machine.id else replace(command, saga_id=id)

    def screen(self, requests: Iterable[Posted]) -> ScreenedRequests:
        # A reply that another peer has passed on may be older than those stored before it.
        in_order = sorted(requests, key=lambda each: each.sent)
        return ScreenedRequests(
            to_judge=[each for each in in_order if each.kind != "cancel"],
            refused=[(each, NEEDS_A_COORDINATOR) for each in in_order if each.kind == "cancel"],
        )

    def before_change(self, instance: ActiveInstance) -> None:
        self._departures.update_head(instance)

    def amend_change(self, saving: Saving) -> None:
        self._departures.add_events(saving)

    async def before_commit(self, retry: StoreRetry) -> None:
        await self._departures.add_handovers(retry)

    def after_commit(self) -> None:
        self._outbox.wake()

    # The copies of instances that other peers have.

    def take_copy(self, claim: Claim, holder: str, requests: list[Posted]) -> None:
        """An answer follows the instance to its holder. Any other request is refused."""
        effects = Effects()
        for posted in requests:
            request = rows.request_of(posted)
            if request is None:
                rows.refuse_unreadable(effects, posted)
            elif isinstance(request, Signal):
                rows.refuse_signal(effects, posted, request, _NO_SIGNALS)
            elif not isinstance(request, Answer):
                reason = f"peer '{holder}' has the instance; use its store"
                rows.add_verdict(effects, posted, refusal=reason)
            elif request.hops >= limits.HOPS:
                rows.refuse_and_keep(effects, posted, _NO_HOLDER, kind="reply")
            else:
                answer = replace(request, hops=request.hops + 1)
                id = true_id(claim.id, claim.uid)
                forwarded = Forwarded(id, answer, posted.sent, claim.uid)
                event = events.forwarding(self._peer, claim.saga, holder, posted.number, forwarded)
                effects.outgoing.append(event)
                rows.add_verdict(effects, posted, remark=f"It was passed on to '{holder}'.")
        self._claimed_copies.append((claim, effects))

    async def after_poll(self, runner: str, retry: StoreRetry) -> None:
        claimed, self._claimed_copies = self._claimed_copies, []

        def release() -> None:
            with self._store.transaction() as transaction:
                for claim, effects in claimed:
                    # If the instance has come back meanwhile, its requests stay for it to judge.
                    if transaction.release(runner, claim):
                        transaction.write_effects(effects)

        if claimed:
            await retry.in_thread(release)
            self._outbox.wake()
