"""Every tool sees the handlers or the URL inside a `Throttle`."""

import pytest

from sagafsm import BlockingRunner, DefinitionError, Peer, Throttle, check
from sagafsm.choreography.bus import MemoryBus
from sagafsm.participant.asgi import HTTPParticipant
from sagafsm.participant.rabbitmq import RabbitMQParticipant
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


@pytest.mark.parametrize(
    ("limits", "given", "expected"),
    [({"concurrency": 20}, None, 20), ({"concurrency": 20}, 30, 30), ({"rate": 5}, None, 64)],
)
def test_a_served_participant_takes_its_concurrency_unless_given_one(limits, given, expected):
    handlers, options = Throttle(Recorder(), **limits), {"sagas": [SAGA], "concurrency": given}
    over_http = HTTPParticipant("p", handlers, authorize=lambda request: None, **options)
    over_amqp = RabbitMQParticipant("p", handlers, "amqp://127.0.0.1:1/", **options)
    assert over_http.service.concurrency == over_amqp.service.concurrency == expected


HANGING_APP = """
import asyncio
from sagafsm import Throttle

async def hang(data):
    print("called", flush=True)
    await asyncio.Event().wait()

def participants():
    return {"p": Throttle({"a": hang}, concurrency=1)}
"""


def test_the_participant_command_keeps_to_its_concurrency(tmp_path):
    (tmp_path / "app.py").write_text(HANGING_APP)
    url = f"http://127.0.0.1:{free_port()}"
    options = "--transport", url, "--no-auth", "--command", "a", "--drain", "0"
    with background("participant", "app.py", "p", *options, cwd=tmp_path) as process:
        read_until(process, "Ready")
        saga = abc(timeout=0.3)
        with BlockingRunner([saga], {"p": url}, ":memory:", drain=0) as runner:
            runner.start(saga, Data())
            assert "concurrency of 1." in read_until(process, "got no place in time")
