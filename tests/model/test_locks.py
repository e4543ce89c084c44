"""With a lock, a generated saga keeps every guarantee, and sends only while its family has the key.

The test keeps the key itself, and a rival takes it whenever the family lets it go.
"""

import random
from collections import Counter
from functools import partial

from hypothesis import given, seed
from hypothesis import strategies as st

from sagafsm.core import events
from sagafsm.core.decision import LockChange
from sagafsm.core.records import Lock
from tests.model.generated import plans
from tests.model.judge import ENDED
from tests.model.test_properties import EXAMPLES, SEED, examples, schedules
from tests.model.world import World


class WorldWithAKey(World):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.holder, self.asking = self.root, {}
        self.root.machine.head.lock = Lock(["key"], "held")

    def carry_out(self, member, effect):
        if not isinstance(effect, LockChange):
            return super().carry_out(member, effect)
        assert bool(effect.keys) != (member is self.holder or member in self.asking)
        if effect.keys:
            assert effect.goes_first and effect.keys == ("key",)
            self.asking[member] = effect.grant
            self.seen[f"a {'child' if member.life.parent else 'root'} asked again"] += 1
        elif self.asking.pop(member, None) is None:
            self.holder = None
        return self.slow.append(partial(self.rival_leaves))

    def rival_leaves(self):
        if self.holder is None and self.asking:
            self.holder = self.dice.choice(list(self.asking))
            self.post(self.holder, self.asking.pop(self.holder))

    def is_held_back(self, member):
        return member in self.asking or any(type(m.request) is events.Granted for m in member.mail)

    def next(self):
        if self.root.life.status in ("running", "compensating"):
            assert self.holder is self.root, "it let its key go before its end"
        return super().next()

    def check_nothing_is_late(self, member):
        if member not in self.asking:
            super().check_nothing_is_late(member)

    def dispatch(self, member, number, command):
        assert self.holder in (member, self.root), "it sent a call without the key"
        assert not self.is_held_back(member), "it sent a call before its turn"
        super().dispatch(member, number, command)

    def judge(self, member):
        if member.life.status in ENDED:
            assert self.holder is not member, "it has ended, and keeps its key"
        if member in self.asking:
            assert self.holder.life.status == "stuck", "it waits for a key for ever"
        else:
            super().judge(member)


def test_a_family_sends_only_with_its_key_and_lets_it_go_at_its_end():
    seen = Counter()

    @seed(SEED)
    @examples(EXAMPLES // 8)
    @given(plans(), st.integers(0, 2**32))
    def holds(plan, start):
        for schedule in schedules(start, random.Random(start).choice([8, 20])):
            WorldWithAKey(plan, schedule, seen).run()

    holds()
    assert seen["a root asked again"] and seen["a child asked again"], seen
