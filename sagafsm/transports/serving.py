"""What a transport needs in order to serve a participant to other processes."""

from collections.abc import Callable
from typing import Protocol

import attrs

from sagafsm.messages import Command, Outcome
from sagafsm.transports.protocol import ReportsTrouble


class Served(Protocol):
    """A participant's handlers, as a server sees them. `participant.service.Service` is one."""

    name: str
    concurrency: int

    def refusal(self, command: Command) -> str | None:
        """Why this command is not for this participant, or None if it is."""

    async def handle(self, command: Command, *, redelivered: bool = False) -> Outcome:
        """Run a command. Pass `redelivered` if this attempt may have been delivered before."""

    async def run(self, command: Command, *, redelivered: bool = False) -> Outcome:
        """The same as `handle`, for a caller that has made a task for this command alone."""


@attrs.frozen(kw_only=True)
class ServeOptions:
    """What `sagafsm participant` tells a server."""

    ready: Callable[[], None]
    """The server calls this once it takes commands."""
    drain: float
    """The seconds that running handlers get to finish, once the server is cancelled."""
    certfile: str | None = None
    keyfile: str | None = None
    no_auth: bool = False
    watch: Callable[[ReportsTrouble], None] = lambda _: None
    """A server with a broker calls this with what reports its trouble, for the readiness probe."""
