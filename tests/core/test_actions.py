"""An instance's actions are exactly the requests that the core would accept from it now."""

import copy
import random
from collections import Counter

from sagafsm.client.actions import actions_for
from sagafsm.core import events
from sagafsm.core.decide import decide
from sagafsm.core.keys import call_key
from sagafsm.messages import Outcome
from tests.model.generated import THEMES, timed_plan
from tests.model.world import Schedule, World

MISFIT = "does not fit"
VALUES = ("1", '"a"', "null", "[]", "{}")


class Watched(World):
    """Keeps copies of its instances, at moments when no runner has anything left to do for them."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.moments = {}

    def next(self):
        for member in self.members.values():
            machine = member.machine
            is_current = not member.mail and (member.due is None or member.due > self.now)
            if is_current and machine.head.phase != "new" and len(machine.calls) < 12:
                calls = frozenset((each.state, each.is_step) for each in machine.calls.values())
                sort = machine.id, machine.head.state, machine.head.status, calls
                if sort not in self.moments:
                    definition = member.life.plan.saga.definition
                    self.moments[sort] = definition, copy.deepcopy(machine), self.now
        return super().next()


def every_request(definition, machine, now):
    """Each request that a person could make, by its kind and its settled arguments."""
    yield ("retry",), lambda _: events.TryAgain()
    yield ("cancel",), lambda _: events.Cancel()
    yield ("abandon",), lambda _: events.Abandon("a note")
    for name in definition.waits:
        yield (
            ("signal", name),
            lambda value, name=name: events.Signal(name, value or "null", 9, now),
        )
    for call in machine.calls.values():
        key = call_key(machine.uid, call.number)
        for way in (True, False):
            yield ("resolve", key, way), lambda value, k=key, w=way: events.Resolve(k, w, value)
        if not call.is_settled:  # Otherwise a reply is a repeat or late news, and answers nothing.
            success = Outcome("succeeded")
            yield ("reply", key), lambda _, k=key, said=success: events.Answer(k, None, said)


def refusal_of(definition, machine, now, request):
    return decide(definition, copy.deepcopy(machine), request, now).refusal


def test_each_action_is_accepted_and_no_other_request_is():
    seen, dice = Counter(), random.Random(1)
    for number in range(60):
        theme = [*THEMES, lambda seed: timed_plan(seed, with_steps=True)][
            number % (len(THEMES) + 1)
        ]
        world = Watched(theme(dice.getrandbits(32)), Schedule(number, 12)).run()
        for definition, machine, now in world.moments.values():
            actions = actions_for(definition, machine)
            listed = {(each.kind, *each.arguments.values()): each for each in actions}
            for name, request in every_request(definition, machine, now):
                action, refusal = (
                    listed.pop(name, None),
                    refusal_of(definition, machine, now, request(None)),
                )
                if refusal and MISFIT in refusal:
                    assert action and action.needs in (("result",), ("payload",)), refusal
                    tries = (refusal_of(definition, machine, now, request(each)) for each in VALUES)
                    refusal = None if None in tries else refusal
                assert (action is None) == bool(refusal), (name, refusal)
                seen[name[0], bool(refusal)] += 1
                seen[name[0], "idle"] += bool(action and not action.helps)
            assert not listed
    kinds = ("retry", "cancel", "abandon", "signal", "resolve", "reply")
    assert min(seen[kind, is_refused] for kind in kinds for is_refused in (True, False)) >= 5, seen
    assert min(seen[kind, "idle"] for kind in ("cancel", "signal", "resolve", "reply")) >= 1, seen
