"""Runs a generated saga through the real core, among participants and people who misbehave.

Everything that is on its way (commands, replies, letters, alarms) can happen in any order. The
model in `tests.model.judge` judges each decision, and the participants' ledger judges the end.
"""

import json
from collections import Counter
from functools import partial
from weakref import WeakKeyDictionary

import attrs

from sagafsm.core import events
from sagafsm.core.machine import Machine
from sagafsm.core.records import Head
from sagafsm.testing import replay
from tests.model.bench import NOBODY, Member
from tests.model.generated import PARTICIPANTS, Data, result_of
from tests.model.judge import ENDED, Life
from tests.model.participants import CALL_FAULTS, HOLD_UPS, Participants
from tests.model.records import Answer

UPSETS = ("crash", "shutdown", "cancel", "signal", "meddling", "stall", "downtime", "crowd")
LONG = 1e6


@attrs.frozen
class Schedule:
    seed: int
    faults: int
    """How many things go wrong, at most."""
    kinds: tuple[str, ...] = CALL_FAULTS + UPSETS + HOLD_UPS


class World(Participants):
    def __init__(self, plan, schedule, seen=None):
        super().__init__(plan, schedule, Counter() if seen is None else seen)
        self.haste = self.dice.choice([0.01, 0.05, 0.3]), self.dice.choice([0.01, 0.05, 0.3])
        """How soon stragglers arrive, and how soon an operator comes."""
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
        is_due = {m: m.due is not None and m.due <= self.now for m in members}
        ready = [partial(self.wake, m) for m in members if m.mail or is_due[m]]
        if not ready:
            for member in members:
                self.check_nothing_is_late(member)
        alarms = [m.due for m in members if m.due is not None and m.due > self.now]
        stuck = [m for m in members if m.life.status == "stuck"] if self.repairs else []
        resting = [m for m in members if m.life.waits()]
        busy = ready or self.soon
        if (
            not busy
            and self.is_left_to_children()
            and self.chance(0.5)
            and self.fault(["downtime"])
        ):
            self.downtime(shortest=30)
        elif self.chance(self.odds / 5) and (upset := self.fault(UPSETS)):
            getattr(self, upset)()
        elif self.slow and self.chance(self.haste[0]):
            self.slow.pop(self.dice.randrange(len(self.slow)))()
        elif stuck and self.chance(self.haste[1]):
            self.repair(self.dice.choice(stuck))
        elif self.unpolled and self.soon:
            self.unpolled -= 1
            self.soon.pop(0)()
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

    def check_nothing_is_late(self, member):
        member.life.crowded = set(self.room)
        member.life.check_nothing_is_late(self.now)

    def is_left_to_children(self):
        """A child rests, and may complete before a deadline that its parent has yet to meet."""
        is_ahead = self.plan.deadline and not self.root.life.overdue
        return is_ahead and any(m.life.parent and m.life.waits() for m in self.members.values())

    def wake(self, member):
        if member.due is not None and member.due <= self.now and self.chance(0.3):
            self.apply(member, events.Tick())
        else:
            self.read_mail(member)

    def meanwhile(self, member):
        """Time can pass between a runner's look at the store and its decision."""
        if "stall" in self.kinds and self.chance(0.1):
            self.now += self.dice.choice([0.5, 2])
            self.signal(member)
            self.now += self.dice.choice([0.5, 2, 8])
            self.seen["a runner acted on an old look at the store"] += 1

    def race(self, child):
        """A cancel may be stored just ahead of a report from a child that is a pivot."""
        if child.life.must_ask and self.chance(0.6) and self.fault(["cancel"]):
            self.cancel(self.root)

    # Runners and people.

    def crash(self):
        self.die()
        self.restart()

    def die(self):
        """Commands that were sent may still be carried out, and their replies may be lost."""
        self.soon[:] = [each for each in self.soon if not self.is_awaited(each) or self.chance(0.3)]
        for member in self.members.values():
            member.flights.clear()
            member.unsent.clear()
            for _, tries in member.life.keys.values():
                tries.unsent = False  # The next runner cannot know that it never went out.

    def restart(self):
        for member in list(self.members.values()):
            self.reload(member)
            self.read_mail(member, after_crash=True)

    def is_awaited(self, happening):
        if happening.func == self.cancel or happening.keywords.get("by_reply"):
            return False
        member, number, command = happening.args[:3]
        return member.flights.get(number) is command

    def shutdown(self):
        for member in list(self.members.values()):
            for number, command in list(member.flights.items()):
                withdrawn = member.unsent.pop(number, None) is command
                member.life.keys[command.key][1].unsent = False
                if self.chance(0.7):
                    self.soon[:] = [e for e in self.soon if command not in e.args]
                if member.flights.pop(number, None):
                    self.interrupt(member, number, command, withdrawn)

    def crowd(self):
        """A participant is paused, or the runner has room for only one of its calls at a time."""
        name = self.dice.choice(PARTICIPANTS)
        self.room[name] = self.dice.choice([0, 0, 1])
        self.slow.append(partial(self.make_room, name))
        for member in list(self.members.values()) if self.room[name] == 0 else ():
            member.life.crowded = set(self.room)
            for number, command in list(member.unsent.items()):
                if command.participant == name and member.unsent.get(number) is command:
                    self.withdraw(member, number)
                    member.life.keys[command.key][1].unsent = False
                    self.seen["a pause put an attempt back"] += 1
                    self.interrupt(member, number, command, withdrawn=True, reach=None)
        if self.chance(0.3):
            self.slow.append(partial(self.cancel, self.root))

    def make_room(self, name):
        """Only an instance that has said that it waits in that line is woken."""
        self.room.pop(name, None)
        for member in list(self.members.values()):
            if any(line.participant == name for line in member.in_line):
                self.read_mail(member)

    def interrupt(self, member, number, command, withdrawn, reach=NOBODY):
        told = Answer(command.attempt, "withdrawn" if withdrawn else "shutdown")
        event = events.Interrupted(number, command.attempt, not withdrawn)
        self.apply(member, event, lambda _: member.life.interrupted(command.key, told), reach)

    def stall(self):
        """The runner lives, but gets nothing done for a while."""
        self.idle(self.dice.choice([1, 8, 30]))

    def downtime(self, shortest=0):
        """There is no runner, for a moment or until every timer and deadline is long past."""
        if self.chance(0.5):
            self.shutdown()
        self.die()
        length = shortest + self.dice.choice([0.5, 4, 11, 30, 100, 10_000])
        self.seen[f"a {'long' if length >= 100 else 'short'} outage"] += 1
        self.idle(length)
        self.restart()

    def idle(self, length):
        """Time passes, and people and participants put requests in the store."""
        start = self.now
        offsets = [self.dice.choice([0, 1, 2, 3, 5, 7, 10, 12, 20, 25, 50]) for _ in range(4)]
        for offset in sorted(each for each in offsets if each <= length):
            self.now, choice = start + offset, self.dice.random()
            replies = [(q, e) for q in (self.soon, self.slow) for e in q if e.func == self.answer]
            if choice < 0.1:
                self.seen["a cancel was sent to an absent runner"] += 1
                self.cancel()
            elif choice < 0.6 and replies:
                self.seen["a reply was sent to an absent runner"] += 1
                queue, reply = self.dice.choice(replies)
                queue.remove(reply)
                reply(by_store=True)
            else:
                before = self.signals
                self.signal()
                self.seen["a signal was sent to an absent runner"] += self.signals > before
        self.now = start + length
        if self.chance(0.8):
            self.signal(self.root)

    def cancel(self, member=None):
        member = member or (self.root if self.chance(0.9) else self.anyone())

        def tell(accepted):
            member.life.asked_to_cancel(accepted)
            self.seen["cancel accepted" if accepted else "cancel refused"] += 1

        self.post(member, events.Cancel(), tell)

    def anyone(self):
        return self.dice.choice(list(self.members.values()))

    def signal(self, member=None):
        """One that nobody asked for: early, late, short-lived or garbled."""
        member = member or self.anyone()
        for way in member.life.plan.ways * 2:
            if way.kind == "wait" and self.chance(0.6):
                ttl = self.dice.choice([3, LONG, LONG])
                self.send_signal(member, way.name, ttl, garbled=self.chance(0.1))

    def send_signal(self, member, name, ttl, *, garbled=False):
        self.signals += 1
        payload = f"garbled {self.signals}" if garbled else self.signals
        tell = partial(member.life.signalled, name, payload, self.now, ttl)
        self.post(member, events.Signal(name, json.dumps(payload), ttl), lambda _: tell())

    def meddling(self):
        """Repairs are for stuck instances only."""
        member = self.anyone()
        self.read_mail(member)
        if member.life.status != "stuck" and self.is_idle(member):
            key = self.dice.choice([*member.life.keys, "nothing"])
            requests = events.TryAgain(), events.Abandon("tired"), events.Resolve(key, True, "1")
            assert self.ask(member, self.dice.choice(requests)).refusal, "meddling was accepted"

    def is_idle(self, member):
        return not member.mail and (member.due is None or member.due > self.now)

    def repair(self, member):
        if not self.is_idle(member):
            self.read_mail(member)  # An operator acts on what is true now.
            return
        self.repairs -= 1
        life, choice = member.life, self.dice.random()
        if choice < 0.07:
            self.repairs = 0
        elif choice < 0.17:
            assert not self.ask(member, events.Abandon("hopeless")).refusal
        elif choice < 0.27:
            self.cancel(member)
        elif choice < 0.33 and (steps := life.known_steps_of_blocked_undos()):
            request = events.Resolve(self.dice.choice(steps).tries.key, succeeded=False)
            assert self.ask(member, request).refusal, "the undo of a known success was skipped"
            self.seen["an operator could not skip the undo of a known success"] += 1
        elif choice < 0.65 and (calls := life.to_resolve()):
            self.resolve(member, *self.dice.choice(calls))
        else:
            self.plan.bug.live &= self.chance(0.3)
            self.ask(member, events.TryAgain(), life.asked_to_retry)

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

        self.ask(member, request, tell)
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
