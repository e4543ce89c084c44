"""Sees to the `piles`: offers again what the bus has not taken, and asks peers about the rest."""

import asyncio
import contextlib
import functools
import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

import msgspec

from sagafsm.choreography import events, piles, sending
from sagafsm.choreography.bus import BusConnection
from sagafsm.choreography.events import Confirmation, Question, Receipt
from sagafsm.choreography.piles import Pile
from sagafsm.choreography.sending import Sender
from sagafsm.choreography.troubles import Troubles, described, watched
from sagafsm.runtime.retry import StoreRetry
from sagafsm.stores.peer_protocol import Kept, Move, PeerStore, PeerTransaction

_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 1.0, 15.0
"""Between offers, and between questions. The longest bounds the wait after a trouble's end."""
_LOOK_AGAIN_SECONDS = 2.0
"""Another process of this peer may have died, and left piles behind."""
_SILENT_SECONDS = 10.0
"""The log names a peer that has left a question unanswered for this long."""
_MOST_OFFERED, _OFFERED_UNSEEN = 256, 32
_RECEIPTS_IN_A_QUESTION = 500

_read_receipt = msgspec.json.Decoder(Receipt).decode


@dataclass
class _Answers:
    """What one peer has answered about one saga's events."""

    through: float = -math.inf
    """It has answered about all that was sent by this time."""
    has_missed: bool = False
    came: asyncio.Event = field(default_factory=asyncio.Event)

    async def reach(self, sent_by: float, *, within: float) -> bool:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(within):
                while self.through < sent_by:
                    self.came.clear()
                    await self.came.wait()
        return self.through >= sent_by


class FollowUps:
    """Each pile has a task of its own, which ends when the pile is empty."""

    def __init__(
        self, peer: str, store: PeerStore, connection: BusConnection, troubles: Troubles
    ) -> None:
        self._peer, self._store, self._connection = peer, store, connection
        self._troubles, self._sender = troubles, Sender(connection, troubles)
        self._retry = StoreRetry()
        self._answers: dict[Pile, _Answers] = defaultdict(_Answers)
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._looking = watched(self._look_for_piles())

    async def close(self) -> None:
        tasks = [self._looking, *self._tasks.values()]
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)

    def notice(self, moves: Iterable[Move]) -> None:
        """See to the piles that these events have moved to."""
        for key in {move.pile for move in moves if move.pile}:
            self._see_to(key)

    async def _look_for_piles(self) -> None:
        while True:
            for key in await self._retry.in_thread(self._store.piles):
                self._see_to(key)
            await asyncio.sleep(_LOOK_AGAIN_SECONDS)

    def _see_to(self, key: str) -> None:
        if key not in self._tasks or self._tasks[key].done():
            pile = piles.with_key(key)
            work = self._ask_until_confirmed if pile.reason == "sent" else self._offer_until_taken
            self._tasks[key] = watched(work(key, pile))

    # The events that the bus has not taken.

    async def _offer_until_taken(self, key: str, pile: Pile) -> None:
        """Offer a few events, and twice as many each time that all are taken.

        A broker does not say which queue refused a broadcast, so every offer is a repeat for the
        healthy subscribers. While nothing is taken, they get one repeat for each pause.
        """
        may_be_seen = pile.reason == "unconfirmed" or (
            pile.reason == "refused" and not pile.is_for_a_peer
        )
        count = fewest = 1 if may_be_seen else _OFFERED_UNSEEN
        if pile.reason != "unconfirmed":
            await asyncio.sleep(_FIRST_PAUSE_SECONDS)
        next_pause = _longer(_FIRST_PAUSE_SECONDS)
        while True:
            offered, left = await self._offer(key, count)
            if not offered:
                return
            if left < offered:
                # A queue that takes some events is being read, and soon has room for more.
                next_pause = _FIRST_PAUSE_SECONDS / 10
            if left:
                await asyncio.sleep(next_pause)
                count, next_pause = fewest, _longer(next_pause)
            else:
                count = min(2 * count, _MOST_OFFERED)

    async def _offer(self, key: str, count: int) -> tuple[int, int]:
        """Try a pile's next events. Returns how many there were, and how many are back in it."""
        store, sender = self._store, self._sender
        found = await self._retry.in_thread(lambda: store.pile(key, count, store.now()))
        if not found:
            return 0, 0
        tasks = {each: asyncio.create_task(sender.send(each, found[each])) for each in found}
        try:
            await asyncio.wait(tasks.values(), timeout=sending.LONGEST_TRY_SECONDS)
        finally:
            for task in tasks.values():
                task.cancel()
        # Those that stay go to the back, so one that is always refused blocks no other.
        turn = store.now()
        moves = [sender.fate_of(tasks[each], found[each]).move(each, turn) for each in found]
        await self._retry.in_thread(lambda: store.move_events([], moves))
        self.notice(moves)
        return len(moves), sum(move.pile == key for move in moves)

    # The events that the bus has, and their peer has not confirmed.

    async def _ask_until_confirmed(self, key: str, pile: Pile) -> None:
        """Ask about the whole pile, and again only once the peer has answered."""
        answers, pause = self._answers[pile], _FIRST_PAUSE_SECONDS
        while await self._retry.in_thread(lambda: self._store.receipts(key, 1)):
            sent_by = self._store.now()
            await asyncio.sleep(pause)  # Another process of the peer may still be storing them.
            answers.has_missed = False
            await self._ask_about_all(key, pile, sent_by)
            await self._wait_for_answer(key, pile, sent_by)
            # A peer whose store cannot write an event misses it each time.
            pause = _longer(pause) if answers.has_missed else _FIRST_PAUSE_SECONDS

    async def _ask_about_all(self, key: str, pile: Pile, sent_by: float) -> None:
        last: Kept | None = None
        while True:
            read = functools.partial(self._store.receipts, key, _RECEIPTS_IN_A_QUESTION, last)
            page = [each for each in await self._retry.in_thread(read) if each.turn <= sent_by]
            is_last = len(page) < _RECEIPTS_IN_A_QUESTION
            receipts = {each.number: _receipt_of(each) for each in page}
            if not await self._ask(pile, sent_by, receipts, is_last=is_last) or is_last:
                return
            last = page[-1]

    async def _wait_for_answer(self, key: str, pile: Pile, sent_by: float) -> None:
        """The question may be lost too, so empty ones follow it until one is answered."""
        pause, silence = _longer(_FIRST_PAUSE_SECONDS), 0.0
        while not await self._answers[pile].reach(sent_by, within=pause):
            oldest = await self._retry.in_thread(lambda: self._store.receipts(key, 1))
            if not oldest or oldest[0].turn > sent_by:
                break  # Another process of this peer has got the answer.
            silence, pause = silence + pause, _longer(pause)
            if silence >= _SILENT_SECONDS:
                self._troubles.warn(
                    pile,
                    f"Peer '{pile.name}' has not confirmed events of saga '{pile.saga}' for "
                    f"{silence:,.0f} s, so they are kept. It is down or behind, or runs 0.1.0.",
                )
            await self._ask(pile, max(sent_by, self._store.now()), {}, is_last=True)
        self._troubles.end(pile, f"Peer '{pile.name}' answers again.")

    async def _ask(
        self, pile: Pile, sent_by: float, receipts: dict[int, Receipt], *, is_last: bool
    ) -> bool:
        """False if the bus has not taken the question."""
        body = events.asking(Question(pile.saga, self._peer, sent_by, is_last, receipts))
        try:
            async with asyncio.timeout(sending.LONGEST_TRY_SECONDS):
                await self._connection.send(events.mailbox_of(pile.name or "", pile.saga), body)
        except Exception as error:
            message = f"The bus takes no question for {pile.destination}: {described(error)}"
            self._troubles.warn(("question", pile), message)
            return False
        return True

    def hear(self, answer: Confirmation) -> None:
        """Take note of an answer that `settle` has written to the store."""
        answers = self._answers[piles.for_peer("sent", answer.saga, answer.peer)]
        if answer.missing:
            answers.has_missed = True
            lost = piles.for_peer("unconfirmed", answer.saga, answer.peer)
            self._troubles.warn(
                ("lost", lost),
                f"Peer '{answer.peer}' lacks events of saga '{answer.saga}' that were sent to it, "
                "so they are sent again. Its queue has lost them, or they are in its dead letters.",
            )
            self._see_to(piles.key_of(lost))
        if answer.is_last:
            answers.through = max(answers.through, answer.sent_by)
            answers.came.set()


def settle(transaction: PeerTransaction, answer: Confirmation) -> None:
    """Forget the events that have arrived, and put those that have not back in line.

    An event that was sent again after the question is left alone.
    """
    sent = piles.key_of(piles.for_peer("sent", answer.saga, answer.peer))
    lost = piles.key_of(piles.for_peer("unconfirmed", answer.saga, answer.peer))
    transaction.move_from_pile(sent, answer.arrived, answer.sent_by, to=None)
    transaction.move_from_pile(sent, answer.missing, answer.sent_by, to=lost)


def _receipt_of(kept: Kept) -> Receipt:
    try:
        return _read_receipt(kept.receipt or "")
    except ValueError:
        return Receipt("damaged")  # No peer has this, so the event is sent again.


def _longer(pause: float) -> float:
    return min(max(2 * pause, _FIRST_PAUSE_SECONDS), _LONGEST_PAUSE_SECONDS)
