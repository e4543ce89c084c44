"""Serves a participant's handlers over HTTP, as an ASGI app."""

from collections.abc import Iterable

from sagafsm.participant.authorization import Authorize, Authorizer
from sagafsm.participant.service import Service
from sagafsm.transports.http.app import CommandApp


class HTTPParticipant(CommandApp):
    """An ASGI app that serves the commands that `sagas` send to `name`, or `commands`.

    `authorize` is required. It takes the request, and returns the caller's name or None for a 403.
    `ANYONE` leaves that to the app around this one.
    """

    def __init__(
        self,
        name: str,
        handlers: object,
        *,
        authorize: Authorize | None = None,
        sagas: Iterable[object] = (),
        commands: Iterable[str] = (),
        concurrency: int | None = None,
    ) -> None:
        authorizer = Authorizer("HTTPParticipant", authorize)
        self.service = Service(name, handlers, sagas, commands, concurrency)
        super().__init__(self.service, authorizer.caller_of)
