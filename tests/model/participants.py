"""Participants that keep their side of the guarantees, and a network that misbehaves."""

import json
import random
from collections import defaultdict
from functools import partial

import attrs

from sagafsm.messages import TIMED_OUT, Outcome
from tests.model.bench import Bench
from tests.model.generated import PARTICIPANTS, REASONS, result_of

CALL_FAULTS = (
    *("reject", "unavailable", "outage", "error_before", "error_after", "lost", "slow_command"),
    *("slow_reply", "duplicate_reply", "redelivery", "second_delivery", "pending", "bad_result"),
    *("final", "slow_final", "pending_final", "slow_poll", "retry_after"),
)
HOLD_UPS = ("backlog",)
"""An attempt waits in the runner, behind other calls."""
AIMED_FAULTS = {"held_up": 0.6, "long_job": 0.2, "turned_back": 0.6}
"""Each with its odds. They strike only the steps that they can tell something about."""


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
    refused_through: int = 0
    """A final rejection has promised that no attempt up to this one will land."""

    @property
    def stands(self):
        return self.landed and not self.undone


class Participants(Bench):
    """What is on its way waits in `soon` or `slow`. A subclass lets it happen, and can `cancel`."""

    def __init__(self, plan, schedule, seen):
        super().__init__(plan, random.Random(schedule.seed), seen)
        self.faults, self.kinds = schedule.faults, schedule.kinds
        self.blocking = {name for name in PARTICIPANTS if self.chance(0.4)}
        self.promising = {name for name in PARTICIPANTS if self.chance(0.4)}
        """Those whose rejections of steps are all final, as behind a barrier."""
        self.odds = self.dice.choice([0.15, 0.3, 0.6])
        self.ledger, self.outages = {}, {}
        self.soon, self.slow, self.replies = [], [], []
        self.at_retry = defaultdict(list)
        """By key: the replies that arrive just after the next attempt is sent, if one is."""
        self.unpolled = 0
        """For how many more happenings the store is left unread."""

    def fault(self, among):
        kinds = [kind for kind in self.kinds if kind in among]
        if not (self.faults and kinds):
            return None
        self.faults -= 1
        self.seen[f"fault: {(kind := self.dice.choice(kinds))}"] += 1
        return kind

    def dispatch(self, member, number, command):
        member.flights[number] = command
        member.unsent[number] = command
        job, tries = member.life.keys[command.key]
        tries.unsent = True
        is_telling = job.part.pivot or tries.doubt
        is_held_up = self.chance(0.7 if is_telling else self.odds) and self.fault(HOLD_UPS)
        sending = partial(self.send, member, number, command)
        if is_held_up:
            self.slow.append(sending)
            if self.chance(0.6 if is_telling else 0.2):
                self.soon.append(partial(self.cancel, self.root))
        elif self.chance(0.3):
            self.soon.append(sending)
        else:
            sending()

    def send(self, member, number, command):
        """The attempt reaches its transport, unless it was withdrawn. Its timeout starts here."""
        if member.unsent.get(number) is command:
            del member.unsent[number]
            tries = member.life.keys[command.key][1]
            tries.unsent, tries.since = False, self.now
            self.soon += self.at_retry.pop(command.key, [])
            self.soon.append(partial(self.deliver, member, number, command))

    def deliver(self, member, number, command):
        def reply(outcome, queue=self.soon, **how):
            queue.append(partial(self.answer, member, number, command, outcome, **how))
            self.replies += queue[-1:] * (outcome.kind == "succeeded" and not how)

        def straggle(redelivered):
            job = member.life.keys[command.key][0]
            effect = self.effect(command.step_key)
            effect.denied |= redelivered and not job.may_have_happened
            outcome = self.handle(command)
            outcome = _ERROR if self.chance(0.25) else outcome
            if self.chance(0.8):
                reply(_uncertain(outcome) if redelivered else outcome)

        def wait_for_a_checkpoint():
            if (member.life.owner or job).is_behind_a_checkpoint or self.chance(0.1):
                if member.life.owner:  # Only a child that gets stuck has anything to report.
                    self.outages[f"{command.key}.undo"] = 20
                straggle(self.chance(0.3))
            else:
                self.slow.append(partial(wait_for_a_checkpoint))

        if self.outages.get(command.key):
            self.outages[command.key] -= 1
            reply(self.dice.choice([_UNAVAILABLE, _UNAVAILABLE, _ERROR]))
            return
        job, tries = member.life.keys[command.key]
        part, is_promising = job.part, command.participant in self.promising
        fault = self.fault(CALL_FAULTS) if self.chance(self.odds + 0.3 * part.pivot) else None
        if is_promising and not fault and self.chance(0.4):
            # A barrier refuses a step that is tried again, or an undo whose step it cannot judge.
            is_blind = command.step_outcome == "unknown" and not command.last_rejected
            fault = "final" if is_blind or (tries is job.tries and tries.doubt) else None
        if not fault and tries is job.tries and self.chance(0.7):
            can_go_on = job.visit.route("error") and any(w.checkpoint for w in self.plan.ways)
            is_childs_pivot = part.pivot and member.life.must_ask and job.visit.way.otherwise
            aims = can_go_on, part.interruptible, is_childs_pivot
            fault = self.fault([kind for kind, aim in zip(AIMED_FAULTS, aims, strict=True) if aim])
        self.trace.append(f"  {command.key} attempt {command.attempt} meets {fault}")
        is_step = command.key == command.step_key
        rejection = Outcome.failure("rejected", self.dice.choice(REASONS))
        if fault in ("reject", "final", "turned_back"):
            is_final = fault == "final" or is_promising
            outcome = self.promise(command, part) if is_final else rejection
            if is_step and not (part.atomic or is_final) and self.chance(0.7):
                self.handle(command)
            reply(_uncertain(outcome) if is_final and self.chance(0.3) else outcome)
            if is_final and self.chance(0.4):  # The command is delivered once more.
                again = self.dice.choice([outcome, _ERROR])
                reply(_uncertain(again), self.dice.choice([self.soon, self.slow]))
        elif fault in ("slow_final", "pending_final"):
            is_pending = fault == "pending_final"
            reply(Outcome("pending") if is_pending and self.chance(0.5) else TIMED_OUT)
            queue = self.dice.choice([self.soon, self.soon, self.slow, self.at_retry[command.key]])
            reply(self.promise(command, part), queue, by_reply=is_pending)
        elif fault == "slow_poll":
            self.answer(member, number, command, self.handle(command), by_store=True)
            self.now += self.dice.choice([0.5, 3, 15])
            self.soon += self.replies[-1:]  # A copy of an earlier reply overtakes it.
            self.unpolled = 8
        elif fault in ("unavailable", "outage"):
            self.outages[command.key] = 20 * (fault == "outage")
            reply(_UNAVAILABLE)
        elif fault == "retry_after":
            pause = self.dice.choice([0.1, 15, 100])
            reply(Outcome.failure("unavailable", "unavailable", retry_after=pause))
            if self.chance(0.3):
                self.soon.append(partial(self.cancel, self.root))
        elif fault in ("error_before", "lost"):
            reply(TIMED_OUT if fault == "lost" else _ERROR)
        elif fault == "error_after":
            self.handle(command)
            reply(_ERROR)
        elif fault == "slow_command":
            reply(TIMED_OUT)
            self.slow.append(partial(straggle, False))
        elif fault == "held_up":
            self.outages[command.key] = 20
            reply(_ERROR)
            self.slow.append(partial(wait_for_a_checkpoint))
        elif fault == "long_job":
            self.answer(member, number, command, Outcome("pending"))
            self.soon.append(partial(self.cancel, self.root))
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
        if command.attempt <= effect.refused_through:
            return Outcome.failure("rejected", REASONS[0], final=True)
        if effect.blocked and not effect.landed:
            self.seen["a blocked key refused its step"] += 1
            return Outcome.failure("rejected", "compensated")
        result = result_of(command.declaration, json.loads(command.payload), command.key)
        return Outcome.success(self.land(effect, "garbled" if garbled else result))

    def promise(self, command, part):
        """A final rejection, if that is true. With `atomic=False` it may leave an effect."""
        effect = self.effect(command.step_key)
        if command.key == command.step_key:
            if effect.landed and part.atomic:
                return self.handle(command)
            if not part.atomic and self.chance(0.7):
                self.handle(command)
            effect.refused_through = max(effect.refused_through, command.attempt)
        return Outcome.failure("rejected", self.dice.choice(REASONS), final=True)

    def land(self, effect, result):
        if not effect.landed:
            effect.landed, effect.unseen, effect.result = True, effect.denied, result
        return effect.result

    def reverse(self, effect, *, blocks):
        effect.undone = effect.landed
        effect.blocked |= blocks
        effect.denied = True


_UNAVAILABLE = Outcome.failure("unavailable", "unavailable")
_ERROR = Outcome.failure("doubt", "error")
_FAILURES = _UNAVAILABLE, _ERROR, Outcome.failure("rejected", REASONS[0])


def _uncertain(outcome):
    if outcome.kind == "succeeded":
        return outcome
    return Outcome.failure(outcome.kind, outcome.reason, uncertain=True, final=outcome.final)
