"""One decision while it is being made, and its effects once it is."""

from collections.abc import Callable, Container, Coroutine, Generator
from itertools import islice
from types import BuiltinMethodType, FunctionType, MethodType
from typing import Any

import attrs

from sagafsm import codec, limits
from sagafsm.core.causes import StoredCause
from sagafsm.core.events import Request
from sagafsm.core.machine import Machine
from sagafsm.core.records import CallRecord, Entry, EntryKind
from sagafsm.definition import Definition, Function, Transition
from sagafsm.errors import BadData
from sagafsm.messages import Command, error_text


@attrs.frozen
class Spawn:
    """Create this child."""

    definition: Definition
    machine: Machine


@attrs.frozen
class Letter:
    """Give this request to another instance. Letters to one instance keep their order."""

    to: str
    request: Request
    sent: float
    """The request's own time. For a child's news, that is when it happened."""


@attrs.frozen
class Undeliverable:
    """Keep this signal or reply as a dead letter."""

    kind: str
    name: str
    reason: str
    body: str


Effect = Spawn | Letter | Undeliverable


class Fault(Exception):
    """The definition's own code or data let the instance down, so it is stuck."""

    def __init__(self, step: str | None, reason: str, details: str) -> None:
        self.cause = StoredCause(step, reason, details)


class Refusal(Exception):
    """The request cannot be granted. Raised before anything has changed."""


class Turn:
    """Commit the machine's changes and `effects` together; only then send `commands`."""

    __slots__ = (
        "commands",
        "definition",
        "due",
        "effects",
        "elsewhere",
        "head",
        "is_unsent",
        "machine",
        "now",
        "payload_faults",
        "reach",
        "refusal",
        "remark",
        "time",
        "withdrawn",
    )

    def __init__(
        self,
        definition: Definition,
        machine: Machine,
        now: float,
        reach: Container[str] | None,
        is_unsent: Callable[[int], bool],
    ) -> None:
        self.definition, self.machine, self.now, self.reach = definition, machine, now, reach
        self.is_unsent = is_unsent
        """Whether the attempt of the call with this number has yet to reach its transport."""
        self.time = machine.head.entered
        """The time of what is being decided. After an outage, it lies before `now`."""
        self.withdrawn: list[int] = []
        """The calls whose unsent attempts must not go out after all."""
        self.payload_faults: dict[tuple[int, str], StoredCause] = {}
        """Shared payloads that could not be made, so that each item does not try again."""
        self.head = machine.head
        self.commands: list[tuple[int, Command]] = []
        """Each with the number of its call."""
        self.effects: list[Effect] = []
        self.due: float | None = None
        """When the instance next needs a `Wake`."""
        self.elsewhere: str | None = None
        """A participant out of reach, for which a call is ready."""
        self.refusal: str | None = None
        self.remark: str | None = None
        """What the sender of an accepted request should know."""

    def record(
        self,
        kind: EntryKind,
        name: str | None = None,
        reason: str | None = None,
        details: Any = None,
        by: str | None = None,
    ) -> None:
        entry = Entry(self.now, kind, self.head.state, name, 0, 0, reason, details, by)
        self.machine.history.append(entry)

    def record_call(
        self,
        kind: EntryKind,
        call: CallRecord,
        attempt: int,
        reason: str | None = None,
        details: Any = None,
        by: str | None = None,
    ) -> None:
        name = call.transition if call.number > 0 else call_name(self.definition, call)
        self.machine.history.append(
            Entry(self.now, kind, self.head.state, name, call.number, attempt, reason, details, by)
        )

    def transition(self, call: CallRecord) -> Transition:
        return self.definition.named[call.transition]

    def evaluate(self, name: str, option: str, function: Function, data: str) -> Any:
        """Call one of the definition's functions on a fresh copy of the data."""
        try:
            value = codec.decode(data, self.definition.data_type)
        except BadData as error:
            raise Fault(name, "bad_data", str(error)) from None
        try:
            result = function(value)
            if option == "each":
                return _listed(result)
            return _truth(result) if option == "when" else result
        except Exception as error:
            raise Fault(name, f"{option}_raised", error_text(error)) from None


def call_name(definition: Definition, call: CallRecord) -> str:
    """The name of the step or the compensation."""
    way_back = definition.named[call.transition].compensation
    return way_back.name if way_back and call.number < 0 else call.transition


def payload_of(name: str, value: object) -> str:
    try:
        return codec.encode(value)
    except BadData as error:
        raise Fault(name, "bad_payload", str(error)) from None


def _truth(verdict: object) -> bool:
    """A method whose parentheses were forgotten would be true for ever."""
    if isinstance(verdict, Coroutine):
        verdict.close()
    if isinstance(verdict, Coroutine | Generator | MethodType | FunctionType | BuiltinMethodType):
        raise TypeError(f"when= gave a {type(verdict).__name__}; give True or False")
    return bool(verdict)


def _listed(items: Any) -> list[object]:
    if isinstance(items, str | bytes | dict):
        raise TypeError(f"each= must give a list of payloads, not a {type(items).__name__}")
    return list(islice(items, limits.EACH_ITEMS + 1))
