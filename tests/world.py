"""Runs a generated saga through the real core, among participants and people who misbehave.

Everything that is on its way (commands, replies, letters, alarms) can happen in any order. The
model in `tests.model` judges each decision, and the participants' ledger judges the end.
"""

import json
import random
from collections import Counter
from functools import partial
from weakref import WeakKeyDictionary

import attrs

from sagafsm.core import events
from sagafsm.core.machine import Machine
from sagafsm.core.records import Head
from sagafsm.messages import TIMED_OUT, Outcome
from sagafsm.testing import replay
from tests.generated import PARTICIPANTS, REASONS, Data, result_of
from tests.model import ENDED, Life
from tests.world_bench import NOBODY, Bench, Member

CALL_FAULTS = (
    *("reject", "unavailable", "outage", "error_before", "error_after", "lost", "slow_command"),
    *("slow_reply", "duplicate_reply", "redelivery", "second_delivery", "pending", "bad_result"),
)
UPSETS = ("crash", "shutdown", "cancel", "signal", "meddling", "downtime")
LONG = 1e6


@attrs.frozen
class Schedule:
    seed: int
    faults: int
    """How many things go wrong, at most."""
    kinds: tuple[str, ...] = CALL_FAULTS + UPSETS


@attrs.define
class Effect:
    """What the participants know of one step key."""

    landed: bool = False
    undone: bool = False
    blocked: bool = False
    denied: bool = False
    """A compensation or an operator has found nothing there."""
    unseen: bool = False
    """It landed after that, so only its own reply can tell the runner."""
    result: object = None

    @property
    def stands(self):
        return self.landed and not self.undone


class World(Bench):
    def __init__(self, plan, schedule, seen=None):
        super().__init__(plan, random.Random(schedule.seed), Counter() if seen is None else seen)
        self.faults, self.kinds = schedule.faults, schedule.kinds
        self.blocking = {name for name in PARTICIPANTS if self.chance(0.4)}
        self.odds = self.dice.choice([0.15, 0.3, 0.6])
        self.haste = self.dice.choice([0.01, 0.05, 0.3]), self.dice.choice([0.01, 0.05, 0.3])
        """How soon stragglers arrive, and how soon an operator comes."""
        self.ledger, self.outages = {}, {}
        self.soon, self.slow = [], []
        self.repairs, self.signals = 8, 0
        plan.bug.live = True
        data = attrs.asdict(Data(a=self.dice.randrange(4), b=self.dice.randrange(4)))
        machine = Machine("root", "r", self.now, Head(plan.states[0]), json.dumps(data))
        self.root = Member(Life(plan, data, self.now), machine, self.now)
        self.members["root"] = self.root

    def run(self):
        try:
            for _ in range(20_000):
                if not self.next():
                    break
            else:
                raise AssertionError("it never comes to rest")
            for member in self.members.values():
                self.judge(member)
        except Exception as error:
            error.add_note("\n".join(map(str, self.trace[-60:])))
            raise
        return self

    def next(self):
        """Let one thing happen. False if nothing can."""
        members = self.members.values()
        ready = [partial(self.read_mail, m) for m in members if m.mail]
        ready += [partial(self.wake, m) for m in members if m.due is not None and m.due <= self.now]
        if not ready:
            for member in members:
                member.life.check_nothing_is_late(self.now)
        alarms = [m.due for m in members if m.due is not None and m.due > self.now]
        stuck = [m for m in members if m.life.status == "stuck"] if self.repairs else []
        resting = [m for m in members if m.life.waits()]
        busy = ready or self.soon
        if self.chance(self.odds / 5) and (upset := self.fault(UPSETS)):
            getattr(self, upset)()
        elif self.slow and self.chance(self.haste[0]):
            self.slow.pop(self.dice.randrange(len(self.slow)))()
        elif stuck and self.chance(self.haste[1]):
            self.repair(self.dice.choice(stuck))
        elif busy and not (alarms and min(alarms) < self.now + 5 and self.chance(0.1)):
            turn = self.dice.randrange(len(ready) + len(self.soon))
            (ready[turn] if turn < len(ready) else self.soon.pop(turn - len(ready)))()
        elif resting and not busy and (not alarms or self.chance(0.6)):
            member = self.dice.choice(resting)
            self.send_signal(member, self.dice.choice(member.life.waits()), LONG)
        elif alarms:
            self.now = min(alarms)
        elif self.slow and (not stuck or self.chance(0.5)):
            self.slow.pop(self.dice.randrange(len(self.slow)))()
        elif stuck:
            self.repair(self.dice.choice(stuck))
        else:
            return False
        return True

    def fault(self, among):
        kinds = [kind for kind in self.kinds if kind in among]
        if not (self.faults and kinds):
            return None
        self.faults -= 1
        self.seen[f"fault: {(kind := self.dice.choice(kinds))}"] += 1
        return kind

    # Participants, and the network in between.

    def dispatch(self, member, number, command):
        member.flights[number] = command
        self.soon.append(partial(self.deliver, member, number, command))

    def deliver(self, member, number, command):
        def reply(outcome, queue=self.soon, **how):
            queue.append(partial(self.answer, member, number, command, outcome, **how))

        def straggle(redelivered):
            job = member.life.keys[command.key][0]
            effect = self.effect(command.step_key)
            effect.denied |= redelivered and not job.may_have_happened
            outcome = self.handle(command)
            outcome = _ERROR if self.chance(0.25) else outcome
            if self.chance(0.8):
                reply(_uncertain(outcome) if redelivered else outcome)

        if self.outages.get(command.key):
            self.outages[command.key] -= 1
            reply(self.dice.choice([_UNAVAILABLE, _UNAVAILABLE, _ERROR]))
            return
        part = member.life.keys[command.key][0].part
        fault = self.fault(CALL_FAULTS) if self.chance(self.odds + 0.3 * part.pivot) else None
        self.trace.append(f"  {command.key} attempt {command.attempt} meets {fault}")
        is_step = command.key == command.step_key
        rejection = Outcome.failure("rejected", self.dice.choice(REASONS))
        if fault == "reject":
            if is_step and not part.atomic and self.chance(0.7):
                self.handle(command)
            reply(rejection)
        elif fault in ("unavailable", "outage"):
            self.outages[command.key] = 20 * (fault == "outage")
            reply(_UNAVAILABLE)
        elif fault in ("error_before", "lost"):
            reply(TIMED_OUT if fault == "lost" else _ERROR)
        elif fault == "error_after":
            self.handle(command)
            reply(_ERROR)
        elif fault == "slow_command":
            reply(TIMED_OUT)
            self.slow.append(partial(straggle, False))
        elif fault == "slow_reply":
            reply(TIMED_OUT)
            reply(self.handle(command), self.slow)
        elif fault == "duplicate_reply":
            outcome = self.handle(command) if self.chance(0.6) else self.dice.choice(_FAILURES)
            reply(outcome)
            reply(outcome, self.slow)
        elif fault == "redelivery":
            no = self.dice.choice([rejection, rejection, _UNAVAILABLE])
            reply(self.handle(command) if self.chance(0.3) else no)
            self.slow.append(partial(straggle, True))
        elif fault == "second_delivery":
            self.handle(command)
            reply(_uncertain(rejection))
        elif fault == "pending":
            reply(Outcome("pending"))
            outcome = rejection if is_step and self.chance(0.3) else self.handle(command)
            if self.chance(0.8):
                reply(outcome, self.dice.choice([self.soon, self.slow]), by_reply=True)
        else:
            reply(self.handle(command, garbled=fault == "bad_result"))

    def effect(self, key):
        return self.ledger.setdefault(key, Effect())

    def handle(self, command, *, garbled=False):
        """A participant that keeps its side: one effect for a key, and one reversal."""
        effect = self.effect(command.step_key)
        self.trace.append(f"  {command.key} attempt {command.attempt} is handled: {effect}")
        if command.key != command.step_key:
            self.reverse(effect, blocks=command.participant in self.blocking)
            return Outcome("succeeded")
        if effect.blocked and not effect.landed:
            self.seen["a blocked key refused its step"] += 1
            return Outcome.failure("rejected", "compensated")
        result = result_of(command.declaration, json.loads(command.payload), command.key)
        return Outcome.success(self.land(effect, "garbled" if garbled else result))

    def land(self, effect, result):
        if not effect.landed:
            effect.landed, effect.unseen, effect.result = True, effect.denied, result
        return effect.result

    def reverse(self, effect, *, blocks):
        effect.undone = effect.landed
        effect.blocked |= blocks
        effect.denied = True

    # Runners and people.

    def crash(self):
        """Commands that were sent may still be carried out, and their replies may be lost."""
        self.soon[:] = [each for each in self.soon if not self.is_awaited(each) or self.chance(0.3)]
        for member in list(self.members.values()):
            self.reload(member)
            member.flights.clear()
            self.apply(member, events.Crashed(), reach=NOBODY)
            member.life.check_nothing_is_in_flight()

    def is_awaited(self, happening):
        member, number, command = happening.args[:3]
        return member.flights.get(number) is command and not happening.keywords

    def shutdown(self):
        for member in list(self.members.values()):
            for number, command in list(member.flights.items()):
                unsent = [e for e in self.soon if e.func == self.deliver and e.args[2] is command]
                withdrawn = bool(unsent) and self.chance(0.5)
                if withdrawn or self.chance(0.7):
                    self.soon[:] = [e for e in self.soon if e.args[2] is not command]
                del member.flights[number]
                facts = command.key, command.attempt, "withdrawn" if withdrawn else "shutdown"
                event = events.Interrupted(number, command.attempt, not withdrawn)
                self.apply(member, event, lambda _, m=member, f=facts: m.life.answered(*f), NOBODY)

    def downtime(self):
        self.now += self.dice.choice([1, 8, 30])

    def cancel(self, member=None):
        member = member or (self.root if self.chance(0.9) else self.anyone())
        turn = self.apply(member, events.Cancel(), member.life.asked_to_cancel)
        self.seen["cancel refused" if turn.refusal else "cancel accepted"] += 1

    def anyone(self):
        return self.dice.choice(list(self.members.values()))

    def signal(self):
        """One that nobody asked for: early, late, short-lived or garbled."""
        member = self.anyone()
        for way in member.life.plan.ways * 2:
            if way.kind == "wait" and self.chance(0.6):
                ttl = self.dice.choice([3, LONG, LONG])
                self.send_signal(member, way.name, ttl, garbled=self.chance(0.1))

    def send_signal(self, member, name, ttl, *, garbled=False):
        self.signals += 1
        payload = f"garbled {self.signals}" if garbled else self.signals
        signal = events.Signal(name, json.dumps(payload), ttl, self.now)
        self.apply(member, signal, lambda _: member.life.signalled(name, payload, ttl))

    def meddling(self):
        """Repairs are for stuck instances only."""
        member = self.anyone()
        if member.life.status != "stuck":
            key = self.dice.choice([*member.life.keys, "nothing"])
            requests = events.TryAgain(), events.Abandon("tired"), events.Resolve(key, True, "1")
            assert self.apply(member, self.dice.choice(requests)).refusal, "meddling was accepted"

    def repair(self, member):
        self.repairs -= 1
        life, choice = member.life, self.dice.random()
        if choice < 0.07:
            self.repairs = 0
        elif choice < 0.17:
            assert not self.apply(member, events.Abandon("hopeless")).refusal
        elif choice < 0.27:
            self.cancel(member)
        elif choice < 0.65 and (calls := life.to_resolve()):
            self.resolve(member, *self.dice.choice(calls))
        else:
            self.plan.bug.live &= self.chance(0.3)
            self.apply(member, events.TryAgain(), life.asked_to_retry)

    def resolve(self, member, job, undoing):
        """An operator tells the truth, and may first make it true by hand."""
        succeeded, result = job.unfit or self.chance(0.5), None
        if job.child:
            child = next(m for m in self.members.values() if m.life is job.child)
            key = f"{member.machine.uid}.{child.machine.head.parent.call}" + ".undo" * undoing
            succeeded, result = succeeded or undoing, job.payload
        elif undoing:
            key = job.undo.key
            if succeeded:
                self.reverse(self.effect(key.removesuffix(".undo")), blocks=False)
        else:
            key, effect = job.tries.key, self.effect(job.tries.key)
            if succeeded := succeeded or effect.landed:
                result = result_of(job.part.name, job.payload, key)
                self.land(effect, result)
            effect.denied = True
        request = events.Resolve(key, succeeded, json.dumps(result))

        def tell(accepted):
            # A result that does not fit can only be replaced once the instance has tripped on it.
            assert accepted or job.unfit, "an operator's answer was refused"
            if accepted:
                member.life.resolved(job, undoing, succeeded, result)

        self.apply(member, request, tell)
        self.seen[f"resolved as {'succeeded' if succeeded else 'no effect'}"] += 1

    # The end.

    def judge(self, member):
        life = member.life
        self.trace.append(f"the end of {member.machine.id}: {life.status}")
        assert life.status in (*ENDED, "stuck"), "it hangs"
        self.reload(member)
        moves = tuple((e.kind, e.name, e.state) for e in member.history if e.kind in _MOVES)
        if moves not in (
            replayed := _REPLAYED.setdefault(life.plan, set())
        ):  # The chart is slow, and would say the same again.
            replay(life.plan.saga.chart, member.history)
            replayed.add(moves)
        self.seen[f"{'child' if life.parent else 'root'} ends {life.status}"] += 1
        if life.status in ("completed", "compensated"):
            for job in life.jobs:
                self.judge_job(job, kept=job.visit in life.path)

    def judge_job(self, job, kept):
        name = job.part.name
        assert kept or job.child or not job.owes_undo, (
            f"{name} may have happened, and was not undone"
        )
        if job.child and not job.by_hand and job.child.status in ("completed", "compensated"):
            if kept or job.part.undo:
                assert (job.child.status == "completed") == kept, f"{name} ended the other way"
        elif job.tries and kept:
            assert self.effect(job.tries.key).stands, f"{name} is on the path, but has no effect"
        elif job.tries and self.effect(job.tries.key).stands and job.part.undo:
            if job.part.pivot and job.late:
                self.seen["an operator went on after a late pivot"] += 1
                return
            unseen = self.effect(job.tries.key).unseen and not job.tries.successes
            assert unseen, f"the effect of {name} ({job.tries.key}) was never undone"
            self.seen["a step landed late, and its reply was lost"] += 1
        elif job.tries and job.late and self.effect(job.tries.key).unseen and job.part.undo:
            self.seen["a step landed late, and was undone"] += 1


_REPLAYED = WeakKeyDictionary()
_MOVES = "moved", "otherwise", "unwinding", "moved_back", *ENDED
_UNAVAILABLE = Outcome.failure("unavailable", "unavailable")
_ERROR = Outcome.failure("doubt", "error")
_FAILURES = _UNAVAILABLE, _ERROR, Outcome.failure("rejected", REASONS[0])


def _uncertain(outcome):
    if outcome.kind == "succeeded":
        return outcome
    return Outcome.failure(outcome.kind, outcome.reason, uncertain=True)
