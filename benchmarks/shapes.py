"""Sagas that grow in one direction each, to show that cost stays linear."""

import attrs

from sagafsm import Retry, Saga, State, Unavailable, move, step, subsaga


@attrs.frozen
class Job:
    size: int
    turn: int = 0
    results: tuple[int, ...] = ()


class Each(Saga[Job]):
    start, done = State(initial=True), State(final=True)
    echo = step(
        start.to(done), at="p", each=lambda job: range(job.size), into="results", undo=False
    )


class Loop(Saga[Job]):
    looping, done = State(initial=True), State(final=True)
    finish = move(looping.to(done), when=lambda job: job.turn == job.size)
    count = step(looping.to(looping), at="p", into="turn", undo=False)


class TimerLoop(Saga[Job]):
    """It rests in the store on every turn."""

    resting, awake, done = State(initial=True), State(), State(final=True)
    finish = move(resting.to(done), when=lambda job: job.turn == job.size)
    ring = move(resting.to(awake), after=0)
    count = step(awake.to(resting), at="p", into="turn", undo=False)


class CheckpointLoop(Saga[Job]):
    resting, awake, done = State(initial=True), State(), State(final=True)
    finish = move(resting.to(done), when=lambda job: job.turn == job.size)
    ring = move(resting.to(awake), after=0)
    count = step(awake.to(resting), at="p", into="turn", pivot=True, checkpoint=True)


class Retries(Saga[Job]):
    """It rests in the store between attempts."""

    start, done = State(initial=True), State(final=True)
    insist = step(
        start.to(done), at="p", into="turn", pivot=True, retry=Retry(10**6, delay=0.001, factor=1)
    )


class Children(Saga[Job]):
    start, back, done = State(initial=True), State(), State(final=True)
    spawn = subsaga(start.to(back), Loop, each=lambda job: [Job(1)] * job.size)
    finish = move(back.to(done), update=lambda job: attrs.evolve(job, turn=job.size))


class Sleeper(Saga[Job]):
    asleep, done = State(initial=True), State(final=True)
    ring = move(asleep.to(done), after=86400)


class Participant:
    async def echo(self, item: int) -> int:
        return item

    async def count(self, job: Job) -> int:
        return job.turn + 1

    async def insist(self, job: Job, call) -> int:
        if call.attempt < job.size:
            raise Unavailable
        return call.attempt


SHAPES = {
    name: (saga, {"p": Participant()}, Job)
    for name, saga in {
        "each": Each,
        "loop": Loop,
        "timer loop": TimerLoop,
        "checkpoint loop": CheckpointLoop,
        "retries": Retries,
        "children": Children,
    }.items()
}


def linear_saga(steps, name="long"):
    """The source of an app whose saga has so many steps in a row."""
    lines = [
        "from dataclasses import dataclass",
        "from sagafsm import *",
        "@dataclass",
        "class Data: ...",
        f"class Long(Saga[Data], name={name!r}):",
        *(f"    s{n} = State(initial={n == 0}, final={n == steps})" for n in range(steps + 1)),
        *(f"    t{n} = step(s{n}.to(s{n + 1}), at='p')" for n in range(steps)),
        *(f"    u{n} = compensation(t{n})" for n in range(steps)),
        "async def nothing(data: Data, call): ...",
        "class World:",
        "    participants = {'p': {rules.name: nothing for rules in Long.definition.commands()}}",
        "    def check(self, instance): ...",
        "sample = Data()",
    ]
    return "\n".join(lines)
