"""Keeps the copies in a peer's or an observer's store up to date with their sagas' progress.

Each function runs in the transaction that ends before the event is acknowledged.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from sagafsm.choreography import events, notes
from sagafsm.choreography.events import Progress
from sagafsm.core import peer_ids
from sagafsm.core.records import ENDED, Head, Page
from sagafsm.storage import rows
from sagafsm.stores.peer_protocol import PeerTransaction
from sagafsm.stores.protocol import Effects, Row
from sagafsm.views import moment


def give_up_id(transaction: PeerTransaction, row: Row) -> None:
    """Free an id for another instance. The one that had it keeps its history."""
    transaction.set_id(row.uid, peer_ids.listed_id(row.id, row.uid))


def mirror(
    transaction: PeerTransaction, effects: Effects, peer: str, all_news: Sequence[Progress]
) -> None:
    """Keep the statuses of a peer's copies up to date, so that `wait` and `purge` work on them.

    Nearly all news is of an instance that has begun and has no followers. That is stored together.
    """
    uids = {news.uid for news in all_news}
    found = {row.uid: row for row in transaction.rows_without_data(uids)}
    followed = notes.FOLLOWERS.subjects(transaction, uids)
    changed: dict[str, Row] = {}
    about_starts = []
    for news in all_news:
        row = changed.get(news.uid) or found.get(news.uid)
        if row is None or news.uid in followed or (head := rows.head_of(row)).phase == "new":
            about_starts.append(news)
        elif head.holder and news.sequence > head.published_count:
            changed[row.uid] = _with_news(row, head, news)
    transaction.set_progress(changed.values())
    for news in about_starts:
        _mirror_to_starts(transaction, effects, peer, news)


def _mirror_to_starts(
    transaction: PeerTransaction, effects: Effects, peer: str, news: Progress
) -> None:
    """Store news that may also concern a start, whether its instance's own or a repeat of it."""
    row = transaction.row_by_uid(news.uid) or transaction.row_by_id(news.id)
    _tell_followers(transaction, effects, peer, news)
    if row is None or not (head := rows.head_of(row)).holder:
        return
    if head.phase == "new":
        relevant = _news_for_a_start(transaction, row, head, news)
    else:
        relevant = [news] if news.uid == row.uid else []
    for each in relevant:
        if each.sequence > head.published_count:
            save_progress(transaction, row, head, each)
            if peer_ids.has_lost_its_id(head):
                _return_id(transaction, row)


def _tell_followers(
    transaction: PeerTransaction, effects: Effects, peer: str, news: Progress
) -> None:
    """Pass news on to the repeated starts that follow its instance.

    Their peers get the news from the bus too, but have dropped it if it came before the start.
    """
    followers = notes.FOLLOWERS.read(transaction, news.uid)
    if followers:
        notes.FOLLOWERS.forget(transaction, news.uid)
    for follower in followers:
        if news.sequence > follower.told_through:
            theirs = replace(news, uid=follower.uid, history=[])
            effects.outgoing += [events.notice(peer, to, theirs) for to in follower.peers]
            follower.told_through = news.sequence
        if news.status not in ENDED:
            notes.FOLLOWERS.add(transaction, news.uid, follower)


def _news_for_a_start(
    transaction: PeerTransaction, row: Row, head: Head, news: Progress
) -> list[Progress]:
    """The news that applies now to the copy of a start, which may turn out to be a duplicate.

    A duplicate follows the instance that had its id, but only the peer where the two meet can
    compare their inputs. If they match, that peer's notice gives the start the other's time of
    creation, and from then on news with that time is its own. News can overtake the notice, so
    what is overheard before it is kept.
    """
    if news.uid == row.uid:
        if news.sequence >= head.published_count and news.created != moment(row.created):
            transaction.set_created(row.uid, news.created.timestamp())
        overheard = notes.OVERHEARD.read(transaction, row.uid)
        notes.OVERHEARD.forget(transaction, row.uid)
        return [news, *(each for each in overheard if each.created == news.created)]
    if news.created == moment(row.created):
        return [news]
    if not head.published_count:
        notes.OVERHEARD.add(transaction, row.uid, news)
    return []


def _return_id(transaction: PeerTransaction, loser: Row) -> None:
    """A start that has lost gives its id back to one that it displaced here, which may have won."""
    for row in transaction.rows_by_id_prefix(loser.saga, peer_ids.listed_prefix(loser.id)):
        if peer_ids.true_id(row.id, row.uid) != loser.id:
            continue
        head = rows.head_of(row)
        if head.phase == "new" and not peer_ids.has_lost_its_id(head):
            give_up_id(transaction, loser)
            transaction.set_id(row.uid, loser.id)
            return


def record(transaction: PeerTransaction, news: Progress) -> None:
    """Add news to an observer's copy. Its revision is the sequence, so any order of events does."""
    row = transaction.row_by_uid(news.uid) or _add_observed(transaction, news)
    page = rows.text(Page(news.entries(), [], []))
    transaction.add_page_unless_present(row.uid, news.sequence, page)
    if news.sequence >= row.revision:
        row.revision = news.sequence
        save_progress(transaction, row, Head(news.state, "forward"), news)


def _add_observed(transaction: PeerTransaction, news: Progress) -> Row:
    """Add an instance that an observer first hears of. Of two with one id, the newer gets it."""
    created = news.created.timestamp()
    row = rows.blank_row(news.uid, news.id, (news.saga, news.version), created)
    if other := transaction.row_by_id(news.id):
        if other.created <= created:
            give_up_id(transaction, other)
        else:
            row.id = peer_ids.listed_id(row.id, row.uid)
    transaction.insert([row])
    return row


def save_progress(transaction: PeerTransaction, row: Row, head: Head, news: Progress) -> None:
    """Put news into `head`, and store that as the row's head."""
    transaction.set_progress([_with_news(row, head, news)])


def _with_news(row: Row, head: Head, news: Progress) -> Row:
    news.update(head)
    updated = news.at.timestamp()
    return replace(row, status=head.status, state=head.state, updated=updated, head=rows.text(head))
