"""How a runner reaches a participant. A transport knows no saga rules."""

from typing import Protocol, runtime_checkable

from sagafsm.messages import Command, Outcome, Progress, Reply


class Inbox(Protocol):
    """The runner's side of a transport, for what arrives by itself.

    Both methods return once the message is committed, however long the store is down. Only
    then may it be acknowledged.
    """

    @property
    def application(self) -> str:
        """32 hex digits, the same for all runners on one store and for no others."""

    async def deliver(self, reply: Reply) -> None:
        """Take a reply. One that matches no call is set aside, and a duplicate is harmless."""

    async def set_aside(self, reason: str, body: bytes) -> None:
        """Keep a message that cannot be understood as a dead letter."""


@runtime_checkable
class TakesProgress(Protocol):
    """An ability of an inbox. A runner's has it if its store keeps progress."""

    def take_progress(self, report: Progress) -> None:
        """Take a report, which is stored in a moment. It needs no acknowledgement."""

    def is_awaited(self, command: Command) -> bool:
        """Whether the runner still waits for this attempt. Progress can outlast its `timeout`."""

    async def seconds_left(self, command: Command) -> float:
        """How long the attempt's latest progress keeps it alive, or 0."""


@runtime_checkable
class Transport(Protocol):
    """Carries a runner's commands to participants, and their outcomes back."""

    async def open(self, inbox: Inbox) -> None:
        """Called once, before any `send`, even if several participants share the transport."""

    async def send(self, command: Command) -> Outcome | None:
        """Make one attempt. Return its outcome, or None if it will reach the inbox later.

        An exception counts as doubt. Return `unavailable` only if the command surely did not
        arrive. The runner keeps the timeout, and lets a `send` outlive it for a while, because
        a late success still counts. Raise `errors.NoCapacity` if this process cannot send now.
        """

    async def close(self) -> None:
        """Called once, after unfinished sends were cancelled."""


@runtime_checkable
class ReportsTrouble(Protocol):
    """An ability that a transport or a bus may have, for the readiness probe."""

    @property
    def trouble(self) -> str | None:
        """Why its broker is out of reach, in a sentence with no password or payload, or None."""


def is_remote(participant: object) -> bool:
    """Whether it is a URL or a transport, and not an object with handlers."""
    if not all(hasattr(participant, method) for method in ("send", "open", "close")):
        return isinstance(participant, str)
    # An object that makes up any attribute, as a mock does, only seems to have `send`.
    return hasattr(type(participant), "send") or not hasattr(participant, "no_such_attribute")
