"""What passes between a runner and a participant, whatever the transport."""

import enum
from collections.abc import Callable
from datetime import timedelta
from traceback import format_tb
from typing import Any, Final, Literal

import msgspec
from msgspec.structs import force_setattr

from sagafsm import codec, limits
from sagafsm.errors import BadData, Rejected, SagaError, Unavailable

OutcomeKind = Literal["succeeded", "rejected", "unavailable", "doubt", "pending"]
"""`rejected` and `unavailable` say that the attempt had no effect, and `doubt` that it may have.

`pending` says that the answer will come later.
"""
StepOutcome = Literal["succeeded", "unknown"]


class Pending(enum.Enum):
    """What a handler returns if its answer will come later: `PENDING`, or `Pending.on(ref)`."""

    PENDING = "PENDING"

    @classmethod
    def on(cls, ref: str) -> "Pending":
        """The answer will come through `reply(ref=ref)`. `ref` is the other side's id for the work.

        Raises `BadData` unless it is a string that a store can hold.
        """
        # The class is an enum so that `Literal[PENDING]` is a type. This instance is no member.
        pending = object.__new__(cls)
        vars(pending).update(_name_="PENDING", _value_=limits.checked_reference(ref))
        return pending

    @property
    def reference(self) -> str | None:
        return None if self is PENDING else self._value_

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Pending) and self.reference == other.reference

    def __hash__(self) -> int:
        return hash(self._value_)

    def __repr__(self) -> str:
        return "PENDING" if self is PENDING else f"Pending.on({self._value_!r})"

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        return (Pending if self is PENDING else Pending.on), (self._value_,)


PENDING: Final = Pending.PENDING
"""Returned by a handler whose answer will come later, through `reply`."""


class Cause(msgspec.Struct, frozen=True, omit_defaults=True):
    """Why a saga unwinds or is stuck. `step` is None for a cancel or a deadline."""

    step: str | None
    reason: str
    details: Any = None


class Call(msgspec.Struct, frozen=True, dict=True):
    """A handler's optional second argument."""

    key: str
    """The same for every attempt of this call: use it as the idempotency key."""
    step_key: str
    """In a compensation, the key of the step to undo. In a step, its own key."""
    saga_id: str
    attempt: int = 1
    result: Any = None
    """In a compensation, what the step returned, or None if that is unknown."""
    cause: Cause | None = None
    standalone: bool = False
    """A compensation whose step this participant never got: a move, a wait or another's step."""
    step_outcome: StepOutcome | None = None
    """In a compensation, whether the saga knows that the step succeeded. None if it did not say."""
    last_rejected: int = 0
    """The latest attempt of this call that the saga knows was rejected, or 0 if there is none."""
    first_sent: float | None = None
    """When this participant was first sent the step, or else the standalone compensation.

    It is in seconds since the epoch, on the store's clock. None if the saga did not say.
    """
    version: int = 1
    """The version of the saga that shaped the payload."""
    last_progress: Any = None
    """The latest progress of an earlier attempt, as plain JSON values, or None."""

    def progress(self, value: object = None) -> None:
        """Restart this attempt's timeout, and keep `value` for `show` and for the next attempt.

        None leaves the last value as it is. It never waits, and any thread may call it.
        """
        if (report := vars(self).get("_report")) is None:
            raise SagaError(
                f"call.progress cannot reach the runner of saga '{self.saga_id}' from here: it "
                "needs a handler in the runner's process or behind RabbitMQ, and a store that "
                "keeps progress. Use client.progress(call.key, value)."
            )
        if value is not None:
            vars(self)["_reported"] = progress_text(value)
        report(vars(self).get("_reported") or progress_text(self.last_progress))

    def reporting_to(self, report: Callable[[str], None]) -> "Call":
        """Have `progress` give its values to `report`, as JSON text, and return this call."""
        vars(self)["_report"] = report  # It is no field, so a call can still be serialized.
        return self

    @property
    def is_compensation(self) -> bool:
        return self.key != self.step_key


class Command(msgspec.Struct, frozen=True, gc=False):
    """One attempt of a step or a compensation. `payload` and `result` are JSON text."""

    participant: str
    name: str
    """The handler to call."""
    key: str
    step_key: str
    saga_id: str
    saga: str
    version: int
    declaration: str
    """The name of the step or compensation in the saga, which `command=` does not change."""
    attempt: int
    payload: str
    timeout: float
    undoes: str | None = None
    """In a compensation, the command name of its step, if that went to the same participant."""
    result: str | None = None
    cause: Cause | None = None
    traceparent: str | None = None
    tracestate: str | None = None
    step_outcome: StepOutcome | None = None
    """This and the next two are passed to the handler: see `Call`."""
    last_rejected: int = 0
    first_sent: float | None = None
    data_type: Any = None
    """The class of the saga's data. It is None once the command has left the saga's process."""
    last_progress: str | None = None
    """JSON text. The runner adds it to a retry just before that is sent."""

    def __post_init__(self) -> None:
        """Stored text may name time zones, and a participant gets plain RFC 3339."""
        if "\\" in self.payload:
            force_setattr(self, "payload", codec.without_zones(self.payload))
        if self.result:
            force_setattr(self, "result", codec.without_zones(self.result))


class Outcome(msgspec.Struct, frozen=True, omit_defaults=True):
    """How one attempt ended. `result` is JSON text."""

    kind: OutcomeKind
    result: str | None = None
    reason: str | None = None
    """A short code. On a success, it says that the result was lost: `bad_result`."""
    details: Any = None
    uncertain: bool = False
    """The command was redelivered, so a failure does not prove that nothing happened."""
    final: bool = False
    """A rejection that promises that no attempt up to this one had an effect, or will."""
    retry_after: float | None = None
    """The participant asks for at least so many seconds before the next attempt."""
    reference: str | None = None
    """The other side's id for the work: what a pending attempt gives, or a reply is about."""

    @property
    def counts_late(self) -> bool:
        """Whether it tells of work that is done, or whose webhook is to come."""
        return self.kind == "succeeded" or self.reference is not None

    @classmethod
    def success(cls, value: object = None, *, with_zones: bool = False) -> "Outcome":
        """A success with this result. It stays a success if the result cannot be sent."""
        if value is None:
            return _SUCCESS
        try:
            return cls("succeeded", codec.encode(value, with_zones=with_zones))
        except BadData as error:
            return cls("succeeded", reason="bad_result", details=str(error))

    @classmethod
    def failure(
        cls,
        kind: OutcomeKind,
        reason: object,
        details: object = None,
        *,
        uncertain: bool = False,
        final: bool = False,
        retry_after: object = None,
    ) -> "Outcome":
        """A failure, with its reason and details cut down to what any store can keep."""
        code = str(reason.value if isinstance(reason, enum.Enum) else reason)
        code = limits.storable(code[: limits.REASON_LENGTH])
        return cls(
            kind,
            reason=code,
            details=storable_details(details),
            uncertain=uncertain,
            final=final and kind == "rejected",
            retry_after=_pause_seconds(retry_after),
        )

    @classmethod
    def rejection(cls, raised: Rejected) -> "Outcome":
        """The outcome of a handler that raised `Rejected`."""
        return cls.failure("rejected", raised.reason, raised.details, final=raised.final is True)

    @classmethod
    def unavailability(cls, raised: Unavailable) -> "Outcome":
        """The outcome of a handler that raised `Unavailable`."""
        details = str(raised) or None
        return cls.failure("unavailable", "unavailable", details, retry_after=raised.retry_after)


_SUCCESS = Outcome("succeeded")
TIMED_OUT = Outcome("doubt", reason="timeout")


class Reply(msgspec.Struct, frozen=True):
    """An outcome that arrives apart from its command. No `attempt` means the latest."""

    key: str
    attempt: int | None
    outcome: Outcome


ANY_ATTEMPT: Final = 0
"""Stands for the attempt in progress that is about the call as a whole."""


class Progress(msgspec.Struct, frozen=True):
    """A sign of life from an attempt of the call with this key. `value` is JSON text."""

    key: str
    attempt: int
    value: str
    at: float = 0.0
    """When it reached a runner or the store, on the store's clock."""


def progress_text(value: object) -> str:
    """A value of progress as JSON. Raises `BadData`."""
    try:
        return checked_progress(codec.encode(value))
    except BadData as error:
        raise BadData(f"The progress cannot be sent: {error}.") from None


def checked_progress(text: str) -> str:
    if (size := len(text.encode())) > limits.PROGRESS_BYTES:
        raise BadData(
            f"it has {size:,} bytes as JSON, over the limit of {limits.PROGRESS_BYTES:,}; "
            "report a position, and not the work itself"
        )
    return text


def _pause_seconds(asked: object) -> float | None:
    """A pause within the limit. Text counts too, because handlers pass a header's value on."""
    try:
        seconds = asked.total_seconds() if isinstance(asked, timedelta) else float(str(asked))
    except ValueError:
        return None
    return min(seconds, limits.RETRY_AFTER_SECONDS) if seconds > 0 else None


def storable_details(details: object) -> Any:
    """`details` as plain JSON values, cut or left out if need be, so that the failure is kept."""
    if details is None:
        return None
    try:
        text = codec.encode(details)
    except BadData as error:
        return f"The details were left out: {error}"
    if len(text) > limits.DETAILS_BYTES:
        return text[: limits.DETAILS_BYTES] + "... (cut)"
    return codec.decode(text)


def error_text(error: BaseException) -> str:
    """An exception as `details`. It may quote a payload, so store it and never log it."""
    return limits.printable(_described(error)[:2000])


def _described(error: BaseException, depth: int = 0) -> str:
    """The type and message. A group's own message says nothing, so its members follow."""
    try:
        text = f"{type(error).__name__}: {error}".removesuffix(": ")
    except Exception:  # Its own `__str__` is broken.
        text = type(error).__name__
    if isinstance(error, BaseExceptionGroup) and depth < 3:
        members = "; ".join(_described(each, depth + 1)[:400] for each in error.exceptions[:5])
        return f"{text} [{members}]"
    return text


def frames_of(error: BaseException) -> str:
    """Where an exception came from, without its message: this is safe to log."""
    return "".join(format_tb(error.__traceback__)[1:]).rstrip()
