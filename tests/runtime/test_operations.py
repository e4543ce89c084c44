"""Steering live sagas: replies, signals, cancel, retry, resolve, abandon, purge and versions."""

import asyncio
import types
from decimal import Decimal

import pytest

from benchmarks.shapes import SHAPES
from definitions.delivery import Delivery, DeliverySaga
from sagafsm import (
    PENDING,
    AsyncClient,
    Client,
    DefinitionError,
    Refused,
    Rejected,
    Runner,
    Saga,
    State,
    UnknownInstance,
    compensation,
    step,
    wait,
)
from sagafsm.definition.serialization import to_json
from sagafsm.storage import rows
from tests.core.test_batches_and_waits import Parent
from tests.support.helpers import Events
from tests.support.sagas import Data, Recorder, abc, raising

Abc, Pivot = abc(), abc(pivot=True)
MEAL = Delivery("ramen", Decimal(10))


@pytest.fixture
def store(tmp_path):
    return tmp_path / "sagas.db"


async def pending(data, call):
    return PENDING


def delivering(store, events=None):
    return Runner(
        [DeliverySaga], dict.fromkeys(("restaurant", "payments"), Recorder()), store, events
    )


async def test_pending_is_answered_by_name_or_key_across_a_restart(store):
    participant, events = Recorder(a=pending, b=pending, c=pending), Events()
    async with Runner([Abc], {"p": participant}, store, events) as runner:
        await runner.start(Abc, Data(), id="x")
        await events.until("pending", "a")
    async with Runner([Abc], {"p": participant}, store, events) as runner:
        assert (await runner.reply("x", "c")).status == "refused"
        await runner.reply("x", "a")
        await runner.reply((await events.until("pending", "b")).key, result="r-1")
        await events.until("pending", "c")
        assert "nothing changed" in (await runner.reply("x", "b", result="r-2")).reason
        await runner.reply("x", "c", rejected="closed")
        instance = await runner.wait("x")
        assert [letter.name for letter in await runner.dead_letters()] == ["c"]
    assert (instance.data.receipt, instance.cause.reason) == ("r-1", "closed")
    assert participant.names == ["a", "b", "c", "undo_b", "undo_a"]


async def test_a_signal_before_its_instance_is_taken_once(store):
    async with delivering(store) as runner:
        for _ in range(2):
            assert (await runner.signal("7", "driver_found", "d-1", "s-1")).status == "pending"
        assert (await runner.run(DeliverySaga, MEAL, id="7")).data.driver == "d-1"
        assert (await runner.signal("7", "driver_found", "d-1", "s-1")).status == "accepted"
        assert await runner.dead_letters() == []
        late = await runner.signal("7", "driver_found", "d-2")
        (letter,) = await runner.dead_letters()
    assert (late.status, letter.body, letter.reason) == ("refused", '"d-2"', late.reason)


async def test_a_signal_that_another_runner_took_is_not_taken_again_from_memory(store):
    class Counting(Saga[Data], ignore=["endless-wait"]):
        closed, open, done = State(initial=True), State(), State(final=True)
        go = wait(closed.to(open))
        count = wait(open.to(closed), into="n")
        stop = wait(closed.to(done))

    long = Data(receipt="x" * 20_000)  # Long enough to be kept in memory while it rests.
    async with Runner([Counting], {}, store) as first:
        await first.start(Counting, long, id="x")
        await first.signal("x", "count", 1)
        first.store_loop.active.is_paused = True  # It claims nothing for now.
        async with Runner([Counting], {}, store) as second:
            await second.signal("x", "go")
        assert len(first.store_loop.active.resting) == 1
        first.store_loop.active.is_paused = False
        await first.signal("x", "go")
        assert (await first.get("x")).state == "open"
        assert [event.name for event in await first.history("x")].count("count") == 2


async def test_a_signal_that_expires_without_an_instance_is_a_dead_letter(store):
    with Client(store) as client:
        client.signal("nobody", "driver_found", "d-1", ttl=0)
    async with delivering(store) as runner:
        await runner.signal("x", "driver_found", "d-2")
        await runner.run(DeliverySaga, MEAL, id="x")
        (letter,) = await runner.dead_letters()
    assert (letter.instance, "d-1" in letter.body, "expired" in letter.reason) == ("nobody", 1, 1)


async def test_a_request_waits_for_a_runner_and_a_refusal_says_why(store):
    async with AsyncClient(store) as client:
        await client.start(DeliverySaga, MEAL, id="x")
        receipts = [await client.retry("x"), await client.cancel("x", "changed my mind")]
        assert [receipt.status for receipt in receipts] == ["pending"] * 2
        async with delivering(store):
            instance = await client.wait("x")
            retry, cancel = [await client.verdict(receipt) for receipt in receipts]
            with pytest.raises(Refused, match="Cannot cancel delivery 'x': it is compensated"):
                await client.cancel("x", wait=30)
        with pytest.raises(UnknownInstance):
            await client.cancel("y")
    assert (retry.status, retry.reason, cancel.status) == (
        "refused",
        "it is running, not stuck",
        "accepted",
    )
    assert (instance.cause.reason, instance.cause.details) == ("cancelled", "changed my mind")


async def test_retry_goes_on_where_the_unwinding_stopped(store):
    participant = Recorder(c=raising(Rejected("no")), undo_b=raising(OSError("down")))
    async with Runner([Abc], {"p": participant}, store) as runner:
        assert (await runner.run(Abc, Data(), id="x")).status == "stuck"
        assert participant.names == ["a", "b", "c", "undo_b", "undo_b"]
        (call,) = (await runner.show("x")).calls
        assert (call.name, call.attempt, call.last_error.details) == ("undo_b", 2, "OSError: down")
    del participant.behaviours["undo_b"]
    with Client(store) as client:
        client.retry("x", by="on-call")
    async with Runner([Abc], {"p": participant}, store) as runner:
        instance = await runner.wait("x")
        assert [each.by for each in await runner.history("x") if each.kind == "retry"] == [
            "on-call"
        ]
    assert (instance.status, instance.cause.step) == ("compensated", "c")
    assert participant.names[5:] == ["undo_b", "undo_a"]
    assert {each.key for each in participant.calls["undo_b"]} == {call.key}


@pytest.mark.parametrize(
    ("succeeded", "status", "undone"),
    [(True, "completed", []), (False, "compensated", ["undo_b", "undo_a"])],
)
async def test_resolve_settles_a_pivot_in_doubt(store, succeeded, status, undone):
    participant = Recorder(c=raising(OSError()))
    async with Runner([Pivot], {"p": participant}, store) as runner:
        await runner.run(Pivot, Data(), id="x")
        with pytest.raises(Refused, match="in doubt"):
            await runner.cancel("x")
        with pytest.raises(Refused, match="not stuck on 'b'"):
            await runner.resolve("x", "b")
        await runner.resolve("x", "c", succeeded=succeeded, note="asked the carrier")
        assert (await runner.wait("x")).status == status
    assert participant.names[4:] == undone


async def test_a_compensation_is_never_skipped_for_having_had_no_effect(store):
    participant = Recorder(b=raising(Rejected("no")), undo_a=raising(OSError()))
    async with Runner([Abc], {"p": participant}, store) as runner:
        await runner.run(Abc, Data(), id="x")
        assert "stays stuck" in (await runner.resolve("x", "undo_a", succeeded=False)).reason
        assert (await runner.wait("x")).status == "stuck"
        await runner.resolve("x", "undo_a", note="refunded by hand")
        assert (await runner.wait("x")).status == "compensated"


async def test_resolve_mends_a_result_that_does_not_fit(store):
    async def wrong(data, call):
        return 5

    async with Runner([Abc], {"p": Recorder(b=wrong)}, store) as runner:
        assert (await runner.run(Abc, Data(), id="x")).stuck.reason == "bad_result"
        with pytest.raises(Refused, match="does not fit 'receipt'"):
            await runner.resolve("x", "b", result=6)
        await runner.resolve("x", "b", result="r-5")
        assert (await runner.wait("x")).data.receipt == "r-5"


async def test_abandon_ends_only_what_is_stuck(store):
    participant = Recorder(c=raising(OSError()))
    async with Runner([Pivot], {"p": participant}, store) as runner:
        await runner.run(Pivot, Data(), id="x")
        await runner.abandon("x", "written off")
        assert (await runner.get("x")).status == "abandoned"
        assert (await runner.history("x"))[-1].details == "written off"
        with pytest.raises(Refused, match="abandoned, not stuck"):
            await runner.retry("x")
    assert participant.names == ["a", "b", "c", "c"]


async def test_a_family_is_retried_through_its_parent_and_purged_whole(store):
    participant = Recorder(finish=raising(Rejected("no")), undo_b=raising(Rejected("no")))
    async with Runner([Parent], {"p": participant}, store) as runner:
        parent = await runner.run(Parent, Data(items=(1,)), id="x")
        child = await runner.get(parent.stuck.details)
        assert (child.parent, child.stuck.step) == ("x", "undo_b")
        with pytest.raises(Refused, match="cancel its parent"):
            await runner.cancel(child.id)
        assert await runner.purge(0) == 0
        del participant.behaviours["undo_b"]
        assert [receipt.id for receipt in await runner.retry_many()] == ["x"]
        assert (await runner.wait("x")).status == "compensated"
        assert await runner.purge(3600) == await runner.purge(0, saga="child") == 0
        assert await runner.purge(0) == 2
        assert await runner.find() == []


async def test_purge_keeps_an_ended_instance_with_a_repair_pending(store):
    participant, events = Recorder(a=raising(OSError())), Events()
    async with Runner([Abc], {"p": participant}, store, events) as runner:
        await runner.run(Abc, Data(), id="x")
        participant.behaviours["undo_a"] = pending
        await runner.reply("x", "a")
        await events.until("pending", "undo_a")
        assert ((await runner.get("x")).status, await runner.purge(0)) == ("compensated", 0)
        await runner.reply("x", "undo_a")
        assert await runner.purge(0) == 1


def resting(version=1, state="waiting", step_name="a"):
    start, middle, done = State(initial=True), State(), State(final=True)
    first = step(start.to(middle), at="p", command="a")
    body = {"start": start, state: middle, "done": done, step_name: first}
    body |= {"go": wait(middle.to(done)), "undo_a": compensation(first)}
    settings = {"name": "resting", "version": version}
    return types.new_class("Resting", (Saga[Data],), settings, lambda space: space.update(body))


@pytest.mark.parametrize(
    ("edit", "lacks"),
    [({"state": "renamed"}, "state 'waiting'"), ({"step_name": "z"}, "transition 'a'")],
)
async def test_an_edit_that_would_strand_instances_is_refused(store, edit, lacks):
    old, edited, events = resting(), resting(**edit), Events()
    async with Runner([old], {"p": Recorder()}, store, events) as runner:
        await runner.start(old, Data(), id="x")
        await events.until("moved")
        before = await runner.get("x")
    with pytest.raises(DefinitionError, match=f"lacks {lacks}.*'x'"):
        await Runner([edited], {"p": Recorder()}, store).__aenter__()
    new = resting(version=2, **edit)
    async with Runner([old, new], {"p": Recorder()}, store) as runner:
        assert await runner.get("x") == before
        await runner.start(new, Data(), id="y")
        await asyncio.gather(runner.signal("x", "go"), runner.signal("y", "go"))
        ended = [await runner.wait(id) for id in "xy"]
    assert [(each.version, each.status) for each in ended] == [(1, "completed"), (2, "completed")]
    async with Runner([edited], {"p": Recorder()}, store):
        pass


async def test_an_instance_that_an_old_runner_adds_later_is_left_untouched(store, caplog):
    old, edited, events = resting(), resting(state="renamed"), Events()
    async with Runner([edited], {"p": Recorder()}, store):
        pass
    late = Runner([edited], {"p": Recorder()}, store)
    async with Runner([old], {"p": Recorder()}, store, events) as runner:
        await runner.start(old, Data(), id="x")
        await events.until("moved")
        before = await runner.history("x")
    with Client(store) as client:
        client.store.save_definition(("resting", 1), to_json(edited.definition))
        receipt = client.signal("x", "go")
    async with late:
        await late.start(edited, Data(), id="y")
        await late.signal("y", "go")
        assert (await late.verdict(receipt)).status == "pending"
        assert await late.history("x") == before
    assert "left untouched: the definition lacks state 'waiting'" in caplog.text
    async with Runner([old], {"p": Recorder()}, store) as runner:
        assert (await runner.wait("x")).status == "completed"


@pytest.mark.parametrize("shape", ["each", "timer loop", "children"])
async def test_bytes_written_and_read_grow_no_faster_than_the_job(store, monkeypatch, shape):
    moved = []
    text, read_page = rows.text, rows.read_page
    monkeypatch.setattr(rows, "text", lambda r: moved.append(len(text(r))) or text(r))
    monkeypatch.setattr(rows, "read_page", lambda p: moved.append(len(p)) or read_page(p))
    saga, participants, data_for = SHAPES[shape]
    totals = []
    async with Runner([saga], participants, store) as runner:
        for size in (100, 400):
            moved.clear()
            assert (await runner.run(saga, data_for(size))).status == "completed"
            totals.append(sum(moved))
    assert totals[1] < 4.5 * totals[0]
