"""An installed package adds a URL scheme for runners, served participants and peers."""

import os
import subprocess
import sys

import pytest

PROJECT = """
[project]
name = "pigeon"
version = "1"

[project.entry-points."sagafsm.transports"]
pigeon = "pigeon:PIGEON"
oneway = "pigeon:ONE_WAY"
wrong = "pigeon:Transport"
missing = "pigeon:MISSING"
http = "pigeon:PIGEON"
"""
PLUG_IN = """
from sagafsm import MemoryBus
from sagafsm.messages import Command, Outcome
from sagafsm.transports import Scheme

class Transport:
    def __init__(self, url): self.url = url
    async def open(self, inbox): pass
    async def send(self, command): return Outcome.success(f"by {self.url}")
    async def close(self): pass

class Bus(MemoryBus):
    def __init__(self, url):
        super().__init__()
        self.url = url

    async def join(self, mailboxes, receive):
        print("joined", self.url)
        return await super().join(mailboxes, receive)

async def serve(service, url, options):
    options.ready()
    command = Command(service.name, "charge", "a.1", "a.1", "a", "pay", 1, "charge", 1, "{}", 9)
    print(url, (await service.handle(command)).result)

PIGEON, ONE_WAY = Scheme(Transport, serve, Bus), Scheme(Transport)
"""
APP = """
import asyncio, dataclasses, sys
from sagafsm import Peer, Runner, Saga, State, step

@dataclasses.dataclass
class Payment:
    receipt: str | None = None

class Pay(Saga[Payment]):
    new, paid = State(initial=True), State(final=True)
    charge = step(new.to(paid), at="bank", into="receipt", pivot=True)

handlers = {"bank": {"charge": lambda payment: "served"}}

async def runner(url):
    async with Runner([Pay], {"bank": url}, ":memory:") as runner:
        print((await runner.run(Pay, Payment())).data.receipt)

async def peer(url):
    async with Peer([Pay], "bank", handlers["bank"], bus=url, store=":memory:"):
        pass

if __name__ == "__main__":
    asyncio.run(globals()[sys.argv[1]](sys.argv[2]))
"""
RUNNER, PEER = ("app.py", "runner"), ("app.py", "peer")
PARTICIPANT = "-m", "sagafsm", "participant", "app.py", "bank", "--transport"


@pytest.fixture(scope="module")
def python(tmp_path_factory):
    """Runs Python with the plug-in, which pip has built and installed. Gives all its output."""
    source, site, home = (tmp_path_factory.mktemp(name) for name in ("source", "site", "home"))
    (source / "pyproject.toml").write_text(PROJECT)
    (source / "pigeon.py").write_text(PLUG_IN)
    (home / "app.py").write_text(APP)
    install = "install", "--quiet", "--no-index", "--no-build-isolation", "--target", site, source
    subprocess.run([sys.executable, "-m", "pip", *install], check=True)

    def run(*arguments, succeeds=True):
        done = subprocess.run(
            [sys.executable, *arguments],
            cwd=home,
            env={**os.environ, "PYTHONPATH": str(site)},
            capture_output=True,
            text=True,
        )
        assert (done.returncode == 0) == succeeds, done.stderr
        return done.stdout + done.stderr

    return run


def test_a_runner_sends_through_it(python):
    assert "by pigeon://loft" in python(*RUNNER, "pigeon://loft")


def test_a_participant_is_served_through_it(python):
    output = python(*PARTICIPANT, "pigeon:///loft")
    assert 'pigeon:///loft "served"' in output and "Ready to serve bank: charge." in output


def test_a_peer_joins_its_bus(python):
    assert "joined pigeon://loft" in python(*PEER, "pigeon://loft")


@pytest.mark.parametrize(
    ("program", "scheme", "message"),
    [
        (RUNNER, "kafka", "oneway://, pigeon://"),
        (RUNNER, "wrong", "must be a sagafsm.transports.Scheme"),
        (RUNNER, "missing", "install its package again"),
        (PARTICIPANT, "oneway", "cannot serve a participant"),
        (PEER, "oneway", "No bus fits"),
        (PEER, "http", "No bus fits"),  # The plug-in has a bus, but cannot replace a built-in.
    ],
)
def test_what_cannot_be_used_is_explained_without_the_password(python, program, scheme, message):
    output = python(*program, f"{scheme}://me:hunter2@localhost", succeeds=False)
    assert message in output and "hunter2" not in output
