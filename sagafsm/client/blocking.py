"""Start, steer and read sagas from a process that runs none."""

import time
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any, Self, TypeVar, get_args

import attrs

from sagafsm import codec, limits, telemetry
from sagafsm.client import inspection
from sagafsm.client.settled import SETTLED, settled_rows
from sagafsm.core import events, keys
from sagafsm.core.addressing import why_name_is_ambiguous
from sagafsm.core.records import Status
from sagafsm.definition import Definition, Duration, seconds
from sagafsm.definition.inputs import input_text
from sagafsm.definition.serialization import from_json
from sagafsm.dsl.options import is_duration
from sagafsm.dsl.saga import Saga, definition_of
from sagafsm.errors import BadData, Refused, Rejected, UnknownInstance
from sagafsm.messages import Outcome
from sagafsm.storage import rows
from sagafsm.stores import Store, StoreAddress, open_store
from sagafsm.stores.protocol import DeadLetter, Posted, Query, Row, Verdict
from sagafsm.validation import runnable
from sagafsm.views import Event, Instance

Data = TypeVar("Data")
SIGNAL_TTL = 30 * 86400.0


@attrs.frozen
class Receipt:
    """A request that is safe in the store. It is `pending` until a runner has judged it."""

    id: str
    number: int
    status: Verdict
    reason: str | None = None


class Client:
    """Blocking and thread-safe. `AsyncClient` has the same methods for async code.

    Give it `sagas` to read instances' data as their classes. A request's `wait` is how many
    seconds to wait for a runner's verdict.
    """

    def __init__(self, store: StoreAddress | Store, sagas: Iterable[object] = ()) -> None:
        self._known = runnable(sagas)
        self._owns_store = not isinstance(store, Store)
        self.store = store if isinstance(store, Store) else open_store(store)
        self.patience = 0.0
        """The default for `wait`."""
        self.posted: Callable[[], None] = lambda: None
        """Called when something was stored that a runner should see."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._owns_store:
            self.store.close()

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
        if self._known.get((definition.name, definition.version)) is not definition:
            self._known |= runnable([definition])
        now, input = self.store.now(), input_text(definition, data)
        machine = rows.new_machine(definition, input, id, now)
        telemetry.begin_saga(definition, machine)
        row = rows.row_of(definition, machine, 0, now, due=now)
        if existing := self.store.create(row, connection):
            rows.require_same_start(existing, definition, input)
        self.posted()
        return self.view(existing or row)

    def view(self, row: Row) -> Instance[Any]:
        definition = self._known.get((row.saga, row.version))
        return rows.instance_of(row, definition.data_type if definition else Any)

    def row(self, id: str) -> Row:
        if found := self.store.rows(
            [limits.checked_name(id, "instance id", limits.CHILD_ID_LENGTH)]
        ):
            return found[0]
        raise UnknownInstance(
            f"The store has no instance '{id}'; `sagafsm list` shows those it has."
        )

    def get(self, id: str) -> Instance[Any]:
        return self.view(self.row(id))

    def wait(self, id: str, timeout: Duration | None = None) -> Instance[Any]:
        """The instance, once it has ended or is stuck. Raises `TimeoutError`."""
        for _ in _polls(timeout):
            if instance := self.settled(id):
                return instance
        raise TimeoutError(f"Instance '{id}' has not ended within the timeout.")

    def settled(self, id: str) -> Instance[Any] | None:
        """What `wait` would return at once, if anything."""
        found = settled_rows(self.store, [id]) if self.row(id).status in SETTLED else []
        return self.view(found[0]) if found else None

    def find(
        self,
        *,
        status: Status | Collection[Status] | None = None,
        saga: str | type[Saga[Any]] | None = None,
        older_than: Duration | None = None,
        id_prefix: str | None = None,
        limit: int | None = None,
        after: str | None = None,
    ) -> list[Instance[Any]]:
        """Newest first. For the next page, pass the last id as `after`."""
        statuses = [status] if isinstance(status, str) else list(status or ())
        if unknown := set(statuses) - set(get_args(Status)):
            raise BadData(f"'{unknown.pop()}' is no status; use {', '.join(get_args(Status))}.")
        if after is not None:
            self.row(after)
        before = None if older_than is None else self.store.now() - seconds(older_than)
        prefix = limits.storable(id_prefix) if id_prefix else None
        query = Query(statuses, _saga_name(saga), None, before, prefix, after, limit)
        return [self.view(row) for row in self.store.find(query)]

    def history(self, id: str) -> list[Event]:
        loaded = self.store.load([self.row(id).uid])
        return [event for row, pages in loaded for event in rows.history_of(row, pages)]

    def show(self, id: str) -> inspection.Inspection:
        """Everything about an instance: what it waits for, and what can be done."""
        row = self.row(id)
        row, pages = next(iter(self.store.load([row.uid])), (row, []))
        definition, requests = self._definition_of(row), self.store.requests(id)
        return inspection.inspect(self.view(row), definition, row, pages, requests)

    def dead_letters(self, limit: int = 100, before: int | None = None) -> list[DeadLetter]:
        """Newest first. For the next page, pass the last `number` as `before`."""
        return self.store.dead_letters(limit, before)

    def purge(
        self,
        older_than: Duration,
        *,
        saga: str | type[Saga[Any]] | None = None,
        dead_letters: bool = False,
    ) -> int:
        """Delete the families that ended that long ago and have no call pending. Count them."""
        before = self.store.now() - seconds(older_than)
        return self.store.purge(before, _saga_name(saga), dead_letters=dead_letters)

    def signal(
        self,
        id: str,
        name: str,
        payload: object = None,
        signal_id: str | None = None,
        *,
        ttl: Duration = SIGNAL_TTL,
        connection: object = None,
        wait: Duration | None = None,
    ) -> Receipt:
        """Held for up to `ttl`, even before its instance exists. A refused one is a dead letter."""
        limits.checked_name(id, "instance id", limits.CHILD_ID_LENGTH)
        name = limits.checked_name(name, "signal name")
        token = None if signal_id is None else limits.checked_name(signal_id, "signal id")
        if not is_duration(ttl):
            raise BadData(f"ttl= is {ttl!r}; give a finite number of seconds or a timedelta.")
        signal = events.Signal(
            name, _json(f"The payload of signal '{name}'", payload), seconds(ttl)
        )
        if connection is None and not self.store.rows([id]):
            wait = 0
        return self._request(id, signal, wait, connection, token)

    def reply(
        self,
        id: str,
        step: str | None = None,
        *,
        result: object = None,
        rejected: str | Rejected | None = None,
        connection: object = None,
        wait: Duration | None = None,
    ) -> Receipt:
        """Answer a call whose handler returned `PENDING`.

        Name it by its key alone or, unless it is on a cycle, by instance id and step.
        """
        if rejected is None:
            outcome = Outcome("succeeded", None if result is None else _json("The result", result))
        elif result is not None:
            raise BadData("A reply has result= or rejected=, not both.")
        else:
            rejection = rejected if isinstance(rejected, Rejected) else Rejected(rejected)
            outcome = Outcome.rejection(rejection)
        if step is None:
            step, uid = id, (keys.split_key(str(id)) or ("",))[0]
            if (found := self.store.ids([uid]).get(uid)) is None:
                raise UnknownInstance(f"No instance has a call with the key {step!r}.")
            id = found
        row, step = self.row(id), limits.checked_name(step, "step or key", 255)
        definition = None if keys.split_key(step) else self._definition_of(row)
        if definition and (refusal := why_name_is_ambiguous(definition, step)):
            raise Refused(f"Cannot reply to {row.saga} '{id}': {refusal}.")
        return self._request(row.id, events.Answer(step, None, outcome), wait, connection)

    def _definition_of(self, row: Row) -> Definition | None:
        """From the caller's own classes, or else as a runner has left it in the store."""
        if known := self._known.get((row.saga, row.version)):
            return known
        text = self.store.definitions().get((row.saga, row.version))
        return None if text is None else from_json(text)

    def cancel(
        self,
        id: str,
        reason: str | None = None,
        *,
        by: str | None = None,
        wait: Duration | None = None,
    ) -> Receipt:
        """Unwind the instance. Like the three below, it raises `Refused` if a runner says no."""
        return self._order(id, events.Cancel(_note(reason), _note(by)), wait)

    def retry(self, id: str, *, by: str | None = None, wait: Duration | None = None) -> Receipt:
        """Give what a stuck instance is stuck on fresh attempts."""
        return self._order(id, events.TryAgain(_note(by)), wait)

    def resolve(
        self,
        id: str,
        step: str,
        succeeded: bool = True,
        result: object = None,
        note: str | None = None,
        *,
        by: str | None = None,
        wait: Duration | None = None,
    ) -> Receipt:
        """Say that the call, named or keyed by `step`, succeeded or had no effect."""
        if not isinstance(succeeded, bool):
            raise BadData(f"succeeded= must be True or False, not {type(succeeded).__name__}.")
        text = None if result is None else _json("The result", result)
        step = limits.checked_name(step, "step or key", 255)
        return self._order(id, events.Resolve(step, succeeded, text, _note(note), _note(by)), wait)

    def abandon(
        self, id: str, note: str, *, by: str | None = None, wait: Duration | None = None
    ) -> Receipt:
        """End a stuck instance as it stands. Nothing more is sent for it."""
        return self._order(id, events.Abandon(_note(note) or "", _note(by)), wait)

    def retry_many(
        self,
        ids: Iterable[str] | None = None,
        *,
        saga: str | type[Saga[Any]] | None = None,
        by: str | None = None,
        wait: Duration | None = None,
    ) -> list[Receipt]:
        """Retry these instances or, without `ids`, all that are stuck. Refusals do not raise."""
        if ids is None:
            stuck = [each for each in self.find(status="stuck", saga=saga) if not each.holder]
            # A parent passes a retry on to its stuck children.
            parents = {each.id for each in stuck}
            ids = [each.id for each in stuck if each.parent not in parents]
        known = [self.row(id).id for id in ids]
        receipts = [self._request(id, events.TryAgain(_note(by)), 0) for id in known]
        return self.verdicts(receipts, self.patience if wait is None else wait)

    def verdicts(self, receipts: Iterable[Receipt], wait: Duration = 0) -> list[Receipt]:
        until = time.monotonic() + seconds(wait)
        return [self.verdict(each, max(0.0, until - time.monotonic())) for each in receipts]

    def verdict(self, receipt: Receipt, wait: Duration = 0) -> Receipt:
        """What has become of a request."""
        for _ in _polls(wait):
            found = self.store.requests(receipt.id, receipt.number)
            receipt = _receipt(found[0]) if found else receipt
            if receipt.status != "pending":
                break
        return receipt

    def _order(self, id: str, request: events.Request, wait: Duration | None) -> Receipt:
        row = self.row(id)
        verb = request.__struct_config__.tag
        if holder := rows.read_head(row.head).holder:
            raise Refused(
                f"Cannot {verb} {row.saga} '{id}' here: use the store of peer '{holder}'."
            )
        receipt = self._request(id, request, wait)
        if receipt.status == "refused":
            raise Refused(f"Cannot {verb} {row.saga} '{id}': {receipt.reason}.")
        return receipt

    def _request(
        self,
        id: str,
        request: events.Request,
        wait: Duration | None,
        connection: object = None,
        token: str | None = None,
    ) -> Receipt:
        post = rows.post_of(id, request, self.store.now(), token)
        receipt = _receipt(self.store.post(post, connection))
        self.posted()
        # No runner can see what the caller's own transaction has not committed.
        wait = 0 if connection is not None else self.patience if wait is None else wait
        return self.verdict(receipt, wait) if wait else receipt


def _receipt(posted: Posted) -> Receipt:
    return Receipt(posted.instance, posted.number, posted.verdict, posted.reason)


def _polls(timeout: Duration | None) -> Iterable[None]:
    """At once, and then ever less often until the timeout."""
    until, pause = time.monotonic() + (1e12 if timeout is None else seconds(timeout)), 0.001
    yield None
    while (left := until - time.monotonic()) > 0:
        time.sleep(min(pause, left))
        pause = min(pause * 1.5, 0.1)
        yield None


def _saga_name(saga: str | type[Saga[Any]] | None) -> str | None:
    if isinstance(saga, str):
        return limits.checked_name(saga, "saga name")
    return None if saga is None else definition_of(saga).name


def _json(what: str, value: object) -> str:
    try:
        return codec.encode(value)
    except BadData as error:
        raise BadData(f"{what} cannot be sent: {error}.") from None


def _note(text: str | None) -> str | None:
    if text is not None and len(str(text)) > limits.DETAILS_BYTES:
        raise BadData(f"A note has at most {limits.DETAILS_BYTES:,} characters; shorten it.")
    return None if text is None else limits.storable(str(text))
