"""One decision: what the rules work on while it is made, and its effects once it is."""

from collections.abc import Callable, Container
from typing import Any

import attrs
import msgspec

from sagafsm import limits
from sagafsm.core.causes import StoredCause
from sagafsm.core.events import Granted, Request
from sagafsm.core.lines import InLine, RoomInLine, room_for_all
from sagafsm.core.machine import Machine
from sagafsm.core.records import NO_CALL, CallRecord, Entry, EntryKind, Head
from sagafsm.definition import Compensation, Definition, Transition
from sagafsm.messages import Command


@attrs.frozen
class Spawn:
    """Create this child."""

    definition: Definition
    machine: Machine


@attrs.frozen
class SendRequest:
    """Store this request for another instance. Requests to one instance keep their order."""

    to: str
    request: Request
    sent: float
    """The request's own time. For a child's report, that is when the change happened."""


@attrs.frozen
class Undeliverable:
    """Keep this signal or reply as a dead letter."""

    kind: str
    name: str
    reason: str
    body: str


@attrs.frozen
class LockChange:
    """Put this instance in the queues of these keys, and in no others. No keys is a release."""

    id: str
    keys: tuple[str, ...]
    grant: Granted
    """What to send it when it has them all. A change with the same grant and keys is a repeat."""
    goes_first: bool
    """It stands before all who wait to begin."""


@attrs.frozen
class KeepReference:
    """Give this reference to the call with this key or, if another has it, say so."""

    reference: str
    key: str


Effect = KeepReference | Spawn | SendRequest | Undeliverable | LockChange


class SagaFault(Exception):
    """One of the saga's own functions, its data or a limit has failed it, so it is stuck."""

    def __init__(self, step: str | None, reason: str, details: str) -> None:
        self.cause = StoredCause(step, reason, details)


class Refusal(Exception):
    """The request cannot be granted. A rule raises this before it has changed anything."""


class Decision(msgspec.Struct, eq=False):
    """The caller commits the machine's changes and `effects` together, then sends `commands`."""

    # What the rules work on. `decide` explains those that it is given.
    definition: Definition
    machine: Machine
    head: Head
    now: float
    time: float
    """The time of what is being decided. After an outage, it lies before `now`."""
    paused_at: int
    """The length of the path when the instance last had to wait for anything."""
    reachable: Container[str] | None
    is_unsent: Callable[[int], bool]
    room: RoomInLine
    payload_faults: dict[tuple[int, str], SagaFault] = {}
    """Shared payloads that could not be made, so that each item need not try again."""

    # What the caller acts on.
    commands: list[tuple[int, Command]] = []
    """The attempts to send, each with the number of its call."""
    withdrawn: list[int] = []
    """The calls whose unsent attempts must not go out after all."""
    interrupted: list[int] = []
    """The calls whose attempts have gone out, and are no longer waited for."""
    effects: list[Effect] = []
    due: float | None = None
    """When the instance next needs a `Wake`."""
    next_participant: str | None = None
    """A participant that is not reachable, and for which a call is ready."""
    in_line: tuple[InLine, ...] = ()
    """The lines in which calls wait. The instance needs a `Wake` when one has room."""
    refusal: str | None = None
    """Why the request was turned down."""
    remark: str | None = None
    """What the sender of an accepted request should know."""

    @property
    def is_at_the_limit(self) -> bool:
        """Whether the instance may take no further transition.

        The count begins anew at a checkpoint, unless that is in a loop which never waits.
        """
        excess = self.machine.path_length - limits.PATH_LENGTH
        return excess >= 0 and excess >= min(self.head.final_visits, self.paused_at)

    def transition_of(self, call: CallRecord) -> Transition:
        """The step that the call runs or undoes. In a parallel block, that is the member."""
        return self.definition.named[call.transition]

    def spec_of(self, call: CallRecord) -> Transition | Compensation:
        return spec_of(self.definition, call)

    def note_settled(self, call: CallRecord) -> None:
        """Keep the time at which a call settles, because a batch ends with its latest news.

        That need not be the news that is read last.
        """
        head, visit = self.head, self.machine.path[call.visit]
        is_in_current_batch = visit.call_count > 1 and visit.index + 1 == self.machine.path_length
        if is_in_current_batch and head.in_transition and not call.is_settled:
            head.last_settled = max(head.last_settled or self.time, self.time)

    def record(
        self,
        kind: EntryKind,
        name: str | None = None,
        *,
        reason: str | None = None,
        details: Any = None,
        by: str | None = None,
    ) -> None:
        """Add a line about the instance to its history."""
        entry = Entry(self.now, kind, self.head.state, name, NO_CALL, 0, reason, details, by)
        self.machine.unsaved_history.append(entry)

    def record_call(
        self,
        kind: EntryKind,
        call: CallRecord,
        attempt: int,
        *,
        reason: str | None = None,
        details: Any = None,
        by: str | None = None,
    ) -> Entry:
        """Add a line about one attempt of a call to the history."""
        name = call.transition if call.is_step else self.spec_of(call).name
        state = self.head.state
        entry = Entry(self.now, kind, state, name, call.number, attempt, reason, details, by)
        self.machine.unsaved_history.append(entry)
        return entry


def begin_decision(
    definition: Definition,
    machine: Machine,
    now: float,
    reachable: Container[str] | None,
    is_unsent: Callable[[int], bool],
    room: RoomInLine = room_for_all,
) -> Decision:
    """A decision that takes up where the instance stands."""
    head, length = machine.head, machine.path_length
    return Decision(
        definition, machine, head, now, head.entered, length, reachable, is_unsent, room
    )


def spec_of(definition: Definition, call: CallRecord) -> Transition | Compensation:
    """The declaration that gives a call its name, participant, command, retries and timeout."""
    return definition.named[call.transition].spec(undoing=call.is_compensation)
