"""`KeyedStore`: the one place where text is encrypted on its way into a store, and decrypted.

Runners, clients, peers and the console all use their store through one. Without keys it passes
writes on untouched, and only sees to it that this process keeps away from an encrypted store.
"""

from collections.abc import Awaitable, Collection, Mapping, Sequence
from typing import cast

from msgspec.structs import replace

from sagafsm.storage import held_replies
from sagafsm.storage.encrypting import Texts
from sagafsm.storage.key_check import KeyCheck
from sagafsm.storage.keyring import Damaged, Keyring, Keys, MissingKey
from sagafsm.storage.progress import KeyedProgress
from sagafsm.stores import StoreAddress, open_store
from sagafsm.stores.channel import CommitChannel, HasCommitChannel
from sagafsm.stores.indexes import KeepsIndexes
from sagafsm.stores.lines import KeepsLines
from sagafsm.stores.locks import Ahead, KeepsLocks
from sagafsm.stores.news import News
from sagafsm.stores.progress import KeepsProgress
from sagafsm.stores.protocol import (
    Change,
    Claim,
    DeadLetter,
    Effects,
    Line,
    Post,
    Posted,
    Query,
    Room,
    Row,
    SagaKey,
    Store,
    Ticket,
)
from sagafsm.stores.settings import KeepsSettings
from sagafsm.stores.sql.store import SqlStore
from sagafsm.stores.waits import Held, ListsWaits, LockQueue

_WITHOUT_USERS_TEXT = (
    "name",
    "read_only",
    *("editions", "add_edition", "renew_editions"),
    *("setting", "set_setting"),
    *("settings", "delete_setting", "fill_index", "drop_index"),
    "purge_batch",
    "call_with",
    "survey",
    *("follow_clock", "next_due", "is_any_owned"),
    *("lines", "backlog", "pause", "resume", "pauses"),
)
"""What a store may have beyond `Store`, and needs no encryption. The wrapper has each of these
exactly if its store does. An ability that carries users' text needs a method here instead."""


def keyed(store: StoreAddress | Store, keys: Keys | None = None, **options: bool) -> "KeyedStore":
    """A store with these keys, or those in the environment. Raises `MissingKey`.

    An address is opened with `open_store` and its `options`, and is then the caller's to close.
    """
    if isinstance(store, KeyedStore):
        return store if keys is None else KeyedStore(store.inner, Keyring(keys))
    keyring = Keyring(keys)  # A malformed key is refused before a store is created.
    if isinstance(store, Store):
        return KeyedStore(store, keyring)
    opened = open_store(store, **options)
    try:
        return KeyedStore(opened, keyring)
    except BaseException:
        opened.close()
        raise


class KeyedStore:
    """A `Store` that keeps its texts in `inner`, encrypted if the keyring has a key."""

    def __init__(self, inner: Store, keyring: Keyring) -> None:
        self.inner, self._keyring = inner, keyring
        self.encrypts = bool(keyring.ids)
        self.keeps_locks = isinstance(inner, KeepsLocks)
        self._waits = inner if isinstance(inner, ListsWaits) else None
        self.lists_waits = self._waits is not None
        self.posts_many = self.stores_claimed_children = isinstance(inner, SqlStore)
        self.news = inner.news if isinstance(inner, SqlStore) else News()
        self.encrypting, self.decrypting = Texts(keyring.encrypt), Texts(self._decrypt)
        self.key_check = KeyCheck(inner, keyring)
        for name in _WITHOUT_USERS_TEXT:
            if hasattr(inner, name):
                setattr(self, name, getattr(inner, name))
        if isinstance(inner, HasCommitChannel):
            self.commit_channel = lambda: self._channel(inner.commit_channel())
        if isinstance(inner, KeepsProgress):
            progress = KeyedProgress(inner, self.key_check, self.encrypting, self.decrypting)
            self.save_progress, self.progress = progress.save_progress, progress.progress
        self.key_check.require_keys()
        if not isinstance(inner, KeepsSettings):  # It has no list of keys, so a row is tried.
            for row in inner.find(Query(limit=1)):
                self._row_and_pages(row, [])

    def _decrypt(self, text: str, place: str) -> str:
        try:
            return self._keyring.decrypt(text, place)
        except MissingKey as error:
            self.key_check.refusal = str(error)
            raise

    def _row(self, row: Row) -> Row:
        """A damaged row must not hide those that are read with it.

        It gets an empty head, by which `rows` knows it.
        """
        # A head is written with every change, so without keys it tells for the whole row.
        if not row.head or (not self.encrypts and row.head.startswith("[")):
            return row
        try:
            return self.decrypting.row(row)
        except Damaged:
            return replace(row, head="", input="null", data=None)

    # Writes.

    def create(self, row: Row, connection: object = None) -> Row | None:
        return self.create_indexed(row, {}, connection)

    def create_indexed(
        self,
        row: Row,
        values: Mapping[str, str],
        connection: object = None,
        ticket: Ticket | None = None,
    ) -> Row | None:
        """The values and the ticket stay in the clear. Each needs a store that can keep it."""
        self.key_check.before_write(connection)
        stored = self.encrypting.row(row) if self.encrypts else row
        if ticket:
            inner = cast(KeepsLocks, self.inner)
            existing = inner.create_with_ticket(stored, values, ticket, connection)
        elif values:
            existing = cast(KeepsIndexes, self.inner).create_indexed(stored, values, connection)
        else:
            existing = self.inner.create(stored, connection)
        self.key_check.after_joined_write(connection)
        return existing and self._row(existing)

    def post(self, post: Post, connection: object = None) -> Posted:
        self.key_check.before_write(connection)
        posted = self.inner.post(self.encrypting.post(post), connection)
        self.key_check.after_joined_write(connection)
        return self.decrypting.posted(posted)

    def post_many(self, posts: Sequence[Post]) -> list[Posted]:
        """It needs a store that `posts_many`."""
        self.key_check.before_write()
        stored = [self.encrypting.post(each) for each in posts] if self.encrypts else posts
        return self._requests(cast(SqlStore, self.inner).post_many(stored))

    def commit(self, runner: str, changes: Sequence[Change], effects: Effects) -> set[str]:
        self.key_check.before_write()
        return self.inner.commit(runner, *self.encrypted(changes, effects))

    def encrypted(
        self, changes: Sequence[Change], effects: Effects
    ) -> tuple[Sequence[Change], Effects]:
        """A commit as it is stored. It is the same at every try."""
        if not self.encrypts:
            return changes, effects
        texts, rewrites_input = self.encrypting, not isinstance(self.inner, SqlStore)
        return texts.changes(changes, rewrites_input=rewrites_input), texts.effects(effects)

    def _channel(self, inner: CommitChannel) -> CommitChannel:
        return _EncryptingChannel(self, inner) if self.encrypts else inner

    def claim(self, runner: str, rooms: Sequence[Room]) -> tuple[list[Claim], list[Posted]]:
        self.key_check.before_write()
        claims, requests = self.inner.claim(runner, rooms)
        return claims, self._requests(requests)

    def claim_from_lines(
        self, runner: str, counts: Sequence[tuple[Line, int]]
    ) -> tuple[list[tuple[Line, Claim]], list[Posted]]:
        assert isinstance(self.inner, KeepsLines)
        claims, requests = self.inner.claim_from_lines(runner, counts)
        return claims, self._requests(requests)

    def heartbeat(self, runner: str, lease: float, *, reap: bool) -> int:
        if lease > 0:  # A runner that lacks a key may still give its lease up.
            self.key_check.before_write()
        return self.inner.heartbeat(runner, lease, reap=reap)

    # Reads.

    def rows(self, ids: Collection[str], statuses: Collection[str] = ()) -> list[Row]:
        return [self._row(each) for each in self.inner.rows(ids, statuses)]

    def find(self, query: Query) -> list[Row]:
        return [self._row(each) for each in self.inner.find(query)]

    def load(
        self, uids: Collection[str], known: Mapping[str, int] | None = None
    ) -> list[tuple[Row, list[str]]]:
        return [self._row_and_pages(row, pages) for row, pages in self.inner.load(uids, known)]

    def _row_and_pages(self, row: Row, pages: list[str]) -> tuple[Row, list[str]]:
        """A damaged page gives the row an empty head too."""
        if not self.encrypts:
            return self._row(row), pages
        try:
            return self._row(row), [self.decrypting.page(row.uid, page) for page in pages]
        except Damaged:
            return replace(row, head=""), []

    def requests(self, id: str, number: int | None = None) -> list[Posted]:
        return self._requests(self.inner.requests(id, number))

    def _requests(self, requests: list[Posted]) -> list[Posted]:
        """A damaged request stays as it is, so a runner makes it a dead letter and goes on."""
        found = []
        for posted in requests:
            try:
                found.append(held_replies.readable(posted, self.decrypting))
            except Damaged:
                found.append(posted)
        return found

    def dead_letters(self, limit: int, before: int | None = None) -> list[DeadLetter]:
        return self._dead_letters(self.inner.dead_letters(limit, before))

    def dead_letters_for(self, start: str, limit: int) -> list[DeadLetter]:
        return self._dead_letters(self._waits.dead_letters_for(start, limit)) if self._waits else []

    def held(self, limit: int, before: int | None = None, start: str = "") -> list[Held]:
        held = self._waits.held(limit, before, start) if self._waits else []
        return [replace(each, request=self._requests([each.request])[0]) for each in held]

    def _dead_letters(self, letters: list[DeadLetter]) -> list[DeadLetter]:
        return [held_replies.shown(self._dead_letter(each)) for each in letters]

    def _dead_letter(self, letter: DeadLetter) -> DeadLetter:
        """A body can be any bytes that came from outside, even some that only look encrypted."""
        try:
            return Texts(self._keyring.decrypt).dead_letter(letter)
        except (MissingKey, Damaged):
            return replace(letter, reason=self.decrypting.reason(letter.reason))

    # These carry nothing that users put in.

    @property
    def identity(self) -> str:
        return self.inner.identity

    def now(self) -> float:
        return self.inner.now()

    def close(self) -> None:
        self.inner.close()

    def release(self, runner: str, keep: Collection[str], due: float) -> None:
        self.inner.release(runner, keep, due)

    def ahead_of(self, uid: str) -> Ahead | None:
        return cast(KeepsLocks, self.inner).ahead_of(uid) if self.keeps_locks else None

    def lock_queues(self, limit: int) -> list[LockQueue]:
        return self._waits.lock_queues(limit) if self._waits else []

    def runners(self) -> int:
        return self.inner.runners()

    def ids(self, uids: Collection[str]) -> dict[str, str]:
        return self.inner.ids(uids)

    def counts(self, *, live: bool = False) -> dict[tuple[str, int, str], int]:
        return self.inner.counts(live=live)

    def purge(self, before: float, saga: str | None, *, dead_letters: bool = False) -> int:
        return self.inner.purge(before, saga, dead_letters=dead_letters)

    def save_definition(self, saga: SagaKey, text: str) -> None:
        self.inner.save_definition(saga, text)

    def definitions(self) -> dict[SagaKey, str]:
        return self.inner.definitions()


class _EncryptingChannel:
    """It cannot wait for a check of the keys. The runner's polls and heartbeats make those."""

    def __init__(self, store: KeyedStore, inner: CommitChannel) -> None:
        self._store, self._inner = store, inner

    def group_size(self, changed: int, active: int) -> int:
        return self._inner.group_size(changed, active)

    def commit(
        self, runner: str, changes: Sequence[Change], effects: Effects
    ) -> Awaitable[set[str]]:
        return self._inner.commit(runner, *self._store.encrypted(changes, effects))

    def close(self) -> None:
        self._inner.close()
