"""The built-in transports pass the conformance suite, and broken ones fail it."""

import contextlib
import subprocess
import sys

import httpx
import msgspec
import pytest

from sagafsm import ANYONE
from sagafsm.handlers import Handlers
from sagafsm.messages import Outcome
from sagafsm.participant.asgi import HTTPParticipant
from sagafsm.participant.local import LocalTransport
from sagafsm.participant.rabbitmq import RabbitMQParticipant
from sagafsm.testing import TransportConformance
from sagafsm.transports.http import HTTPTransport
from sagafsm.transports.rabbitmq import RabbitMQTransport
from tests.support.remote import hosted
from tests.transports.web import client_of


class TestLocal(TransportConformance):
    def connect(self, name, handlers):
        return contextlib.nullcontext(LocalTransport(Handlers(name, handlers)))


class TestHTTP(TransportConformance):
    @contextlib.asynccontextmanager
    async def connect(self, name, handlers):
        app = HTTPParticipant(name, handlers, authorize=ANYONE, commands=handlers)
        async with hosted(app) as url:
            yield HTTPTransport(url)


class TestHTTPWithOwnClient(TransportConformance):
    @contextlib.asynccontextmanager
    async def connect(self, name, handlers):
        app = HTTPParticipant(name, handlers, authorize=ANYONE, commands=handlers)
        limits = httpx.Limits(max_connections=16)
        async with hosted(app) as url, client_of("httpx", limits=limits) as client:
            yield HTTPTransport(url, client=client)


class TestRabbitMQ(TransportConformance):
    @pytest.fixture(autouse=True)
    def broker(self, rabbitmq_url):
        self.url = rabbitmq_url

    @contextlib.asynccontextmanager
    async def connect(self, name, handlers):
        async with RabbitMQParticipant(name, handlers, self.url, commands=handlers):
            yield RabbitMQTransport(self.url)


def same(value):
    return value


def changing(**changes):
    return lambda message: msgspec.structs.replace(message, **changes)


def turning(kind, into):
    return lambda outcome: Outcome(into) if outcome.kind == kind else outcome


@pytest.mark.parametrize(
    ("going", "coming", "check"),
    [
        (changing(cause=None), same, "a_compensation_gets_its_whole_call"),
        (changing(undoes=None), same, "a_compensation_gets_its_whole_call"),
        (changing(attempt=1), same, "every_attempt_reaches_the_handler"),
        (changing(result=None), same, "the_largest_payload_and_result_fit_together"),
        (changing(step_outcome=None), same, "each_attempt_brings_what_the_saga_knows_by_then"),
        (changing(last_rejected=0), same, "each_attempt_brings_what_the_saga_knows_by_then"),
        (changing(first_sent=None), same, "each_attempt_brings_what_the_saga_knows_by_then"),
        (same, changing(final=False), "a_final_rejection_stays_final"),
        (same, changing(retry_after=None), "unavailable_keeps_the_pause_that_it_asks_for"),
        (same, changing(result=None), "payloads_and_results_arrive_unchanged"),
        (same, changing(result="7"), "calls_overlap_and_each_gets_its_own_answer"),
        (same, changing(details=None), "a_rejection_keeps_its_reason_and_details"),
        (same, changing(reason=None), "a_success_whose_result_is_lost_says_both"),
        (same, turning("doubt", "unavailable"), "an_error_is_doubt_and_unavailable_is_not"),
        (same, turning("doubt", "rejected"), "a_runner_completes_retries_and_unwinds_over_it"),
        (same, turning("pending", "succeeded"), "pending_is_no_success"),
        (same, lambda _: None, "pending_is_no_success"),
    ],
)
def test_the_suite_finds_a_faulty_transport(going, coming, check):
    class Faulty(LocalTransport):
        async def send(self, command):
            return coming(await super().send(going(command)))

    class Suite(TransportConformance):
        patience = 2

        def connect(self, name, handlers):
            return contextlib.nullcontext(Faulty(Handlers(name, handlers)))

    with pytest.raises(AssertionError):
        getattr(Suite(), f"test_{check}")()


def test_importing_it_loads_neither_pytest_nor_a_driver():
    heavy = {"pytest", "httpx", "aiohttp", "aiormq", "pika"}
    code = f"import sys, sagafsm.testing; print({heavy} & {{*sys.modules}})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
