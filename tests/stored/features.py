"""Sagas, and instances caught in mid-flight, for what stores hold from release 0.2.0 on."""

import asyncio
from typing import Annotated

import attrs

from sagafsm import (
    Client,
    Pending,
    Runner,
    Saga,
    Sensitive,
    State,
    compensation,
    move,
    step,
    subsaga,
    wait,
)
from tests.support.helpers import Events
from tests.support.sagas import Recorder

KEY = "dGhpcyBrZXkgaXMgb25seSBmb3Igc3RvcmVkIHRlc3Q="
CENTURY = 100 * 365 * 86400
DOCUMENT = " ".join(map(str, range(560)))
"""It is just long enough for the table `inputs`, and for patches."""
CARD = "4111-1111"
LAST_TURN = 34


@attrs.frozen
class Job:
    account: str = ""
    document: str = ""
    turn: int = 0
    checkpoint_at: int | None = None
    receipt: str | None = None


@attrs.frozen
class Secret:
    card: Annotated[str, Sensitive]
    document: str
    receipt: str | None = None


class Payout(Saga[Job], name="payout", lock=lambda job: job.account, index=["account", "receipt"]):
    new, paid = State(initial=True), State(final=True)
    pay = step(new.to(paid), at="bank", into="receipt", timeout=CENTURY, pivot=True)


class Export(Saga[Job], name="export"):
    new, done = State(initial=True), State(final=True)
    export = step(new.to(done), at="archive", timeout=CENTURY, pivot=True)


class Letter(Saga[Job], name="letter"):
    new, done = State(initial=True), State(final=True)
    post = step(new.to(done), at="mail", pivot=True)


def is_final(job):
    return job.turn == job.checkpoint_at


def next_turn(job):
    return attrs.evolve(job, turn=job.turn + 1)


class Loop(Saga[Job], name="loop"):
    due, billed, resting, done = State(initial=True), State(), State(), State(final=True)
    bill = step(due.to(billed), at="bank")
    rest = move(billed.to(resting), when=lambda job: job.turn == LAST_TURN)
    settle = move(billed.to(due), when=is_final, update=next_turn, checkpoint=True)
    again = move(billed.to(due), update=next_turn)
    quit = wait(resting.to(done))
    unbill = compensation(bill)


class Erasure(Saga[Job], name="erasure"):
    new, marked, approved, erased = State(initial=True), State(), State(), State(final=True)
    mark = step(new.to(marked), at="archive")
    approve = wait(marked.to(approved))
    erase = step(approved.to(erased), at="archive", pivot=True, timeout=CENTURY)
    unmark = compensation(mark)


class Closure(Saga[Job], name="closure"):
    open, frozen, closed = State(initial=True), State(), State(final=True)
    freeze = step(open.to(frozen), at="bank")
    close = subsaga(frozen.to(closed), Erasure, pivot=True)
    thaw = compensation(freeze)


class Charge(Saga[Secret], name="charge"):
    new, charged, done = State(initial=True), State(), State(final=True)
    charge = step(new.to(charged), at="bank", timeout=CENTURY, pivot=True)
    confirm = wait(charged.to(done), into="receipt")


PLAIN = [Payout, Export, Letter, Loop, Closure]
SAGAS = [*PLAIN, Charge]


def runner_for(sagas, participant, store, events=None, **options):
    participants = dict.fromkeys(("bank", "archive", "mail"), participant)
    return Runner(sagas, participants, store, events, drain=0, **options)


async def write(store, clock):
    async def pay(job, call):
        return Pending.on("payout-1")

    async def work_for_ever(data, call):
        await runner.progress(call.key, {"page": 3}, attempt=call.attempt)
        has_reported.set()
        await asyncio.Event().wait()

    async def leave(id, saga, data, *until):
        events.clear()
        await runner.start(saga, data, id)
        await events.until(*until)

    async def erase(job, call):
        return Pending.on("erasure-1")

    events, has_reported = Events(), asyncio.Event()
    participant = Recorder(pay=pay, export=work_for_ever, charge=work_for_ever, erase=erase)
    async with runner_for(PLAIN, participant, store, events, clock=clock) as runner:
        await leave("holder", Payout, Job("a-1"), "pending")
        await runner.start(Payout, Job("a-1"), "waiter")
        await leave("checkpoint", Loop, Job(turn=30, checkpoint_at=32), "moved", "rest")
        await leave("long loop", Loop, Job(document=DOCUMENT), "moved", "rest")
        await leave("before pivot", Closure, Job(), "succeeded", "mark")
        await leave("at pivot", Closure, Job(), "succeeded", "mark")
        [child] = await runner.find(id_prefix="at pivot#")
        await runner.signal(child.id, "approve")
        await events.until("pending", "erase")
        await runner.pause("mail", by="on-call")
        await runner.start(Letter, Job(), "in line")
        while not any(call.in_line_since for call in (await runner.show("in line")).calls):
            await asyncio.sleep(0.01)
        await runner.start(Export, Job(), "progress")
        await has_reported.wait()

    # The instances above stay in the clear, as in any store whose keys came later.
    has_reported.clear()
    async with runner_for([Charge], participant, store, clock=clock, encryption_keys=KEY) as runner:
        await runner.start(Charge, Secret(CARD, DOCUMENT), "encrypted")
        await has_reported.wait()
    with Client(store, clock=clock, encryption_keys=KEY) as client:
        client.signal("encrypted", "confirm", f"receipt for {CARD}", ttl=CENTURY)
