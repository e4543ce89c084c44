"""A machine that has forgotten a loop's earlier turns decides as one that has all of them."""

import json
import random

import attrs
import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from sagafsm import Retry, Saga, State, compensation, move, parallel, step
from sagafsm.core import edits, patches
from sagafsm.core.decide import decide
from sagafsm.core.events import Answer, Cancel, Wake
from sagafsm.core.records import INPUT, Patch
from sagafsm.definition.graph import Paths
from sagafsm.messages import TIMED_OUT, Outcome
from sagafsm.storage import rows
from tests.model.bench import load, remember_for, write_page


@attrs.frozen
class Work:
    before: int = 0
    document: str = ""
    receipt: int | None = None
    extra: int | None = None


def looping(*, checkpoint_every=None, undo_at="p"):
    def is_due(work):
        return checkpoint_every and (work.receipt or 1) % checkpoint_every == 0

    class Looping(Saga[Work], name="looping"):
        paying, paid, resting = State(initial=True), State(), State()
        done = State(final=True)

        pay = step(paying.to(paid), at="p", into="receipt", retry=Retry(1), otherwise=resting)
        refund = compensation(pay, at=undo_at)
        finish = move(paid.to(done), when=lambda work: work.receipt == -1)
        if checkpoint_every:
            settle = move(paid.to(resting), when=is_due, checkpoint=True)
        # Only the first turns send the gift, so only an old visit shows that one was sent.
        gift = step(paid.to(resting), at="p", into="extra", when=lambda work: work.before < 2)
        note = step(paid.to(resting), at="p", undo=False)
        take_back = compensation(gift, at=undo_at)
        both = parallel(gift, note)
        again = move(resting.to(paying), update=lambda w: attrs.evolve(w, before=w.before + 1))

    return Looping.definition


class Twins:
    """One instance twice: one is kept whole in memory, and one is treated as a runner does."""

    def __init__(self, definition, dice):
        self.definition, self.dice, self.now = definition, dice, 0.0
        data = json.dumps(attrs.asdict(Work(document="a line of text. " * 200)), separators=",:")
        self.whole = rows.new_machine(definition, data, "x", self.now)
        self.kept = rows.machine_of(self.row_of(self.whole), [])
        self.pages, self.out, self.answered = [], [], []
        self.abridgements = self.recollections = 0

    def row_of(self, machine):
        return rows.row_of(self.definition, machine, 0, self.now, None)

    def load(self):
        self.kept = load(self.row_of(self.kept), self.pages)

    def decide_as_a_runner(self, event):
        if self.dice.random() < 0.1:
            self.load()
        self.recollections += remember_for(event, self.kept, self.row_of(self.kept), self.pages)
        decision = decide(self.definition, self.kept, event, self.now)
        page = write_page(self.kept, self.pages)
        self.abridgements += page.abridgement is not None
        commands, history = list(decision.commands), page.history
        head = self.kept.head
        if self.kept.is_abridged and head.phase == "unwinding" and not self.kept.sent_count:
            assert decision.due == self.now
            self.load()
            more_commands, more_history = self.decide_as_a_runner(Wake())
            return commands + more_commands, history + more_history
        return commands, history

    def apply(self, event):
        self.now += 0.001
        expected = decide(self.definition, self.whole, event, self.now).commands
        commands, history = self.decide_as_a_runner(event)
        assert (commands, history) == (expected, self.whole.take_page().history)
        assert self.kept.data == self.whole.data
        self.out += [command for _, command in commands]

    def answer_one(self):
        command = self.out.pop(self.dice.randrange(len(self.out)))
        outcome = Outcome("succeeded", str(len(self.pages)))
        if command.name == "pay" and self.dice.random() < 0.2:
            outcome = self.dice.choice([TIMED_OUT, Outcome("rejected", reason="no")])
        self.answered.append(command)
        self.apply(Answer(command.key, command.attempt, outcome))

    def answer_late(self):
        command = self.dice.choice(self.answered)
        self.apply(Answer(command.key, command.attempt, Outcome("succeeded", "7")))


@pytest.mark.parametrize("checkpoint_every", [None, 61])
@pytest.mark.parametrize("start", range(3))
def test_an_abridged_loop_sends_records_and_undoes_the_same(start, checkpoint_every):
    dice = random.Random(start)
    twins = Twins(looping(checkpoint_every=checkpoint_every), dice)
    edited = Paths(looping(checkpoint_every=checkpoint_every, undo_at="q"))
    twins.apply(Wake())
    for count in range(400):
        twins.answer_one()
        if dice.random() < 0.02:
            twins.answer_late()
        if count % 20 == 0:
            expected = edits.breaches_for(edited, twins.whole, None)
            assert edits.breaches_for(edited, twins.kept, None) == expected
    twins.apply(Cancel(None, None))
    while twins.out:
        twins.answer_one()
    assert twins.kept.head.status == "compensated"
    assert twins.kept.head.checkpoint == twins.whole.head.checkpoint
    assert twins.abridgements > 2
    assert twins.recollections


def test_an_answer_for_an_earlier_turn_is_a_dead_letter_if_the_journal_cannot_be_read():
    twins = Twins(looping(), random.Random(0))
    twins.apply(Wake())
    while not twins.kept.is_abridged:
        twins.answer_one()
    first = twins.answered[0]
    decision = decide(twins.definition, twins.kept, Answer(first.key, 1, Outcome("succeeded")), 9)
    assert "could not be read" in decision.refusal
    assert [effect.kind for effect in decision.effects] == ["reply"]


EDITS = st.lists(st.tuples(st.floats(0, 1), st.integers(0, 200), st.text(max_size=50)), max_size=6)


@seed(1)
@settings(max_examples=50, database=None, deadline=None)
@given(st.text(min_size=1, max_size=40), EDITS)
def test_a_patch_gives_its_text_back(word, changes):
    base = text = "".join(f"{word}{number % 7}" for number in range(500))
    for share, removed, added in changes:
        at = int(share * len(text))
        text = text[:at] + added + text[at + removed :]
    values = patches.Values(base)
    values.add(1, values.shortest_form(text, like=INPUT))
    assert values[1] == text


def test_changes_far_apart_make_a_small_patch_and_an_unrelated_text_makes_none():
    records = [{"sku": f"SKU-{number}", "count": 1} for number in range(5000)]
    values = patches.Values(json.dumps({"turn": 1, "records": records, "log": []}))
    records[2500]["count"] = 12
    text = json.dumps({"turn": 250, "records": records, "log": ["a", "b"]})
    assert isinstance(patch := values.shortest_form(text, like=INPUT), Patch)
    assert values.add(1, patch) < 500
    assert values[1] == text
    assert values.shortest_form(text.upper(), like=1) == text.upper()
