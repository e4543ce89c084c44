"""The transport for a participant in the runner's own process."""

from sagafsm.messages import Command, Outcome
from sagafsm.participant.handlers import Handlers
from sagafsm.transports.protocol import Inbox


class LocalTransport:
    def __init__(self, handlers: Handlers) -> None:
        self.handlers = handlers

    async def open(self, inbox: Inbox) -> None:
        pass

    async def send(self, command: Command) -> Outcome:
        return await self.handlers.handle(command)

    async def close(self) -> None:
        pass
