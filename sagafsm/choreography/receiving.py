"""What a peer writes to its store when an instance, or an answer for one, arrives.

`core.peer_ids.contest` decides between two instances that have the same id, and `Receiver._admit`
carries out its ruling.
"""

import contextlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from sagafsm.choreography import copies, events, notes, receipts
from sagafsm.choreography.directory import Directory
from sagafsm.choreography.events import Forwarded, Part, Progress
from sagafsm.core import peer_ids
from sagafsm.core.handover import note_copy
from sagafsm.core.peer_ids import Contender, Route
from sagafsm.core.records import ENDED, Head
from sagafsm.errors import BadData
from sagafsm.storage import handovers, rows
from sagafsm.storage.handovers import Handover
from sagafsm.stores.peer_protocol import PeerTransaction
from sagafsm.stores.protocol import HAS_MAIL, Effects, Row

_FINAL_SEQUENCE = handovers.LARGEST_COUNT
"""The sequence of news that no other news may replace."""
_FORWARDED_TTL = 30 * 86400.0
"""How long an answer from another peer waits for its instance to arrive."""


class _Newcomer(NamedTuple):
    """A whole instance of which this store has no copy. Its `head` is as it arrived."""

    row: Row
    head: Head
    pages: list[str]


class Receiver:
    """Takes events into a peer's store, in the transaction before their acknowledgement."""

    def __init__(
        self, transaction: PeerTransaction, effects: Effects, peer: str, directory: Directory
    ) -> None:
        self._transaction, self._effects = transaction, effects
        self._peer, self._directory = peer, directory

    def take_answer(self, forwarded: Forwarded, now: float) -> None:
        """Store an answer as a request. Its instance may be on its way, or have another id."""
        is_new = receipts.note_arrival(self._transaction, receipts.receipt_for(forwarded))
        if not is_new and forwarded.sent:  # Without its time, it may be another reply.
            return
        uid = rows.uid_in_key(forwarded.answer) or forwarded.uid
        listed_id = self._transaction.id_of(uid) if uid else None
        sent = min(now, forwarded.sent or now)
        post = rows.post_of(listed_id or forwarded.id, forwarded.answer, sent, keep=False)
        self._effects.posts.append(replace(post, expires=now + _FORWARDED_TTL))

    def take_parts(self, parts: Sequence[Part]) -> None:
        """Take instances over once their handovers are whole. A repeated handover does nothing."""
        for group in _each_instance_once(parts):
            whole = [(part, text) for part in group if (text := self._whole_text(part)) is not None]
            revisions = {part.uid: part.revision for part, _ in whole}
            new = self._transaction.raise_received_revisions(revisions)
            taken = [self._take_over(part, text) for part, text in whole if part.uid in new]
            self._admit_all([newcomer for newcomer in taken if newcomer])

    def _take_over(self, part: Part, text: str) -> _Newcomer | None:
        """Store a handover, or else return its instance, which has yet to be admitted."""
        handover, head = handovers.read(part.uid, part.revision, text)
        head.holder = None
        row = replace(handover.row, head=rows.text(head), due=HAS_MAIL, owner=None)
        self._index(row)
        if handover.route:
            self._pass_through(handover.route, row, head)
        elif not self._update_copy(handover, row):
            if len(handover.past) < handover.base:
                raise BadData(
                    f"unmatched: '{row.id}' came back, but this store no longer has its past"
                )
            return _Newcomer(row, head, [*handover.past, *handover.pages])
        return None

    def _index(self, row: Row) -> None:
        """Other peers have changed the data. A store indexes nothing for a row that it lacks."""
        definition = self._directory.definition((row.saga, row.version))
        if definition and definition.index:
            with contextlib.suppress(ValueError):  # A runner names the instance as damaged.
                indexed = rows.indexed_of(definition, row.uid, rows.data_text(row))
                self._effects.indexed.append(indexed)

    def _whole_text(self, part: Part) -> str | None:
        """The handover's text, or None if other parts of it are missing or have been used."""
        if part.count == 1:
            return part.text
        if self._transaction.received_revision(part.uid) >= part.revision:
            return None
        if self._transaction.add_part(part.uid, part.revision, part.number, part.text) < part.count:
            return None
        return "".join(self._transaction.take_parts(part.uid, part.revision))

    def _update_copy(self, handover: Handover, row: Row) -> bool:
        """Make this peer's copy the instance again. False if there is none, as after a purge."""
        base = handover.base
        if not (base and self._transaction.advance(row, from_revision=base)):
            return False
        self._transaction.add_pages(_numbered(row.uid, handover.pages, base + 1))
        return True

    def _pass_through(self, route: Route, row: Row, head: Head) -> None:
        """Take a start through this stop of its route. That needs no definition of its version."""
        stop = peer_ids.stop_at(self._peer, route, self._directory.known(row.saga), head)
        self._directory.learn(self._transaction, row.saga, stop.route or route)
        row.revision += 1
        leaving = replace(head, holder=stop.goes_to, peer_revisions=head.peer_revisions or {})
        if stop.claims:
            note_copy(leaving, self._peer, row.revision)
        row.head = rows.text(leaving)
        if stop.goes_to and not self._transaction.has_pending_requests(row.id):
            # No runner here may have its version, and a copy that stays due cannot be purged.
            row.due = None
        onward = handovers.of_a_start(self._peer, row, stop.route)
        if stop.claims and not self._admit(row, head, onward.pages):
            return
        if stop.goes_to:
            self._effects.outgoing += events.handover_parts(onward, stop.goes_to, leaving)

    def _admit_all(self, newcomers: list[_Newcomer]) -> None:
        """Those whose ids are free, as nearly all are, are stored together."""
        added = self._transaction.insert([each.row for each in newcomers])
        journals = [_numbered(row.uid, pages) for row, _, pages in newcomers if row.uid in added]
        self._transaction.add_pages([page for journal in journals for page in journal])
        for each in newcomers:
            if each.row.uid not in added:
                self._admit(*each)

    def _admit(self, row: Row, head: Head, pages: list[str]) -> bool:
        """Store a whole instance, whose `head` is as it arrived. False if it is turned away."""
        transaction, newcomer = self._transaction, Contender(row.saga, row.input, head)
        # Another process can take the id between a look and the next insert: then look again.
        while not transaction.insert([row]):
            own_copy = transaction.row_by_uid(row.uid)
            if own_copy and rows.head_of(own_copy).phase != "new":
                raise BadData(f"unmatched: '{row.id}' arrived as new, but this store has it")
            other = transaction.row_by_id(row.id)
            if other and other.uid != row.uid:
                resident = Contender(other.saga, other.input, rows.head_of(other))
                match peer_ids.contest(self._peer, resident, newcomer):
                    case "turn_away":
                        self._turn_away(row, newcomer, other, resident)
                        return False
                    case "displace":
                        self._displace(other, resident, row, newcomer)
                    case "rename":
                        row = replace(row, id=peer_ids.listed_id(row.id, row.uid))
            if own_copy:
                self._delete_start(own_copy)
        transaction.add_pages(_numbered(row.uid, pages))
        return True

    def _turn_away(
        self, loser_row: Row, loser: Contender, winner_row: Row, winner: Contender
    ) -> Progress:
        """Tell the peers that have a copy of a start that it will not run, and return that news.

        A repeat of the winner shows the winner's progress from now on. Any other start ends.
        """
        peers = list(loser.head.peer_revisions or ())
        if self._directory.is_repeat(loser, of=winner):
            news = replace(events.progress(self._peer, winner_row, winner.head), uid=loser_row.uid)
            if news.status not in ENDED:
                follower = notes.Follower(loser_row.uid, peers, news.sequence)
                notes.FOLLOWERS.add(self._transaction, winner_row.uid, follower)
        else:
            ending = events.progress(self._peer, loser_row, peer_ids.losers_head(loser_row.state))
            news = replace(ending, sequence=_FINAL_SEQUENCE)
        self._effects.outgoing += [events.notice(self._peer, to, news) for to in peers]
        return news

    def _displace(
        self, loser_row: Row, loser: Contender, winner_row: Row, winner: Contender
    ) -> None:
        """Take the id from the instance that has it in this store."""
        is_a_start = loser.head.phase == "new"
        if is_a_start and not loser.head.holder:
            # It has not set out, so no other peer will judge it. Retiring it stops its runner too.
            note_copy(loser.head, self._peer, peer_ids.PLACEHOLDER)
            news = self._turn_away(loser_row, loser, winner_row, winner)
            copies.save_progress(self._transaction, loser_row, loser.head, news)
            self._transaction.retire(loser_row.uid)
        if is_a_start and self._directory.is_repeat(loser, of=winner):
            self._delete_start(loser_row)
        else:
            copies.give_up_id(self._transaction, loser_row)

    def _delete_start(self, row: Row) -> None:
        self._transaction.delete(row.uid)
        notes.OVERHEARD.forget(self._transaction, row.uid)


def _each_instance_once(parts: Sequence[Part]) -> Iterable[list[Part]]:
    """Groups in which no two parts are of one instance. Each instance's parts keep their order."""
    groups: dict[int, list[Part]] = defaultdict(list)
    seen: Counter[str] = Counter()
    for part in parts:
        seen[part.uid] += 1
        groups[seen[part.uid]].append(part)
    return groups.values()


def _numbered(uid: str, pages: list[str], first_revision: int = 1) -> list[tuple[str, int, str]]:
    return [(uid, revision, page) for revision, page in enumerate(pages, first_revision)]
