"""Sagas that grow in one direction each, to show that cost stays linear."""

import attrs

from sagafsm import Saga, State, move, step, subsaga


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


class Children(Saga[Job]):
    start, done = State(initial=True), State(final=True)
    spawn = subsaga(start.to(done), Loop, each=lambda job: [Job(1)] * job.size)


class Sleeper(Saga[Job]):
    asleep, done = State(initial=True), State(final=True)
    ring = move(asleep.to(done), after=86400)


class Participant:
    async def echo(self, item: int) -> int:
        return item

    async def count(self, job: Job) -> int:
        return job.turn + 1


SHAPES = {
    name: (saga, {"p": Participant()}, Job)
    for name, saga in {
        "each": Each,
        "loop": Loop,
        "timer loop": TimerLoop,
        "children": Children,
    }.items()
}
