"""Where a peer's runner differs from any other: it lets instances go to other peers."""

from collections.abc import Callable, Container, Iterable

from msgspec.structs import replace

from sagafsm import limits
from sagafsm.choreography import events
from sagafsm.choreography.directory import Directory
from sagafsm.core.decision import Decision
from sagafsm.core.events import Answer, Signal, Trigger, Wake
from sagafsm.core.handover import Stop, next_holder, plan_route, stop_at, true_id
from sagafsm.core.machine import Machine
from sagafsm.core.records import ENDED
from sagafsm.runtime.holding import Held, Unsaved
from sagafsm.runtime.pump import Pump
from sagafsm.runtime.workbench import Saving, Workbench
from sagafsm.storage import rows
from sagafsm.stores.protocol import HAS_MAIL, Change, Claim, DeadLetter, Effects, Posted
from sagafsm.stores.sql.store import SqlStore

NO_CANCEL = "cancel needs a coordinator; with choreography, give the saga a deadline="
NO_SIGNAL = "signals need a coordinator; with choreography, use reply on a step that is PENDING"


class PeerBench(Workbench):
    name: str
    directory: Directory
    leaving: dict[Held, Stop]
    """The starts that go to another peer with their next commit, without having begun."""

    def apply(self, held: Held, event: Trigger, reach: Container[str] | None) -> Decision | None:
        machine = held.machine
        if machine.head.phase == "new" and (stop := self.leaving.get(held) or self._way_on(held)):
            self.leaving[held] = stop
            if not isinstance(event, Wake):  # A request, which the copy will have to judge.
                held.due = HAS_MAIL
            self.touch(held)
            return None
        decision = super().apply(held, event, reach)
        if decision and (id := true_id(machine.id, machine.uid)) != machine.id:
            for number, command in decision.commands:
                held.flights[number].command = replace(command, saga_id=id)
        return decision

    def _way_on(self, held: Held) -> Stop | None:
        """Where a start has to go before it may begin. None if it begins here and now."""
        saga, version = held.lane.definition.name, held.lane.definition.version
        first, seen = (
            self.directory.first_peer(saga, version),
            held.machine.head.peer_revisions or {},
        )
        if first is None or (first == self.name and seen.get(self.name)):
            return None
        if first != self.name:
            return Stop(None, claims=False, goes_to=first)
        known = self.directory.known(saga)
        stop = stop_at(self.name, plan_route(version, known), known, seen)
        return stop if stop.goes_to else None

    def catch_up(self, held: Held, requests: Iterable[Posted], *, is_claimed: bool) -> None:
        others = []
        # A reply that another peer has passed on may be older than those stored before it.
        for posted in sorted(requests, key=lambda each: each.sent):
            if posted.kind == "cancel":
                self.judged(held, posted, NO_CANCEL, None)
            else:
                others.append(posted)
        super().catch_up(held, others, is_claimed=is_claimed)

    def _saving(self, held: Held, unsaved: Unsaved, now: float) -> Saving:
        machine, head = held.machine, held.machine.head
        head.published_count += len(machine.unsaved_history)
        if stop := self.leaving.pop(held, None):
            head.holder = stop.goes_to
            head.peer_revisions = (head.peer_revisions or {}) | {
                self.name: held.revision + 1 if stop.claims else 0
            }
        elif (holder := next_holder(machine, held.elsewhere)) not in (None, self.name):
            head.holder, held.due = holder, None
            head.peer_revisions = (head.peer_revisions or {}) | {self.name: held.revision + 1}
        saving = _, _, change, history, data = super()._saving(held, unsaved, now)
        change.effects = change.effects or Effects()
        change.effects.outgoing += events.announcements(self.name, change.row, head, history)
        if head.status in ENDED and history:
            change.effects.outgoing += events.repair_notices(self.name, change.row, head, history)
        if stop and stop.goes_to:
            baton = events.baton_of_a_start(self.name, change.row, stop.route)
            change.effects.outgoing += events.handover(baton, stop.goes_to, head)
        if head.holder and head.data:
            change.row.data = data
        return saving


class PeerPump(Pump):
    bench: PeerBench
    _store: SqlStore
    published: Callable[[], None]
    _copies: list[tuple[Claim, Effects]]

    def _write(self, changes: list[Change], effects: Effects) -> set[str]:
        return super()._write([self._with_baton(change) for change in changes], effects)

    def _with_baton(self, change: Change) -> Change:
        """The next peer gets the pages that it lacks, in the commit that lets the instance go."""
        row, head = change.row, rows.read_head(change.row.head)
        if not head.holder or head.phase == "new" or change.effects is None:
            return change
        base = (head.peer_revisions or {}).get(head.holder, 0)
        # A copy can be purged once its instance has ended, so a repair takes its whole past along.
        skipped = 0 if head.phase in ENDED else base
        stored = [] if change.is_new else self._store.load([row.uid], {row.uid: skipped})
        pages = [*(stored[0][1] if stored else [])[: row.revision - 1 - skipped], change.page]
        past, pages = pages[: base - skipped], pages[base - skipped :]
        sent = replace(row, input="") if skipped else row
        baton = events.Baton(self.bench.name, sent, base, pages, past)
        outgoing = [*change.effects.outgoing, *events.handover(baton, head.holder, head)]
        return replace(change, effects=replace(change.effects, outgoing=outgoing))

    async def _commit(self) -> None:
        await super()._commit()
        self.published()

    def _pass_on(self, claim: Claim, machine: Machine, requests: list[Posted]) -> None:
        """A request came for a copy. An answer follows the instance; anything else is refused."""
        holder, effects = machine.head.holder or "", Effects()
        for posted in requests:
            if (answer := rows.request_of(posted)) is None:
                rows.refuse_unreadable(effects, posted)
            elif isinstance(answer, Answer) and answer.hops >= limits.HOPS:
                reason = "no peer has the instance; look for its handover among the dead letters"
                effects.verdicts.append((posted.number, "refused", reason))
                letter = DeadLetter(posted.sent, "reply", reason, posted.body, claim.id)
                effects.dead_letters.append(letter)
            elif isinstance(answer, Answer):
                id, answer = true_id(claim.id, claim.uid), replace(answer, hops=answer.hops + 1)
                forwarded = events.Forwarded(id, answer, posted.sent, claim.uid)
                name, number = self.bench.name, posted.number
                effects.outgoing.append(
                    events.forwarding(name, claim.saga, holder, number, forwarded)
                )
                effects.verdicts.append((number, "accepted", f"It was passed on to '{holder}'."))
            else:
                elsewhere = f"peer '{holder}' has the instance; use its store"
                reason = NO_SIGNAL if isinstance(answer, Signal) else elsewhere
                effects.verdicts.append((posted.number, "refused", reason))
                if isinstance(answer, Signal):
                    letter = DeadLetter(
                        posted.sent, "signal", reason, answer.payload, claim.id, answer.name
                    )
                    effects.dead_letters.append(letter)
        self._copies.append((claim, effects))

    async def _poll(self) -> None:
        self._copies = []
        await super()._poll()
        if self._copies:
            await self._persist(self._let_copies_go)
            self.published()

    def _let_copies_go(self) -> None:
        """If the instance has come back meanwhile, its requests are still there for it."""
        with self._store.writing() as session:
            for claim, effects in self._copies:
                if session.run(
                    "UPDATE {t}instances SET owner = NULL "
                    "WHERE uid = ? AND owner = ? AND revision = ? RETURNING uid",
                    *(claim.uid, self._runner, claim.revision),
                ):
                    self._store.write_effects(session, effects)
