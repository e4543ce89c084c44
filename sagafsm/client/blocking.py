"""`Client`: start and steer sagas from a process that runs none. `Reader` reads them.

A client never changes an instance. It stores a request, which the runner that owns the instance
judges, and it can then wait for that verdict.
"""

import time
from collections.abc import Iterable, Mapping
from typing import Any, TypeVar

import attrs

from sagafsm import telemetry
from sagafsm.client import (
    arguments,
    locks,
    masking,
    pausing,
    purging,
    replies,
)
from sagafsm.client.polling import Waiting, poll, waits
from sagafsm.client.reading import Reader
from sagafsm.core import events, keys
from sagafsm.core.addressing import why_name_is_ambiguous
from sagafsm.definition import Definition, Duration, seconds
from sagafsm.definition.inputs import input_text
from sagafsm.dsl.parts import Part, TransitionName, transition_name
from sagafsm.dsl.saga import Saga, definition_of
from sagafsm.errors import BadData, Refused, Rejected, UnknownInstance
from sagafsm.storage import indexes, rows
from sagafsm.storage.keyring import Keys
from sagafsm.storage.settings import prepare_beside
from sagafsm.stores import Store, StoreAddress
from sagafsm.stores.clocks import Clock
from sagafsm.stores.news import WORK
from sagafsm.stores.protocol import Post, Posted, SagaKey, Verdict
from sagafsm.stores.references import reference_in
from sagafsm.validation import runnable
from sagafsm.views import Instance

Data = TypeVar("Data")
SIGNAL_TTL = 30 * 86400.0
"""For how many seconds a signal or a reply is held, unless its sender says otherwise."""


@attrs.frozen
class Receipt:
    """A request that is safe in the store. It is `pending` until a runner has judged it."""

    id: str
    """The instance's. It is empty while a reply is held for its reference."""
    number: int
    status: Verdict
    reason: str | None = attrs.field(default=None, repr=False)
    """It can quote the payload, so `repr` leaves it out."""


class Client(Reader):
    """A blocking, thread-safe client. `AsyncClient` has the same methods for async code.

    Give it `sagas` to read instances' data as their classes. A request's `wait` is how many
    seconds to wait for a runner's verdict.

    `encryption_keys` are those in SAGAFSM_ENCRYPTION_KEYS, unless they are given. Without a key,
    a saga with a sensitive field starts only with `allow_plaintext`.

    `clock` is for tests: see `sagafsm.testing.VirtualClock`.
    """

    def __init__(
        self,
        store: StoreAddress | Store,
        sagas: Iterable[object] = (),
        *,
        encryption_keys: Keys | None = None,
        allow_plaintext: bool = False,
        clock: Clock | None = None,
    ) -> None:
        super().__init__(store, sagas, encryption_keys, clock)
        self._allow_plaintext = allow_plaintext
        self._admitted: dict[SagaKey, Definition] = {}
        """The definitions that may be stored here, with the store told of their fields."""
        self.patience = 0.0
        """The default for `wait`."""

    def start(
        self,
        saga: type[Saga[Data]],
        data: Data | Mapping[str, Any],
        id: str | None = None,
        *,
        connection: object = None,
    ) -> Instance[Data]:
        """Store a new instance, or return the one with this id, saga and input."""
        definition = definition_of(saga)
        key = definition.name, definition.version
        if self._known.get(key) is not definition:
            self._known |= runnable([definition])
        locks.require_support(self.store, definition)
        is_admitted = self._admitted.get(key) is definition
        if not (is_admitted or self._allow_plaintext):
            masking.refuse_plaintext(definition, self.store)
        new_indexes = [] if is_admitted else self._new_indexes(definition, connection)
        try:
            now, input = self.store.now(), input_text(definition, data)
            machine = rows.new_machine(definition, input, id, now)
        except BadData:
            if earlier := rows.earlier_start(self.store, definition, data, id):
                return self.view(earlier)
            raise
        telemetry.begin_saga(definition, machine)
        row = rows.row_of(definition, machine, 0, now, due=now)
        # Readers must know what to mask by the time that they can see the row.
        if not is_admitted and connection is None:
            self._record_fields(definition, new_indexes, None)
        elif not is_admitted:
            masking.prepare_to_record(self.store, definition, connection)
        values = indexes.first_values(definition, row)
        existing = self.store.create_indexed(row, values, connection, rows.first_ticket(machine))
        if not is_admitted and connection is not None:
            self._record_fields(definition, new_indexes, connection)
        if existing:
            rows.require_same_start(existing, definition, input, data)
        self._announce_work(connection)
        if definition.lock and connection is None:
            return self.view_of_start(existing or row)
        return self.view(existing or row)

    def _new_indexes(self, definition: Definition, connection: object) -> list[indexes.Index]:
        indexes.require_ability(self.store, definition.family())
        if definition.index:
            prepare_beside(self.store.inner, connection, "a saga with index=")
        return indexes.unrecorded(self.store, definition)

    def _record_fields(
        self, definition: Definition, new_indexes: list[indexes.Index], connection: object
    ) -> None:
        """The caller may roll these records back, so they count only once they have been read."""
        for index in new_indexes:
            indexes.record(self.store, index, connection)
        if masking.record_paths(self.store, definition, connection) and not new_indexes:
            self._admitted[definition.name, definition.version] = definition

    def purge(
        self,
        older_than: Duration | None = None,
        *,
        saga: str | type[Saga[Any]] | None = None,
        ids: Iterable[str] | None = None,
        dead_letters: bool = False,
        dry_run: bool = False,
        damaged: bool = False,
    ) -> int:
        """Delete the families that ended that long ago, or whose roots have these ids.

        One with a call pending stays. It returns how many instances went or, in a dry run, would.
        With `damaged`, it deletes just the instances in `ids`, ended or not, if all are damaged.
        """
        return purging.purge(
            self.store,
            older_than,
            saga=arguments.saga_name(saga),
            ids=ids,
            dead_letters=dead_letters,
            dry_run=dry_run,
            damaged=damaged,
        )

    @waits
    def pause(self, participant: str, *, by: str | None = None) -> Waiting[bool]:
        """Hold a participant's calls on all runners. False if it was paused already.

        Calls that are out go on. The others wait in the store, and use no attempt or timeout.
        """
        return (yield from pausing.pause(self.store, participant, by))

    def resume(self, participant: str) -> bool:
        """Let a participant's calls go out again. False if it was not paused."""
        return pausing.resume(self.store, participant)

    @waits
    def signal(
        self,
        id: str,
        name: TransitionName,
        payload: object = None,
        signal_id: str | None = None,
        *,
        ttl: Duration = SIGNAL_TTL,
        by: str | None = None,
        connection: object = None,
        wait: Duration | None = None,
    ) -> Waiting[Receipt]:
        """Send a signal. It is held for up to `ttl`, even before its instance exists.

        A refusal does not raise: the signal becomes a dead letter.
        """
        arguments.instance_id(id)
        will_wait = connection is None and (self.patience if wait is None else wait)
        row = self._row_if_any(id) if will_wait or isinstance(name, Part) else None
        post = arguments.post_of_signal(self.store, id, name, payload, signal_id, ttl, by, row)
        if not row:
            wait = 0  # No runner judges it until the instance has been started.
        return (yield from self._request(post, wait, connection))

    @waits
    def reply(
        self,
        id: str | None = None,
        step: TransitionName | None = None,
        *,
        ref: str | None = None,
        result: object = None,
        rejected: str | Rejected | None = None,
        ttl: Duration = SIGNAL_TTL,
        by: str | None = None,
        connection: object = None,
        wait: Duration | None = None,
    ) -> Waiting[Receipt]:
        """Answer a call whose handler returned `PENDING` or `Pending.on(ref)`.

        Name it by `ref`, by its key alone or, unless it is on a cycle, by instance id and step.
        A reply for a `ref` that no call has given yet is held for up to `ttl`.
        """
        outcome, by = arguments.outcome(result, rejected), arguments.note(by)
        if ref is not None and id is None and step is None:
            post = replies.post_for(self.store, ref, outcome, arguments.hold_seconds(ttl), by)
            return (yield from self._request(post, wait, connection))
        if ref is not None or id is None:
            raise BadData("Name the call in one way: by ref=, by its key, or by id and step.")
        if step is None:
            step, id = id, self._id_by_key(id)
        row = self.row(id)
        step = arguments.step_or_key(transition_name(step, [row.saga]))
        definition = None if keys.split_key(step) else self._definition_of(row)
        if definition and (refusal := why_name_is_ambiguous(definition, step)):
            raise Refused(f"Cannot reply to {row.saga} '{id}': {refusal}.")
        answer = events.Answer(step, None, outcome, by=by)
        return (yield from self._request(self._post_of(row.id, answer), wait, connection))

    def progress(self, key: str, value: object = None, *, attempt: int | None = None) -> None:
        """Restart the timeout of the call with this key, and keep `value` for its next attempt.

        With `attempt`, it keeps only that attempt alive. Raises `UnknownInstance`.
        """
        self._id_by_key(key)
        replies.save_progress(self.store, key, attempt, value)

    def _id_by_key(self, key: str) -> str:
        """The id of the instance that made the call with this key."""
        parts = keys.split_key(str(key))
        if parts and (found := self.store.ids([parts.uid])):
            return found[parts.uid]
        raise UnknownInstance(f"No instance has a call with the key {key!r}.")

    @waits
    def cancel(
        self,
        id: str,
        reason: str | None = None,
        *,
        by: str | None = None,
        wait: Duration | None = None,
    ) -> Waiting[Receipt]:
        """Unwind the instance.

        Like `retry`, `resolve` and `abandon`, it raises `Refused` if a runner says no.
        """
        return (
            yield from self._operate(
                id, events.Cancel(arguments.note(reason), arguments.note(by)), wait
            )
        )

    @waits
    def retry(
        self, id: str, *, by: str | None = None, wait: Duration | None = None
    ) -> Waiting[Receipt]:
        """Give fresh attempts to whatever the instance is stuck on."""
        return (yield from self._operate(id, events.TryAgain(arguments.note(by)), wait))

    @waits
    def resolve(
        self,
        id: str,
        step: TransitionName,
        succeeded: bool = True,
        result: object = None,
        note: str | None = None,
        *,
        by: str | None = None,
        wait: Duration | None = None,
    ) -> Waiting[Receipt]:
        """Say that the call, named or keyed by `step`, succeeded or had no effect."""
        if not isinstance(succeeded, bool):
            raise BadData(f"succeeded= must be True or False, not {type(succeeded).__name__}.")
        text = arguments.result_text(result)
        step = transition_name(step, [self.row(id).saga])
        request = events.Resolve(
            arguments.step_or_key(step), succeeded, text, arguments.note(note), arguments.note(by)
        )
        return (yield from self._operate(id, request, wait))

    @waits
    def abandon(
        self, id: str, note: str, *, by: str | None = None, wait: Duration | None = None
    ) -> Waiting[Receipt]:
        """End a stuck instance as it stands. Nothing more is sent for it."""
        request = events.Abandon(arguments.note(note) or "", arguments.note(by))
        return (yield from self._operate(id, request, wait))

    @waits
    def retry_many(
        self,
        ids: Iterable[str] | None = None,
        *,
        saga: str | type[Saga[Any]] | None = None,
        by: str | None = None,
        wait: Duration | None = None,
    ) -> Waiting[list[Receipt]]:
        """Retry these instances or, without `ids`, all that are stuck. Refusals do not raise."""
        if ids is None:
            stuck = [each for each in self.find(status="stuck", saga=saga) if not each.holder]
            # A parent passes a retry on to its stuck children.
            stuck_ids = {each.id for each in stuck}
            ids = [each.id for each in stuck if each.parent not in stuck_ids]
        # Every id is looked up first, so that an unknown or a damaged one stores nothing.
        known = [self.get(id).id for id in ids]
        request = events.TryAgain(arguments.note(by))
        receipts = [self._post(self._post_of(id, request)) for id in known]
        return (yield from self._verdicts(receipts, self.patience if wait is None else wait))

    @waits
    def verdicts(self, receipts: Iterable[Receipt], wait: Duration = 0) -> Waiting[list[Receipt]]:
        """What has become of these requests. `wait` is for all of them together."""
        return (yield from self._verdicts(receipts, wait))

    @waits
    def verdict(self, receipt: Receipt, wait: Duration = 0) -> Waiting[Receipt]:
        """What has become of a request."""
        return (yield from self._verdict(receipt, wait))

    def _verdicts(self, receipts: Iterable[Receipt], wait: Duration) -> Waiting[list[Receipt]]:
        until, latest = time.monotonic() + seconds(wait), []
        for each in receipts:
            latest.append((yield from self._verdict(each, max(0.0, until - time.monotonic()))))
        return latest

    def _verdict(self, receipt: Receipt, wait: Duration) -> Waiting[Receipt]:
        def judged() -> Receipt | None:
            found = self.store.requests(receipt.id, receipt.number)
            latest = receipt_of(found[0]) if found else receipt
            return None if latest.status == "pending" else latest

        return (yield from poll(judged, wait, self.store.news, receipt.id)) or receipt

    def _operate(self, id: str, request: events.Request, wait: Duration | None) -> Waiting[Receipt]:
        """Store an operator's request, and raise if it is refused within `wait`."""
        row = self.row(id)
        verb = request.__struct_config__.tag
        self._damage.check_if_at_rest(row)
        if holder := rows.head_of(row).holder:
            raise Refused(
                f"Cannot {verb} {row.saga} '{id}' here: use the store of peer '{holder}'."
            )
        receipt = yield from self._request(self._post_of(id, request), wait)
        if receipt.status == "refused":
            raise Refused(f"Cannot {verb} {row.saga} '{id}': {receipt.reason}.")
        return receipt

    def _request(
        self, post: Post, wait: Duration | None, connection: object = None
    ) -> Waiting[Receipt]:
        """Store a request, and wait for its verdict for as long as `wait` allows."""
        receipt = self._post(post, connection)
        # No runner can see what the caller's own transaction has not committed, or can judge a
        # reply that is held for its reference.
        if connection is not None or not receipt.id:
            return receipt
        if wait is None:
            wait = self.patience
        return (yield from self._verdict(receipt, wait)) if wait else receipt

    def _post_of(self, id: str, request: events.Request) -> Post:
        return rows.post_of(id, request, self.store.now())

    def _post(self, post: Post, connection: object = None) -> Receipt:
        receipt = receipt_of(self.store.post(post, connection))
        self._announce_work(connection)
        return receipt

    def _announce_work(self, connection: object) -> None:
        """On the caller's connection, the store itself sees to it that the commit is noticed."""
        if connection is None:
            self.store.news.announce([WORK])


def receipt_of(posted: Posted) -> Receipt:
    id = "" if reference_in(posted.instance) else posted.instance
    return Receipt(id, posted.number, posted.verdict, posted.reason)
