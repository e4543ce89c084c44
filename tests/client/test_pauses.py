"""Pausing a participant from each kind of client, runner and command, and what `show` says."""

import asyncio
import json
import shlex

import pytest

from sagafsm import AsyncClient, BadData, BlockingRunner, Client, Runner
from tests.console.browsing import commands_of, section, visiting, words
from tests.support.helpers import cli, eventually
from tests.support.sagas import Data, Recorder, abc

Abc = abc()


def in_line(client, id):
    return eventually(lambda: [call for call in client.show(id).calls if call.in_line_since])


@pytest.mark.parametrize("kind", ["Client", "AsyncClient", "Runner", "BlockingRunner"])
async def test_each_client_and_runner_holds_the_calls_of_all_runners(tmp_path, kind):
    path = tmp_path / "sagas.db"
    with BlockingRunner([Abc], {"p": Recorder()}, path) as runner, Client(path) as client:
        async with Runner([Abc], {"p": Recorder()}, path) as other, AsyncClient(path) as awaited:
            operator = {type(x).__name__: x for x in (client, awaited, other, runner)}[kind]

            async def call(name, *arguments, **options):
                result = await asyncio.to_thread(getattr(operator, name), *arguments, **options)
                return await result if asyncio.iscoroutine(result) else result

            assert await call("pause", "p", by="ann") is True
            assert [(each.participant, each.by) for each in await call("pauses")] == [("p", "ann")]
            runner.start(Abc, Data(), "x")
            await other.start(Abc, Data(), "y")
            for id in "xy":
                [held] = await asyncio.to_thread(in_line, client, id)
                assert (held.participant, held.paused, held.attempt) == ("p", True, 0)
            assert [await call("resume", "p"), await call("resume", "p")] == [True, False]
            assert {(await other.wait(id, 30)).status for id in "xy"} == {"completed"}
            assert await call("pauses") == []


def test_a_second_pause_keeps_the_first_and_a_bad_name_is_refused():
    with Client(":memory:") as client:
        assert [client.pause("later", by=by) for by in ("ann", "bob")] == [True, False]
        assert [each.by for each in client.pauses()] == ["ann"]
        with pytest.raises(BadData, match="participant's name"):
            client.pause("")


def test_show_and_the_console_tell_of_a_pause_and_their_advice_ends_it(tmp_path):
    path = tmp_path / "sagafsm.db"
    Client(path).close()
    assert "p was paused" in cli("pause", "p", cwd=tmp_path).stdout
    [listed] = json.loads(cli("pause", "--json", cwd=tmp_path).stdout)
    assert listed["participant"] == "p"
    with visiting(path) as web:
        with BlockingRunner([Abc], {"p": Recorder()}, path) as runner:
            runner.start(Abc, Data(), "x")
            [held] = in_line(runner, "x")
        since = f"{held.in_line_since:%Y-%m-%d %H:%M:%S}"
        shown = cli("show", "x", cwd=tmp_path).stdout
        for text in (shown, words(section(web.get("/instance?id=x"), "calls"))):
            assert "a waits for its turn at p, which is paused" in text
            assert f"aits since {since}" in " ".join(text.split())
        advice = commands_of(web, "x")[0]
        assert advice == f"sagafsm resume p --store {path}" and advice in shown

        assert "p is resumed" in cli(*shlex.split(advice)[1:], cwd=tmp_path).stdout
        calls = words(section(web.get("/instance?id=x"), "calls"))
        assert "waits for its turn at p" in calls and "paused" not in calls
        assert advice not in commands_of(web, "x")
    with BlockingRunner([Abc], {"p": Recorder()}, path) as runner:
        assert runner.wait("x", 30).status == "completed"
