"""What every transport must do, as pytest tests. They need no plugin.

class TestMine(TransportConformance):
    @contextlib.asynccontextmanager
    async def connect(self, name, handlers):
        async with serve_somewhere(name, handlers) as address:
            yield MyTransport(address)
"""

import asyncio
import contextlib
import functools
import os
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Coroutine, Mapping
from contextlib import AbstractAsyncContextManager
from decimal import Decimal
from typing import Any

import attrs
import msgspec

from sagafsm import codec, limits
from sagafsm.definition import Retry
from sagafsm.dsl.declarations import compensation, step
from sagafsm.dsl.notation import State
from sagafsm.dsl.saga import Saga
from sagafsm.errors import NoCapacity, Rejected, Unavailable
from sagafsm.messages import PENDING, Call, Cause, Command, Outcome, Pending, Reply
from sagafsm.transports.protocol import Transport

__all__ = ["TransportConformance"]

_Test = Callable[[Any], Coroutine[Any, Any, None]]
_Handlers = Mapping[str, Callable[..., Any]]


def _in_a_loop(test: _Test) -> Callable[[Any], None]:
    """Make an async test a plain one with a time limit, so that pytest needs no plugin."""

    @functools.wraps(test)
    def run(self: "TransportConformance") -> None:
        try:
            asyncio.run(asyncio.wait_for(test(self), self.patience))
        except TimeoutError as error:
            raise AssertionError(f"It was not done in {self.patience} seconds.") from error

    return run


def _equal(got: object, wanted: object, what: str) -> None:
    """Assert equality with a message. pytest explains a bare `assert` only in test modules."""
    if got != wanted:
        raise AssertionError(f"{what}: expected {str(wanted)[:300]}, got {str(got)[:300]}")


class _Caller:
    """Stands in for a runner: it sends commands, and is the inbox for their replies."""

    def __init__(self, name: str, transport: Transport) -> None:
        self.name, self.transport, self.application = name, transport, os.urandom(16).hex()
        self.replies: defaultdict[str, asyncio.Queue[Reply]] = defaultdict(asyncio.Queue)

    async def deliver(self, reply: Reply) -> None:
        self.replies[reply.key].put_nowait(reply)

    async def set_aside(self, reason: str, body: bytes) -> None:
        raise AssertionError(f"A good message was set aside: {reason}")

    def command(self, handler: str, payload: object = None, **changes: Any) -> Command:
        key, text = f"{os.urandom(16).hex()}.1", codec.encode(payload)
        command = Command(
            participant=self.name,
            name=handler,
            key=key,
            step_key=key,
            saga_id="id",
            saga="saga",
            version=1,
            declaration=handler,
            attempt=1,
            payload=text,
            timeout=30.0,
        )
        return msgspec.structs.replace(command, **changes)

    async def send(self, command: Command) -> Outcome:
        try:
            if outcome := await self.transport.send(command):
                return outcome
        except NoCapacity:  # Nothing was sent, and a runner would give the call another turn.
            await asyncio.sleep(0.05)
            return await self.send(command)
        except Exception as error:
            return Outcome.failure("doubt", "error", repr(error))
        reply = await self.replies[command.key].get()
        _equal(reply.attempt, command.attempt, "The reply's attempt")
        return reply.outcome

    async def ask(self, handler: str, payload: object = None, **changes: Any) -> Outcome:
        return await self.send(self.command(handler, payload, **changes))


@attrs.frozen
class _Payment:
    amount: Decimal
    receipt: str | None = None


class TransportConformance:
    """Subclass it with a name that starts with `Test`, and write `connect`."""

    patience: float = 60
    """Seconds for each test."""

    def connect(self, name: str, handlers: _Handlers) -> AbstractAsyncContextManager[Transport]:
        """Serve participant `name`, and give a transport to it that is not open yet.

        `handlers` maps each command to its function. At least 8 must be able to run at once.
        """
        raise NotImplementedError("Write connect(self, name, handlers).")

    @contextlib.asynccontextmanager
    async def _caller(self, **handlers: Callable[..., Any]) -> AsyncIterator[_Caller]:
        name = f"conformance-{os.urandom(6).hex()}"
        async with self.connect(name, handlers) as transport:
            _equal(isinstance(transport, Transport), True, "It has open, send and close")
            caller = _Caller(name, transport)
            await transport.open(caller)
            try:
                yield caller
            finally:
                await transport.close()

    @_in_a_loop
    async def test_payloads_and_results_arrive_unchanged(self) -> None:
        awkward = ['é "日本" \\ \n \x00 🙂', 2**62 + 1, -0.5, {"": [], "a b": {"c": None}}]
        async with self._caller(echo=lambda payload: payload) as caller:
            for value in (None, False, 0, "", [], {}, *awkward):
                outcome = await caller.ask("echo", value)
                _equal((outcome.kind, outcome.reason), ("succeeded", None), f"Sending {value!r}")
                _equal(repr(codec.decode(outcome.result or "null")), repr(value), "The result")

    @_in_a_loop
    async def test_the_largest_payload_and_result_fit_together(self) -> None:
        large = "x" * (limits.PAYLOAD_BYTES - 2)
        async with self._caller(
            undo=lambda text, call: text if call.result == text else ""
        ) as caller:
            outcome = await caller.ask("undo", large, result=codec.encode(large))
        _equal(outcome.result, codec.encode(large), "The result")

    @_in_a_loop
    async def test_a_compensation_gets_its_whole_call(self) -> None:
        seen, cause = [], Cause("ship", "no_courier", {"tried": ["é"]})

        def charge(payment: _Payment) -> Decimal:
            return payment.amount

        def refund(payment: _Payment, call: Call) -> None:
            seen.append((payment, call))

        payment, saga_id = _Payment(Decimal("9.90")), 'order/é 17 "x" %2F#child.1'
        facts = {"key": "a.1.undo", "step_key": "a.1", "saga_id": saga_id, "attempt": 3}
        async with self._caller(charge=charge, refund=refund) as caller:
            await caller.ask(
                "refund", payment, **facts, undoes="charge", result='"9.9"', cause=cause
            )
            await caller.ask("refund", payment, **facts | {"key": "a.2.undo", "step_key": "a.2"})
        whole = Call("a.1.undo", "a.1", saga_id, 3, Decimal("9.9"), cause)
        alone = Call("a.2.undo", "a.2", saga_id, 3, standalone=True)
        _equal(repr(seen), repr([(payment, whole), (payment, alone)]), "What the handler got")

    @_in_a_loop
    async def test_a_rejection_keeps_its_reason_and_details(self) -> None:
        def charge(_: Any) -> None:
            raise Rejected("no_funds", {"short": "0.10"})

        async with self._caller(charge=charge) as caller:
            wanted = Outcome("rejected", None, "no_funds", {"short": "0.10"})
            _equal(await caller.ask("charge"), wanted, "The outcome")

    @_in_a_loop
    async def test_a_final_rejection_stays_final(self) -> None:
        def charge(_: Any) -> None:
            raise Rejected("no_funds", final=True)

        async with self._caller(charge=charge) as caller:
            wanted = Outcome("rejected", reason="no_funds", final=True)
            _equal(await caller.ask("charge", attempt=2), wanted, "The outcome")

    @_in_a_loop
    async def test_each_attempt_brings_what_the_saga_knows_by_then(self) -> None:
        seen = []

        def refund(_: Any, call: Call) -> None:
            seen.append((call.step_outcome, call.last_rejected, call.first_sent))

        known = [(None, 0, None), ("unknown", 0, 1767225600.123456), ("succeeded", 2, 1767225600.0)]
        async with self._caller(refund=refund) as caller:
            for attempt, (step_outcome, last_rejected, first_sent) in enumerate(known, 1):
                await caller.ask(
                    "refund",
                    key="a.1.undo",
                    step_key="a.1",
                    attempt=attempt,
                    step_outcome=step_outcome,
                    last_rejected=last_rejected,
                    first_sent=first_sent,
                )
        _equal(seen, known, "The calls' step_outcome, last_rejected and first_sent")

    @_in_a_loop
    async def test_an_error_is_doubt_and_unavailable_is_not(self) -> None:
        def busy(_: Any) -> None:
            raise Unavailable("closed for the night")

        async with self._caller(busy=busy, broken=lambda _: 1 / 0) as caller:
            _equal((await caller.ask("broken")).kind, "doubt", "After an exception")
            outcome = await caller.ask("busy")
            _equal((outcome.kind, outcome.uncertain), ("unavailable", False), "After Unavailable")

    @_in_a_loop
    async def test_unavailable_keeps_the_pause_that_it_asks_for(self) -> None:
        def busy(_: Any) -> None:
            raise Unavailable("closed for the night", retry_after=90.5)

        async with self._caller(busy=busy) as caller:
            _equal((await caller.ask("busy")).retry_after, 90.5, "The outcome's retry_after")

    @_in_a_loop
    async def test_pending_is_no_success(self) -> None:
        async with self._caller(later=lambda _: PENDING) as caller:
            _equal((await caller.ask("later")).kind, "pending", "The outcome")

    @_in_a_loop
    async def test_a_retry_gets_the_last_progress(self) -> None:
        value = {"row": 2**62, "file": 'é "100%"\n'}
        async with self._caller(resume=lambda _, call: call.last_progress) as caller:
            outcome = await caller.ask("resume", attempt=2, last_progress=codec.encode(value))
        _equal(codec.decode(outcome.result or "null"), value, "call.last_progress")

    @_in_a_loop
    async def test_pending_keeps_its_reference(self) -> None:
        async with self._caller(later=lambda _: Pending.on('pi_1 "é"')) as caller:
            outcome = await caller.ask("later")
        _equal((outcome.kind, outcome.reference), ("pending", 'pi_1 "é"'), "The outcome")

    @_in_a_loop
    async def test_a_success_whose_result_is_lost_says_both(self) -> None:
        async with self._caller(charge=lambda _: object()) as caller:
            outcome = await caller.ask("charge")
        _equal((outcome.kind, outcome.reason), ("succeeded", "bad_result"), "The outcome")

    @_in_a_loop
    async def test_a_command_that_cannot_be_taken_is_no_answer_and_blocks_nothing(self) -> None:
        def charge(payment: _Payment) -> None: ...

        async with self._caller(charge=charge) as caller:
            for outcome in (await caller.ask("unheard_of"), await caller.ask("charge", [1])):
                _equal(outcome.kind in ("unavailable", "doubt"), True, f"{outcome} is retried")
            _equal((await caller.ask("charge", _Payment(Decimal(1)))).kind, "succeeded", "The next")

    @_in_a_loop
    async def test_every_attempt_reaches_the_handler(self) -> None:
        async with self._caller(count=lambda _, call: call.attempt) as caller:
            first = caller.command("count")
            for attempt in (1, 2, 3):
                outcome = await caller.send(msgspec.structs.replace(first, attempt=attempt))
                _equal(outcome.result, str(attempt), "The attempt that the handler saw")

    @_in_a_loop
    async def test_calls_overlap_and_each_gets_its_own_answer(self) -> None:
        together = asyncio.Barrier(8)

        async def meet(number: int) -> int:
            await together.wait()
            return number

        async with self._caller(meet=meet) as caller:
            outcomes = await asyncio.gather(*(caller.ask("meet", n) for n in range(200)))
        _equal([each.result for each in outcomes], [*map(str, range(200))], "The results")

    @_in_a_loop
    async def test_a_success_after_the_timeout_still_arrives(self) -> None:
        async def slow(_: Any) -> None:
            await asyncio.sleep(1.2)

        async with self._caller(slow=slow, quick=lambda _: None) as caller:
            await caller.ask("quick")  # Whatever is set up on first use.
            _equal((await caller.ask("slow", timeout=1.0)).kind, "succeeded", "The late outcome")

    @_in_a_loop
    async def test_a_cancelled_send_harms_no_other(self) -> None:
        begun, release = asyncio.Event(), asyncio.Event()

        async def hang(_: Any) -> str:
            begun.set()
            await release.wait()
            return "hung"

        async with self._caller(hang=hang, quick=lambda _: "quick") as caller:
            sending = asyncio.ensure_future(caller.ask("hang"))
            await begun.wait()
            sending.cancel()
            await asyncio.wait([sending])
            release.set()
            _equal(sending.cancelled(), True, "The send ended as cancelled")
            _equal((await caller.ask("quick")).result, '"quick"', "The next call's result")

    @_in_a_loop
    async def test_a_runner_completes_retries_and_unwinds_over_it(self) -> None:
        name, ledger = f"conformance-{os.urandom(6).hex()}", dict[str, Decimal]()

        class Pay(Saga[_Payment]):
            new, paid, done = State(initial=True), State(), State(final=True)
            charge = step(new.to(paid), at=name, into="receipt", retry=Retry(delay=0))
            ship = step(paid.to(done), at=name, pivot=True)
            refund = compensation(charge)

        async def charge(payment: _Payment, call: Call) -> str:
            ledger[call.key] = payment.amount
            if call.attempt == 1:
                raise ConnectionError
            return call.key

        async def ship(payment: _Payment) -> None:
            if payment.amount > 10:
                raise Rejected("too_dear")

        async def refund(payment: _Payment, call: Call) -> None:
            del ledger[call.step_key]

        from sagafsm.runtime.runner import Runner  # All else in `sagafsm.testing` does without it.

        async with (
            self.connect(name, {"charge": charge, "ship": ship, "refund": refund}) as transport,
            Runner([Pay], {name: transport}, ":memory:") as runner,
        ):
            cheap, dear = [await runner.run(Pay, _Payment(Decimal(n))) for n in ("9.90", "11")]
        _equal((cheap.status, dear.status), ("completed", "compensated"), "The statuses")
        _equal(ledger, {cheap.data.receipt: Decimal("9.90")}, "The ledger")
