"""For any supported definition and failures, both styles make the same calls in the same order."""

import asyncio
import contextlib
import json
import random
from collections import Counter

import attrs
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from sagafsm import MemoryBus, Peer, Rejected, Runner, Unavailable, codec
from sagafsm.core.handover import peers
from sagafsm.simulation.calling import Caller, in_process
from sagafsm.simulation.engine import ChoreographedEngine, Engine
from tests.model.generated import PARTICIPANTS, REASONS, Data, plans, result_of

SEEDED = settings(
    derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)


class Script:
    """All participants at once. Whether a call fails depends only on the seed and on that call."""

    def __init__(self, definition, seed):
        self.seed, self.calls, self._counts = seed, [], Counter()
        self.participants = {name: {} for name in PARTICIPANTS}
        for rules in definition.commands():
            self.participants[rules.at][rules.command] = self._handler(rules)

    def _handler(self, rules):
        async def handle(payload, call):
            number = call.key.partition(".")[2]
            self.calls.append(
                (rules.at, rules.name, number, call.attempt, json.dumps(payload), call.result)
            )
            dice = random.Random(f"{self.seed}/{number}/{call.attempt}")
            if len(self.calls) < 40 and dice.random() < 0.3:
                raise dice.choice([Rejected(dice.choice(REASONS)), Unavailable(), OSError()])
            return None if call.is_compensation else result_of(rules.name, payload)

        return handle


def ending(instance):
    return instance.status, instance.state, instance.cause and instance.cause.reason


def in_virtual_time(kind, definition, seed):
    script, engine = Script(definition, seed), kind(definition, codec.encode(Data()), "x")
    handlers = in_process(script.participants)
    engine.start()
    with Caller() as caller:
        while engine.flights or engine.next_alarm():
            if flight := next(iter(engine.flights.values()), None):
                assert engine.reach in (None, [flight.command.participant])
                engine.answer(
                    flight, caller.call(handlers[flight.command.participant], flight.command)
                )
            else:
                engine.ring()
    return script.calls, ending(engine.instance(engine.root)), engine.now


@settings(SEEDED, max_examples=300)
@given(plans(simple=True), st.integers())
def test_in_virtual_time_with_timers_and_deadlines(plan, seed):
    definition = plan.saga.definition
    assert in_virtual_time(ChoreographedEngine, definition, seed) == in_virtual_time(
        Engine, definition, seed
    )


def hurried(definition):
    """With no pauses, and one item at a time, so that a real clock decides nothing."""

    def without_pauses(rules):
        return attrs.evolve(rules, retry=attrs.evolve(rules.retry, delay=0))

    transitions = tuple(
        attrs.evolve(
            without_pauses(each),
            limit=1,
            after=0 if each.is_timer else None,
            compensation=each.compensation and without_pauses(each.compensation),
        )
        for each in definition.transitions
    )
    return attrs.evolve(definition, transitions=transitions, deadline=None)


async def with_a_runner(definition, script):
    async with Runner([definition], script.participants, ":memory:") as runner:
        return await runner.run(definition, Data())


async def with_peers(definition, script):
    bus, handlers = MemoryBus(), {name: script.participants[name] for name in peers(definition)}
    async with contextlib.AsyncExitStack() as stack:
        for name, own in (handlers | {"web": None}).items():
            web = await stack.enter_async_context(Peer([definition], name, own, bus, ":memory:"))
        return await web.run(definition, Data())


@settings(SEEDED, max_examples=120)
@given(plans(simple=True), st.integers())
def test_with_a_real_runner_and_real_peers(plan, seed):
    definition, outcomes = hurried(plan.saga.definition), []
    for style in (with_a_runner, with_peers):
        script = Script(definition, seed)
        outcomes.append((ending(asyncio.run(style(definition, script))), script.calls))
    assert outcomes[0] == outcomes[1]
