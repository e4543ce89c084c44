"""A saga that passes through three peers, and buses that tap, shuffle or hold its events."""

import asyncio
import contextlib
import json
import random
import sqlite3

from sagafsm import (
    PENDING,
    MemoryBus,
    Peer,
    Rejected,
    Saga,
    State,
    compensation,
    step,
)
from tests.support.sagas import QUICK, Data

SECRET = "4111-1111"


def relay(timeout=60, retry=QUICK):
    class Relay(Saga[Data], name="relay"):
        start, after_a, after_b, done = State(initial=True), State(), State(), State(final=True)
        a = step(start.to(after_a), at="p", retry=retry, timeout=timeout)
        b = step(after_a.to(after_b), at="q", retry=retry, timeout=timeout, into="receipt")
        c = step(after_b.to(done), at="r", retry=retry, timeout=timeout, pivot=True)
        undo_a, undo_b = compensation(a, retry=retry), compensation(b, retry=retry)

    return Relay


Relay = relay()


class Tapped(MemoryBus):
    def __init__(self):
        super().__init__()
        self.seen = []

    def put(self, mailbox, body):
        self.seen.append((mailbox, body))
        super().put(mailbox, body)

    def again(self):
        for mailbox, body in reversed(self.seen):
            super().put(mailbox, body)


class Unruly(MemoryBus):
    """Every message comes one to three times, each after some turns of the loop."""

    def __init__(self, seed):
        super().__init__()
        self.dice = random.Random(seed)

    def put(self, mailbox, body):
        for _ in range(self.dice.randint(1, 3)):
            self._later(self.dice.choice((0, 5, 50, 500)), mailbox, body)

    def _later(self, turns, *message):
        if turns:
            asyncio.get_running_loop().call_soon(self._later, turns - 1, *message)
        else:
            super().put(*message)


@contextlib.asynccontextmanager
async def running(saga, handlers, bus, folder, names="pqr", on_event=None):
    async with contextlib.AsyncExitStack() as stack:
        yield [
            await stack.enter_async_context(
                Peer([saga], name, handlers, bus, folder / f"{name}.db", on_event, drain=0)
            )
            for name in names
        ]


async def refuse_odd(data, call):
    if data["n"] % 2:
        raise Rejected("odd")


async def settled_at(client, id):
    while not await client.find(id_prefix=id, status=["completed", "compensated"]):
        await asyncio.sleep(0.005)  # The store is all that an observer has to show.
    return await client.get(id)


class Gated(MemoryBus):
    """Holds back the messages that `holds` picks, until `open`."""

    def __init__(self, holds):
        super().__init__()
        self.holds, self.held = holds, []

    def put(self, mailbox, body):
        if self.holds(mailbox.name[1], body):
            self.held.append((mailbox, body))
        else:
            super().put(mailbox, body)

    def open(self):
        self.holds = lambda peer, body: False
        for message in self.held:
            self.put(*message)


async def until(condition):
    async with asyncio.timeout(10):
        while not await condition():
            await asyncio.sleep(0.005)


async def later(data, call):
    return PENDING


async def is_held_by(peer, holder):
    return (await peer.get("x")).holder == holder


def type_of(body):
    return json.loads(body)["type"]


def sql(file, statement):
    with contextlib.closing(sqlite3.connect(file, isolation_level=None, timeout=10)) as database:
        return database.execute(statement).fetchall()


async def soon(condition):
    async def holds():
        return condition()

    await until(holds)


async def all_confirmed(folder, names="pqr"):
    """Wait until these peers have nothing left that they might send again."""
    left = "SELECT 1 FROM sagafsm_outbox UNION ALL SELECT 1 FROM sagafsm_kept_events"
    await soon(lambda: not any(sql(folder / f"{name}.db", left) for name in names))


class Troubled(MemoryBus):
    """Awaits `before(to, body)` for each send, and `after` once the message is in its queues.

    `to` is a peer's name, or None for a broadcast. `heard` is what a healthy subscriber gets.
    """

    def __init__(self, before=None, after=None):
        super().__init__()
        self.before, self.after, self.heard = before, after, []

    async def join(self, mailboxes, receive):
        line = await super().join(mailboxes, receive)

        def troubled(deliver, is_broadcast):
            async def send(address, body):
                to = None if is_broadcast else address.name[1]
                if self.before:
                    await self.before(to, body)
                await deliver(address, body)
                if is_broadcast:
                    self.heard.append(body)
                if self.after:
                    await self.after(to, body)

            return send

        line.send, line.publish = troubled(line.send, False), troubled(line.publish, True)
        return line
