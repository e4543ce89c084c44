"""Small sagas that several tests share."""

from collections import defaultdict
from decimal import Decimal

import attrs

from sagafsm import Retry, Saga, State, compensation, step
from sagafsm.testing import replay
from sagafsm.testing import simulate as plain_simulate

QUICK = Retry(2, delay=0)


@attrs.frozen
class Data:
    n: int = 0
    amount: Decimal = Decimal("9.90")
    receipt: str | None = None
    items: tuple[int, ...] = ()
    results: tuple[int, ...] = ()


def abc(*, name="abc", deadline=None, timeout=60, retry=QUICK, **options_of_c):
    """Steps a, b and c at participant p. c takes the options, and all before the pivot undo."""

    class Abc(Saga[Data], name=name, deadline=deadline):
        start = State(initial=True)
        after_a = State()
        after_b = State()
        done = State(final=True)

        a = step(start.to(after_a), at="p", retry=retry, timeout=timeout)
        b = step(after_a.to(after_b), at="p", retry=retry, timeout=timeout, into="receipt")
        c = step(after_b.to(done), at="p", retry=retry, timeout=timeout, **options_of_c)

        undo_a = compensation(a, retry=retry)
        undo_b = compensation(b, retry=retry)
        if not options_of_c.get("pivot"):
            undo_c = compensation(c, retry=retry)

    return Abc


def simulate(saga, *arguments, **options):
    """Every history that a test simulates is also replayed through the saga's chart."""
    run = plain_simulate(saga, *arguments, **options)
    replay(saga.chart, run.history)
    return run


class Recorder:
    """A participant with every handler. `behaviours` are async functions of (payload, call)."""

    def __init__(self, **behaviours):
        self.behaviours, self.names, self.calls = behaviours, [], defaultdict(list)

    def __getattr__(self, name):
        if name in ("open", "send", "close") or name.startswith("_"):
            raise AttributeError(name)

        async def handler(payload, call):
            self.names.append(name)
            self.calls[name].append(call)
            return await self.behaviours[name](payload, call) if name in self.behaviours else None

        return handler


def raising(error):
    async def behaviour(payload, call):
        raise error

    return behaviour
