"""Nothing passes from one call to another."""

import asyncio
import contextvars

import msgspec
import pytest

from sagafsm import (
    BlockingRunner,
    Cause,
    Rejected,
    Retry,
    Runner,
    Saga,
    State,
    Unavailable,
    compensation,
    step,
    subsaga,
)
from sagafsm.core.causes import StoredCause
from sagafsm.messages import error_text
from tests.support.sagas import Data, Recorder, abc, raising

tenant = contextvars.ContextVar("tenant", default=None)


@pytest.mark.parametrize("is_async", [True, False])
async def test_each_call_gets_the_context_that_the_runner_started_in(is_async):
    saga, found = abc(each=lambda data: range(16)), []

    def handle(payload, call):
        found.append(tenant.get())
        tenant.set(call.saga_id)

    async def handle_async(payload, call):
        handle(payload, call)

    def listen(event):
        tenant.set("listener")

    async def run(id):
        tenant.set("caller")
        await runner.run(saga, Data(), id)

    names = ["a", "b", "c", "undo_a", "undo_b", "undo_c"]
    handlers = dict.fromkeys(names, handle_async if is_async else handle)
    tenant.set("at the start")
    async with Runner([saga], {"p": handlers}, ":memory:", listen, concurrency=8) as runner:
        await asyncio.gather(*(run(f"x{number}") for number in range(5)))

    assert found == ["at the start"] * 5 * 18


async def test_a_sagas_own_functions_do_not_see_what_a_handler_has_set():
    async def b(payload, call):
        tenant.set("the handler's")

    async def c(payload, call):
        raise Rejected(payload)

    saga = abc(send=lambda data: tenant.get() or "unset")
    async with Runner([saga], {"p": Recorder(b=b, c=c)}, ":memory:") as runner:
        assert (await runner.run(saga, Data())).cause.reason == "unset"


def test_a_blocking_runners_calls_get_the_context_of_its_with_statement():
    saga, found = abc(), []
    names = ["a", "b", "c", "undo_a", "undo_b", "undo_c"]
    handlers = dict.fromkeys(names, lambda payload: found.append(tenant.get()))

    def main():
        tenant.set("at the start")
        with BlockingRunner([saga], {"p": handlers}, ":memory:") as runner:
            tenant.set("caller")
            runner.run(saga, Data())

    contextvars.copy_context().run(main)
    assert found == ["at the start"] * 3


SECRET = "https://bank.example/?key=SECRET"


class Parcel(Saga[Data]):
    new, done = State(initial=True), State(final=True)

    c = step(new.to(done), at="p", retry=Retry(1), undo=False)


class Sale(Saga[Data]):
    new, paid, done = State(initial=True), State(), State(final=True)

    a = step(new.to(paid), at="p")
    deliver = subsaga(paid.to(done), Parcel)
    undo_a = compensation(a)


@pytest.mark.parametrize("saga", [abc(), Sale], ids=["step", "child"])
@pytest.mark.parametrize(
    ("error", "details"),
    [
        (OSError(SECRET), "OSError"),
        (ExceptionGroup("several", [OSError(SECRET)]), "ExceptionGroup"),
        (Unavailable(SECRET), None),
        (Rejected("no", SECRET), SECRET),
        (Rejected("error", f"Card: {SECRET}"), f"Card: {SECRET}"),
    ],
)
async def test_of_an_errors_text_another_participant_gets_only_the_type(saga, error, details):
    participant = Recorder(c=raising(error))
    async with Runner([saga], {"p": participant}, ":memory:") as runner:
        cause = (await runner.run(saga, Data())).cause

    assert type(cause) is Cause
    assert SECRET in cause.details
    assert [call.cause for call in participant.calls["undo_a"]] == [
        Cause(cause.step, cause.reason, details)
    ]


def test_an_errors_text_that_the_release_before_stored_is_not_sent_either():
    stored = b'{"step": "ship", "reason": "error", "details": "OSError: SECRET"}'
    assert msgspec.json.decode(stored, type=StoredCause).for_participants().details == "OSError"


async def test_a_handler_cannot_change_the_cause_that_the_next_one_gets():
    async def undo_b(payload, call):
        call.cause.details.clear()

    saga, participant = abc(), Recorder(c=raising(Rejected("no", {"sku": 1})), undo_b=undo_b)
    async with Runner([saga], {"p": participant}, ":memory:") as runner:
        await runner.run(saga, Data())

    assert participant.calls["undo_a"][0].cause.details == {"sku": 1}


def test_an_exception_groups_text_names_what_is_inside():
    inner = ExceptionGroup("inner", [Rejected("broke")])
    text = error_text(ExceptionGroup("outer", [OSError("down"), inner]))

    assert "OSError: down" in text
    assert "Rejected: broke" in text
