"""The participant's side of RabbitMQ: it takes commands from its queue, and publishes replies."""

import asyncio
import contextlib
import ssl
import time
from collections import OrderedDict
from collections.abc import AsyncIterator

import msgspec

from sagafsm.errors import BadData
from sagafsm.handlers import progress
from sagafsm.messages import Command, Outcome, Progress
from sagafsm.transports import wire
from sagafsm.transports.rabbitmq.broker import REQUEUE_SECONDS, Broker
from sagafsm.transports.rabbitmq.channel import Message
from sagafsm.transports.rabbitmq.failures import QueueFull, TooLarge, Unconfirmed
from sagafsm.transports.rabbitmq.queues import Delivery, command_queue
from sagafsm.transports.rabbitmq.reporting import log
from sagafsm.transports.rabbitmq.suspects import DEATHS, Suspects
from sagafsm.transports.serving import Served, ServeOptions

PROGRESS_SECONDS = 5.0
"""How long a report of progress waits for the broker. Then a newer one takes its place."""
ROOM_SECONDS = 3.0
"""How long a reply waits for room in a full queue before it is set aside.

Its command keeps other applications' commands back meanwhile. A queue that is read has room sooner.
"""
DEADLY_SECONDS = 600.0
"""How long the retries of a deadly command are set aside without running."""

_MOST_ANSWERED = 10_000

_Attempt = tuple[str, int]
"""A call's key, and the number of the attempt."""


async def serve(service: Served, url: str, options: ServeOptions) -> None:
    """Serve a participant from its queue until cancelled."""
    server = QueueServer(service, url)
    options.watch(server)
    await server.open()
    try:
        await server.ready()
        options.ready()
        await asyncio.Event().wait()
    finally:
        await server.close(options.drain)


class QueueServer:
    """Runs the commands in a participant's queue. It can be opened only once.

    A command is acknowledged only after the broker has confirmed its reply, so none is lost.
    """

    def __init__(self, service: Served, url: str, tls: ssl.SSLContext | None = None) -> None:
        self._service = service
        self._broker = Broker(url, f"sagafsm participant {service.name}", tls)
        self._queue = command_queue(url, service.name)
        self._suspects = Suspects(
            self._broker, self._queue, self._take_alone, self._take_deadly, service.concurrency
        )
        self._broker.consume_unsettled(
            self._queue, self._take, service.concurrency, self._suspects.look
        )
        self._running: dict[_Attempt, asyncio.Future[None]] = {}
        self._answered: OrderedDict[_Attempt, None] = OrderedDict()
        """The latest attempts that were answered after the broker had taken them back."""
        self._deadly_until: dict[str, float] = {}
        """The keys of the calls that were set aside. Their retries would be as deadly."""
        self._full_queues: set[str] = set()
        """The reply queues that stayed full for a whole wait, and have taken nothing since."""

    @property
    def trouble(self) -> str | None:
        return self._broker.trouble

    async def open(self) -> None:
        self._suspects.start()
        try:
            await self._broker.open()
        except BaseException:
            await self._suspects.stop()
            raise

    async def ready(self) -> None:
        await self._broker.consuming()

    async def close(self, drain: float) -> None:
        try:
            await self._suspects.stop()
        finally:
            await self._broker.close(drain)

    async def _take(self, message: Message) -> None:
        if not (taken := await self._read(message)):
            return
        command, is_copy = taken
        attempt, is_redelivered = (command.key, command.attempt), message.delivery.redelivered
        if is_redelivered and not self._has_run(attempt):
            if await self._suspects.count_loss(message):
                return
        elif message.nears_delivery_limit and await self._suspects.put_back(message):
            return
        async with self._handed_back_at_close(message):
            await self._suspects.gate.passed()
            # If the broker has taken it back meanwhile, it will come again.
            if message.is_held:
                await self._answer(message, command, is_copy or is_redelivered)

    async def _take_alone(self, message: Message) -> None:
        if taken := await self._read(message):
            async with self._handed_back_at_close(message):
                await self._answer(message, taken[0], is_repeat=True)

    @contextlib.asynccontextmanager
    async def _handed_back_at_close(self, message: Message) -> AsyncIterator[None]:
        """Replace a command that outlasts the drain by a copy. A redelivery would count as a loss.

        Each stop of a rolling deploy can cut off the same slow command, which has killed nothing.
        """
        try:
            yield
        except asyncio.CancelledError:
            if self._broker.is_closed and message.is_held:
                await self._suspects.put_back(message)
            raise

    async def _take_deadly(self, message: Message) -> None:
        if taken := await self._read(message):
            now = time.monotonic()
            self._deadly_until = {key: t for key, t in self._deadly_until.items() if t > now}
            self._deadly_until[taken[0].key] = now + DEADLY_SECONDS
            await self._answer(message, taken[0], is_repeat=True)

    async def _read(self, message: Message) -> tuple[Command, bool] | None:
        """The command, and whether it is a copy. A message that is none is set aside."""
        try:
            taken = wire.decode_command(message.delivery.body)
            if not message.delivery.reply_to:
                raise BadData("malformed: it has no reply_to property")
        except BadData as error:
            await self._set_aside_or_put_last(message, str(error))
            return None
        return taken

    async def _set_aside_or_put_last(self, message: Message, reason: str) -> None:
        """While the dead-letter queue is full, a message waits behind the commands, not ahead."""
        if await self._set_aside(message.delivery, reason):
            message.settle()
            return
        await asyncio.sleep(REQUEUE_SECONDS)
        if message.is_held and not await self._broker.move(message, self._queue):
            message.settle(requeue=True)

    def _has_run(self, attempt: _Attempt) -> bool:
        return attempt in self._running or attempt in self._answered

    async def _answer(self, message: Message, command: Command, is_repeat: bool) -> None:
        """Run a command and reply, unless this process does or has done so for this attempt.

        The broker takes a command back if its handler outlasts the connection or the broker's
        `consumer_timeout`. To run it at each delivery would never end.
        """
        attempt, gate = (command.key, command.attempt), self._suspects.gate
        while is_repeat and (earlier := self._running.get(attempt)):
            await asyncio.shield(earlier)
            await gate.passed()
        if is_repeat and attempt in self._answered:
            return message.settle()
        running = self._running[attempt] = asyncio.get_running_loop().create_future()
        gate.running.add(running)
        try:
            await self._run(message.delivery, command, is_repeat)
            if not message.is_held:
                self._answered[attempt] = None
                if len(self._answered) > _MOST_ANSWERED:
                    self._answered.popitem(last=False)
            message.settle()
        finally:
            self._running.pop(attempt, None)
            gate.running.discard(running)
            running.set_result(None)

    async def _run(self, delivery: Delivery, command: Command, is_repeat: bool) -> None:
        if self._deadly_until and self._deadly_until.get(command.key, 0) > time.monotonic():
            what = f"'{command.name}' of {command.saga} {command.saga_id!r}"
            why = f"{what} ended its participant's process {DEATHS} times while it ran alone"
            log.error("%s.", why)
            await self._set_aside(delivery, f"deadly: {why}")
            outcome = Outcome.failure("doubt", "killed_participant", why)
        else:
            if refusal := self._service.refusal(command):
                await self._set_aside(delivery, refusal)
            outcome = await self._run_with_progress(command, delivery.reply_to or "", is_repeat)
        # To give the command back to its queue would run it again, so its reply waits here.
        while not await self._reply_or_set_aside(command, outcome, delivery.reply_to or ""):
            await asyncio.sleep(REQUEUE_SECONDS)

    async def _run_with_progress(self, command: Command, queue: str, is_repeat: bool) -> Outcome:
        async def publish(_: Command, report: Progress) -> None:
            body = wire.encode_progress(command, report)
            await self._broker.publish(body, queue, timeout=PROGRESS_SECONDS)

        reports = progress.Reports(publish)
        progress.listener.set(reports.add)
        outcome = await self._service.run(command, redelivered=is_repeat)
        await reports.finish(command, outcome)
        return outcome

    async def _set_aside(self, delivery: Delivery, reason: str) -> bool:
        """Returns False if the dead-letter queue refuses it, which the publisher logs.

        A command that gets an answer is not lost by that, because its runner still has it.
        """
        with contextlib.suppress(Unconfirmed):
            await self._broker.dead_letter(self._queue, delivery, reason)
            return True
        return False

    async def _reply_or_set_aside(self, command: Command, outcome: Outcome, queue: str) -> bool:
        """Returns whether some queue has the reply."""
        try:
            await self._reply(command, outcome, queue)
        except Unconfirmed as error:
            reply = Delivery(wire.encode_reply(command, outcome), redelivered=False, reply_to=queue)
            return await self._set_aside(reply, f"unroutable reply: {error}")
        return True

    async def _reply(self, command: Command, outcome: Outcome, queue: str) -> None:
        """Publish an outcome. If it is too large, it goes without its result or its details."""
        try:
            await self._publish(wire.encode_reply(command, outcome), queue)
        except TooLarge as error:
            if outcome.kind == "succeeded":
                outcome = wire.lost_result(error)
            else:
                outcome = msgspec.structs.replace(outcome, details=None)
            await self._publish(wire.encode_reply(command, outcome), queue)

    async def _publish(self, reply: bytes, queue: str) -> None:
        """Wait for room only in a queue that somebody may be reading."""
        patience = 0.0 if queue in self._full_queues else ROOM_SECONDS
        try:
            await self._broker.publish(reply, queue, wait_for_room=patience)
        except QueueFull:
            self._full_queues.add(queue)
            raise
        self._full_queues.discard(queue)
