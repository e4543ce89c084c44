"""Every tool sees the handlers or the URL inside a `Throttle`."""

import pytest

from sagafsm import BlockingRunner, DefinitionError, Peer, Throttle, check
from sagafsm.choreography.bus import MemoryBus
from sagafsm.testing import explore, simulate
from tests.support.helpers import ROOT, background, cli, read_until
from tests.support.sagas import Data, Recorder, abc
from tests.support.servers import free_port

SAGA = abc()
APP = """
from sagafsm import Throttle
from tests.support.sagas import Data, Recorder, abc

saga, sample = abc(), Data()
participants = {"p": Throttle(Recorder(), rate=1000), "q": Throttle("http://127.0.0.1:1", rate=1)}
"""


def throttled(participant):
    return {"p": Throttle(participant, concurrency=1, rate=1000)}


@pytest.mark.parametrize("participant", [Recorder(), {"a": print}, "http://127.0.0.1:1", None])
def test_check_finds_the_same(participant):
    assert check(SAGA, throttled(participant)) == check(SAGA, {"p": participant})


def test_simulate_and_explore_call_the_handlers():
    class World:
        def __init__(self):
            self.participants = throttled(Recorder())

        def check(self, instance):
            assert self.participants["p"].participant.names == ["a", "b", "c"]

    world = World()
    world.check(simulate(SAGA, Data(), participants=world.participants).instance)
    explore(SAGA, Data(), World, faults=0)
    assert simulate(SAGA, Data(), participants=throttled("amqp://broker")).status == "completed"


async def test_a_peer_checks_and_calls_the_handlers():
    with pytest.raises(DefinitionError, match="no handler for 'b'"):
        Peer([SAGA], "p", throttled({"a": lambda data: None})["p"], MemoryBus(), ":memory:")
    async with Peer([SAGA], "p", throttled(Recorder())["p"], MemoryBus(), ":memory:") as peer:
        assert (await peer.run(SAGA, Data())).status == "completed"


def test_the_commands_see_through_it(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    (tmp_path / "app.py").write_text(APP)
    assert "is compensated" in cli("run", "app.py", "--fail", "c", cwd=tmp_path, status=1).stdout
    options = "--transport", (url := f"http://127.0.0.1:{free_port()}"), "--no-auth"
    assert "is a URL" in cli("participant", "app.py", "q", *options, cwd=tmp_path, status=2).stderr
    with background("participant", "app.py", "p", *options, cwd=tmp_path) as process:
        read_until(process, "Ready")
        with BlockingRunner([SAGA], throttled(url), ":memory:") as runner:
            assert runner.run(SAGA, Data()).status == "completed"
