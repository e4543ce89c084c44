"""Start, signal, wait: the `Cost` of a saga from tasks and from threads, and on DBOS."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from benchmarks.on_dbos import launched
from benchmarks.workload import IN_FLIGHT, Payload, Stopwatch, Tally, timed
from sagafsm import BlockingRunner, Client, Runner, Saga, State, compensation, step, wait

_PATIENCE = 120


class Approval(Saga[Payload]):
    """A step, a wait for a signal, and another step."""

    new, asked, approved = State(initial=True), State(), State()
    done = State(final=True)

    before = step(new.to(asked), at="office")
    approve = wait(asked.to(approved))
    after = step(approved.to(done), at="office", pivot=True)
    undo_before = compensation(before)


def participants(tally):
    def handler_for(name):
        async def handler(payload: Payload):
            tally.append(name)

        return handler

    return {"office": {name: handler_for(name) for name in ("before", "after", "undo_before")}}


def declare_approval(tally):
    """The same as a workflow of DBOS."""
    from dbos import DBOS

    @DBOS.step()
    def note(name, payload):
        tally.append(name)

    @DBOS.workflow(name="approval")
    def approval(payload):
        note("before", payload)
        assert DBOS.recv("approve", _PATIENCE)
        note("after", payload)
        return "approved"

    return approval


def _verify(tally, sagas):
    assert Counter(tally) == {"before": sagas, "after": sagas}, Counter(tally)


def _on_threads(run_one, sagas, in_flight):
    with ThreadPoolExecutor(in_flight) as threads:
        stopwatch = Stopwatch()
        list(threads.map(run_one, range(sagas)))
        return stopwatch.cost_of_each(sagas)


def _approve(through, number):
    id = through.start(Approval, Payload(number), f"order-{number}").id
    assert through.signal(id, "approve", wait=_PATIENCE).status == "accepted"
    assert through.wait(id, _PATIENCE).status == "completed"


async def from_tasks(store, sagas, in_flight=IN_FLIGHT):
    """Through a `Runner`. Each signal is waited for until it has its verdict."""
    tally = Tally()
    async with Runner([Approval], participants(tally), store) as runner:

        async def run_one(number):
            id = (await runner.start(Approval, Payload(number), f"order-{number}")).id
            assert (await runner.signal(id, "approve")).status == "accepted"
            assert (await runner.wait(id)).status == "completed"

        cost = await timed(run_one, sagas, in_flight)
    _verify(tally, sagas)
    return cost


def from_threads(store, sagas, in_flight=IN_FLIGHT):
    """Through a `BlockingRunner`."""
    tally = Tally()
    with BlockingRunner([Approval], participants(tally), store) as runner:
        cost = _on_threads(lambda number: _approve(runner, number), sagas, in_flight)
    _verify(tally, sagas)
    return cost


def from_a_client(store, sagas, in_flight=IN_FLIGHT):
    """Through a `Client` that threads share. The runner has a store object of its own."""
    tally = Tally()
    with BlockingRunner([Approval], participants(tally), store), Client(store) as client:
        cost = _on_threads(lambda number: _approve(client, number), sagas, in_flight)
    _verify(tally, sagas)
    return cost


def on_dbos(store, sagas, in_flight=IN_FLIGHT):
    from dbos import DBOS

    approval = declare_approval(tally := Tally())

    def run_one(number):
        handle = DBOS.start_workflow(approval, Payload(number))
        DBOS.send(handle.workflow_id, True, "approve")
        assert handle.get_result() == "approved"

    with launched(store, in_flight):
        cost = _on_threads(run_one, sagas, in_flight)
    _verify(tally, sagas)
    return cost
