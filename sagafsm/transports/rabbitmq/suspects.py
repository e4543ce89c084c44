"""Finds the command that kills its participant's process, among those that were lost with it.

The broker says only that a command was delivered before, so the count of its lost deliveries
travels in a header of a copy. After one loss, the copy joins its queue again and runs as usual.
After two it is a suspect: it waits in `<queue>.solo`, and is taken from there only to run alone.
So a command that comes back to that queue has been lost with nothing else to blame.

A *loss* is a redelivery from the participant's queue, and a *death* is one from `.solo`.

    Taken from  Redelivered  Its counts         What becomes of it
    ----------  -----------  -----------------  --------------------------------------------------
    its queue   no           any                It runs beside the others.
    its queue   yes          first loss         A copy goes to the end of its queue.
    its queue   yes          a later loss       A copy goes to `.solo`, unless `most` have.
    `.solo`     no           any                It runs alone. If it or the commands before it are
                                                too slow for that, a copy goes back to its queue.
    `.solo`     yes          under `DEATHS`     A copy goes to the end of `.solo`.
    `.solo`     yes          `DEATHS` reached   It is set aside, and answered with doubt.
"""

import asyncio
import contextlib
import time

import msgspec

from sagafsm.transports.rabbitmq.broker import Broker, Take
from sagafsm.transports.rabbitmq.channel import Channel, Message
from sagafsm.transports.rabbitmq.connection import Connection
from sagafsm.transports.rabbitmq.failures import BrokerRefused, Interrupted
from sagafsm.transports.rabbitmq.gate import shared_gate
from sagafsm.transports.rabbitmq.queues import Queue, solo_queue
from sagafsm.transports.rabbitmq.reporting import log

DEATHS = 3
"""A command is set aside once this many processes have died while it ran alone."""
ALONE_SECONDS = 5.0
"""How long other commands wait for a suspect. It doubles each time that the suspect is lost."""
LOOK_SECONDS = 5.0
"""How often to look for suspects that another process has left."""

_LOSSES, _DEATHS = "sagafsm-losses", "sagafsm-deaths"
_MOST_DOUBLINGS = 10
_SET_ASIDE_SECONDS = 10.0


class Suspects:
    """`run` runs a command and settles it. `set_aside` does so without running it.

    A process holds `most` commands, so its death makes no more suspects than that. But a broker
    that has crashed marks its whole backlog as redelivered, which must not all run one by one.
    """

    def __init__(self, broker: Broker, queue: Queue, run: Take, set_aside: Take, most: int) -> None:
        self._broker, self._queue, self._solo = broker, queue, solo_queue(queue)
        self._run, self._set_aside = run, set_aside
        self._most, self._added = most, 0
        """`_added` counts this process's suspects since it last found their queue empty."""
        self._are_waiting = asyncio.Event()
        self._connection: Connection | None = None
        self._has_queue = True
        self._patience = ALONE_SECONDS
        """How long the next turn waits for running commands to end. It grows with the losses."""
        self._survived: set[bytes] = set()
        """The suspects that this process took and has not settled.

        If one comes again, only its channel was lost, so that redelivery is no death.
        """
        self._task: asyncio.Task[None] | None = None

    def start(self) -> None:
        self.gate = shared_gate()
        self._task = asyncio.create_task(self._keep_trying(), name=f"sagafsm {self._solo.name}")

    async def stop(self) -> None:
        if self._task:
            self._task.cancel()
            await asyncio.wait([self._task])

    async def look(self, connection: Connection) -> None:
        """See whether suspects wait. Before the first command, this gives them the first turn."""
        self._connection = connection
        try:
            await connection.declare(self._solo)
            self._has_queue = True
            if await connection.count_waiting(self._solo):
                self._are_waiting.set()
            else:
                self._added = 0
        except Interrupted:
            connection.declared.discard(self._solo)
        except BrokerRefused as error:
            if self._has_queue:
                log.warning("A command that kills this process cannot be set aside: %s.", error)
            self._has_queue = False

    async def count_loss(self, message: Message) -> bool:
        """Replace a redelivered command by a copy. Returns False if no queue takes that."""
        losses = message.count(_LOSSES) + 1
        # If a command killed the process meanwhile, this one would stay beside its copy.
        with self.gate.held():
            is_suspect = losses > 1 and self._has_queue and self._added < self._most
            if not is_suspect and await self.put_back(message, losses):
                return True
            self._added += 1
            if not (self._has_queue and await self._move(message, self._solo, losses)):
                return False
        self._patience = max(self._patience, _seconds_alone(losses))
        self._are_waiting.set()
        return True

    async def put_back(self, message: Message, losses: int | None = None) -> bool:
        """Replace a command by a copy at the end of the participant's queue."""
        return await self._move(message, self._queue, losses or message.count(_LOSSES))

    async def _move(self, message: Message, queue: Queue, losses: int, died: bool = False) -> bool:
        headers = {_LOSSES: losses, _DEATHS: message.count(_DEATHS) + died}
        body = _marked_as_copy(message.delivery.body)
        return await self._broker.move(message, queue, body, headers)

    async def _keep_trying(self) -> None:
        while True:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(LOOK_SECONDS):
                    await self._are_waiting.wait()
            are_waiting, connection = self._are_waiting.is_set(), self._connection
            self._are_waiting.clear()
            if not (connection and connection.works and self._has_queue):
                continue  # `look` is called again with the next connection.
            if not are_waiting:
                await self.look(connection)
            elif await self._take_turn(connection):
                await asyncio.sleep(ALONE_SECONDS)  # It is the turn of the other commands.
                self._are_waiting.set()

    async def _take_turn(self, connection: Connection) -> bool:
        """Run suspects one by one for a while. Returns whether some may be left."""
        patience, self._patience = self._patience, ALONE_SECONDS
        # If this is cancelled, the channel stays open, so that a suspect can finish in the drain.
        channel, are_left = None, True
        with contextlib.suppress(Interrupted):  # The broker keeps the suspects.
            async with self.gate.closed(patience) as is_alone:
                channel, until = await connection.channel(), time.monotonic() + ALONE_SECONDS
                while not is_alone or time.monotonic() < until:
                    if not (message := await channel.get(self._solo)):
                        are_left, self._added = False, 0
                        break
                    is_alone = await self._try(message, channel, is_alone)
        if channel:
            channel.close()
        return are_left

    async def _try(self, message: Message, channel: Channel, is_alone: bool) -> bool:
        """Deal with one suspect. Returns whether the next would be alone."""
        body = message.delivery.body
        has_died = message.delivery.redelivered and body not in self._survived
        self._survived.add(body)
        is_dealt_with = message.delivery.redelivered and await self._count_death(message, has_died)
        if is_alone and not is_dealt_with:
            is_alone = await self._run_alone(message)
        # A slow command must not stop the others. Beside them, a death would prove nothing.
        if message.is_held and not await self.put_back(message):
            raise Interrupted("the participant's queue takes no copy")
        await channel.catch_up()
        self._survived.discard(body)
        return is_alone

    async def _count_death(self, message: Message, has_died: bool) -> bool:
        """Set a redelivered suspect aside, or put it last. False if it could not be moved."""
        if has_died and message.count(_DEATHS) + 1 >= DEATHS:
            await self._run_for_a_while(self._set_aside, message, _SET_ASIDE_SECONDS)
            return True
        return await self._move(message, self._solo, message.count(_LOSSES), has_died)

    async def _run_alone(self, message: Message) -> bool:
        """Returns whether it has ended in time."""
        losses = message.count(_LOSSES)
        log.warning("A command in %s was lost %d times. It runs alone.", self._queue.name, losses)
        return await self._run_for_a_while(self._run, message, _seconds_alone(losses))

    async def _run_for_a_while(self, take: Take, message: Message, seconds: float) -> bool:
        """Returns whether it has ended in time. If not, it goes on."""
        task = self._broker.start(take, message)
        return bool(task and (await asyncio.wait([task], timeout=seconds))[0])


def _seconds_alone(losses: int) -> float:
    return ALONE_SECONDS * 2.0 ** min(max(losses - 2, 0), _MOST_DOUBLINGS)


def _marked_as_copy(body: bytes) -> bytes:
    """A command with `data.redelivered` set, which tells any participant that it may have run."""
    try:
        event = msgspec.json.decode(body, type=dict[str, msgspec.Raw])
        data = msgspec.json.decode(event["data"], type=dict[str, msgspec.Raw])
    except (KeyError, ValueError, RecursionError):
        return body  # It is malformed, and will be set aside as it is.
    return msgspec.json.encode({**event, "data": {**data, "redelivered": True}})
