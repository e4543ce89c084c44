"""A start with the same input gives the existing instance, whatever became of the class."""

import uuid
from typing import Annotated

import pydantic
import pytest

from sagafsm import BadData, BlockingRunner, Client, IdInUse, MemoryBus, Peer
from tests.cli.test_masking import saga_of

HANDLERS = {"work": lambda data: None}


def order(**fields):
    return saga_of(pydantic.create_model("Order", **{"n": (int, ...)} | fields))


def not_one(n):
    if n == 1:
        raise ValueError("too few")
    return n


TAGGED = {"tag": (uuid.UUID, pydantic.Field(default_factory=uuid.uuid4))}
STRICTER = {"n": (Annotated[int, pydantic.AfterValidator(not_one)], ...)}


@pytest.mark.parametrize("method", ["client", "start", "run"])
@pytest.mark.parametrize(
    ("before", "after"),
    [(TAGGED, TAGGED), ({}, TAGGED), ({}, {"note": (str, "")}), ({}, STRICTER)],
    ids=["a factory", "an added factory", "an added default", "an added validator"],
)
def test_the_same_start_gives_the_existing_instance(before, after, method, tmp_path):
    old, new, store = order(**before), order(**after), tmp_path / "s.db"
    with BlockingRunner([old], {"p": HANDLERS}, store) as runner:
        first = runner.run(old, {"n": 1}, "x")
    with BlockingRunner([new], {"p": HANDLERS}, store) as runner, Client(store) as client:
        start = client.start if method == "client" else getattr(runner, method)
        assert start(new, {"n": 1}, "x").created == first.created
        with pytest.raises(IdInUse):
            start(new, {"n": 2}, "x")
        with pytest.raises(BadData):
            start(new, {"n": "one"}, "x")


async def test_a_repeat_at_a_peer_that_has_an_added_field_follows_the_instance(tmp_path):
    old, new, bus = order(), order(note=(str, "")), MemoryBus()
    async with Peer([old], "p", HANDLERS, bus, tmp_path / "p.db") as peer:
        await peer.run(old, {"n": 1}, "x")
    async with (
        Peer([new], "p", HANDLERS, bus, tmp_path / "p.db"),
        Peer([new], "web", None, bus, tmp_path / "web.db") as web,
    ):
        assert (await web.run(new, {"n": 1}, "x")).status == "completed"
