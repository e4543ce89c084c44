"""One saga on the real core, with real participants behind the real barrier, and a bad network.

The participants' work is not idempotent: it adds a row to the ledger each time that it runs. The
judge reads only that ledger and the saga's status.
"""

import collections
import contextlib
import functools
import random
import sqlite3

import psycopg

from sagafsm import PENDING, Barrier, Call, Rejected, Retry, Saga, State, compensation, move, step
from sagafsm.core.events import Answer, Cancel, Resolve, TryAgain
from sagafsm.core.keys import call_key
from sagafsm.dsl.saga import definition_of
from sagafsm.handlers import Handlers
from sagafsm.messages import TIMED_OUT, Outcome
from sagafsm.simulation.engine import EPOCH, Engine
from tests.participant.barrier_calls import use
from tests.support.links import UNIQUE_TABLE
from tests.support.sagas import Data

QUICK = {"retry": Retry(3, delay=1), "timeout": 10}


class Booking(Saga[Data], name="booking"):
    new = State(initial=True)
    noted, paid, held, issued = State(), State(), State(), State()
    done = State(final=True)

    note = move(new.to(noted))
    charge = step(noted.to(paid), at="bank", each=lambda data: [1, 2], **QUICK)
    hold = step(paid.to(held), at="shop", **QUICK)
    issue = step(held.to(issued), at="shop", pivot=True, **QUICK)
    notify = step(issued.to(done), at="shop", **QUICK)

    apologise = compensation(note, at="shop", **QUICK)
    refund = compensation(charge, **QUICK)
    release = compensation(hold, at="bank", **QUICK)


COMMANDS = {
    "bank": ["charge", "refund", "release"],
    "shop": ["hold", "issue", "notify", "apologise"],
}
TABLES = (
    "CREATE TABLE ledger (step TEXT, name TEXT)",
    # What a participant has asked of a third party that answers later.
    "CREATE TABLE requests (id INTEGER, call TEXT, step TEXT, name TEXT, state TEXT)",
    *UNIQUE_TABLE,
)
ENDINGS = {"completed", "compensated", "stuck"}
FAULTS = {
    *("duplicate", "reordered", "lost command", "lost reply", "timeout", "crash", "cancel"),
    *("error", "rejection", "rollback beneath", "query first", "pruned", "retry"),
    *("pending step", "pending compensation", "accepted later", "refused later"),
}
RARE_EVENTS = {
    *("resolved as succeeded", "resolved as no effect", "undone by hand", "final after doubt"),
    *("step ran again after a refusal", "compensation ran again after a refusal"),
    *("step_unknown", "step_not_recorded", "step_succeeded_late", "maybe_pruned"),
    *("already_compensated", "already_rejected"),
}


class WrongEnding(AssertionError):
    """The participants' tables contradict the saga."""


class Clock:
    """The participants' clock, which is virtual, and differs from the store's."""

    def __init__(self):
        self.world = None

    def time(self):
        return self.world.engine.now + self.world.skew


@contextlib.contextmanager
def tables(database):
    """A plain connection of its own, which sees only what is committed."""
    if database.is_postgres:
        books = psycopg.connect(database.address, autocommit=True)
    else:
        books = sqlite3.connect(database.address, isolation_level=None)
        books.execute("PRAGMA journal_mode = WAL")
        books.execute("PRAGMA synchronous = OFF")
    with contextlib.closing(books):
        for sql in (*TABLES, *(Barrier(name).schema for name in COMMANDS)):
            books.execute(sql)
        yield books


class World:
    def __init__(self, link, books, seed):
        self.link, self.books, self.seed = link, books, seed
        self.chance = random.Random(seed)
        self.skew = self.chance.choice([-30, 0, 30])
        self.is_calm = False
        # Each run has only some of the faults, so that rare sequences of those get their turn.
        self.rates = collections.defaultdict(lambda: self.chance.choice([0, 0.1, 0.4]))
        self.seen = collections.Counter()
        self.commands, self.replies = [], []
        """What is on its way. It may arrive in any order, however late."""
        self.sent, self.requests = set(), 0
        self.engine = Engine(definition_of(Booking), "{}", "b", EPOCH)
        self.barriers = {name: Barrier(name) for name in COMMANDS}
        self.handlers = {
            at: Handlers(at, {name: functools.partial(self.handle, at, name) for name in names})
            for at, names in COMMANDS.items()
        }

    def happens(self, event, scale=1.0):
        does = not self.is_calm and self.chance.random() < self.rates[event] * scale
        self.seen[event] += does
        return does

    def rows(self, sql):
        return self.books.execute(sql).fetchall()

    def effects(self, step_key):
        return [name for (name,) in self.rows(f"SELECT name FROM ledger WHERE step = '{step_key}'")]

    # The participants.

    def handle(self, at, name, payload, call: Call):
        link, has_run = self.link, False

        async def work():
            nonlocal has_run
            has_run = True
            actions, end, is_spoiled = self.plan(name, call)
            for action in actions:
                with contextlib.suppress(Exception if is_spoiled else ()):
                    await link.perform(action)
            if isinstance(end, Exception):
                raise end
            return end

        if self.happens("query first", 0.3):
            if link.kind == "django":
                link.raw.set_autocommit(False)
            else:
                link.open_by_accident()
        try:
            result = link.behind(self.barriers[at], call, work)
        except Rejected as rejection:
            self.seen[rejection.reason] += 1
            raise
        finally:
            link.end(commit=False)  # As a pool does with a connection that it gets back.
            if link.kind == "django":
                link.raw.set_autocommit(True)
        if has_run:
            kind = "compensation" if call.is_compensation else "step"
            refused = f"SELECT 1 FROM requests WHERE call = '{call.key}' AND state = 'refused'"
            self.seen[f"pending {kind}"] += result is PENDING
            self.seen[f"{kind} ran again after a refusal"] += bool(self.rows(refused))
        return result

    def plan(self, name, call):
        """The work's statements, how it ends, and whether a rollback comes among them."""
        key, step_key = call.key, call.step_key
        actions, end = [f"INSERT INTO ledger VALUES ('{step_key}', '{name}')"], None
        was_asked = self.rows(f"SELECT 1 FROM requests WHERE call = '{step_key}'")
        if name == "refund" and was_asked and not self.effects(step_key):
            # There is nothing to pay back yet. It may be too late to call the charge off.
            cancel = f"UPDATE requests SET state = 'off' WHERE call = '{step_key}'"
            actions = [cancel] if self.chance.random() < 0.5 else []
        elif self.happens("goes to a third party", 1.5):
            self.requests += 1
            values = f"{self.requests}, '{key}', '{step_key}', '{name}', 'open'"
            actions, end = [f"INSERT INTO requests VALUES ({values})"], PENDING
        is_spoiled = self.happens("rollback beneath", 0.5)
        if is_spoiled:
            actions = [*actions, self.chance.choice([*self.link.rollbacks().values()]), *actions]
        elif self.happens("error", 0.5):
            end = OSError()
        elif self.happens(f"{name} says no", 2 if name == "issue" else 0.7):
            end = Rejected("rejection")
        return actions, end, is_spoiled

    def settle_a_request(self):
        """The third party answers, and the participant passes that on with `reply`."""
        if not (waiting := self.open_requests()):
            return
        id, key, step_key, name = self.chance.choice(waiting)
        state = "refused" if self.happens("refused later", 2) else "accepted"
        self.books.execute(f"UPDATE requests SET state = '{state}' WHERE id = {id}")
        if state == "accepted":
            self.seen["accepted later"] += 1
            self.books.execute(f"INSERT INTO ledger VALUES ('{step_key}', '{name}')")
        outcome = Outcome.success() if state == "accepted" else Outcome.failure("rejected", "no")
        self.replies.append((key, Answer(key, None, outcome)))

    def open_requests(self):
        if not self.requests:
            return []
        return self.rows(
            "SELECT id, call, step, name FROM requests WHERE state = 'open' ORDER BY id"
        )

    def prune(self):
        at = self.chance.choice(list(COMMANDS))
        count = f"SELECT count(*) FROM {at} WHERE key NOT LIKE '%:%'"
        before = self.rows(count)
        use(self.link, "prune", self.chance.choice([0, 5, 20]), barrier=self.barriers[at])
        self.seen["pruned"] += self.rows(count) < before

    # The network and the runner.

    def collect_commands(self):
        for name, flight in self.engine.flights.items():
            if name not in self.sent:
                self.sent.add(name)
                if not self.happens("lost command", 0.5):
                    self.commands.append(flight)

    def take(self, messages):
        is_reordered = len(messages) > 1 and self.happens("reordered", 2)
        return messages.pop(self.chance.randrange(1, len(messages)) if is_reordered else 0)

    def deliver_a_command(self):
        if not self.commands:
            return
        flight = self.take(self.commands)
        command = flight.command
        if self.happens("duplicate"):
            self.commands.append(flight)
        outcome = self.handlers[command.participant].begin(command)
        if not self.happens("lost reply"):
            self.replies.append((command.key, Answer(flight.number, command.attempt, outcome)))

    def deliver_a_reply(self):
        if self.replies:
            key, answer = self.take(self.replies)
            if answer.outcome.final:
                self.seen["final after doubt"] += self.engine.root.machine.calls[answer.call].doubt
            self.engine.flights.pop((key, answer.attempt), None)
            self.engine.apply("b", answer)

    def let_time_pass(self):
        """Until the next timeout or alarm. False if there is none."""
        engine = self.engine
        flight = min(engine.flights.values(), key=lambda each: each.times_out, default=None)
        alarm = engine.next_alarm()
        if flight and (not alarm or flight.times_out < alarm[0]):
            self.seen["timeout"] += 1
            engine.now = max(engine.now, flight.times_out)
            engine.answer(flight, TIMED_OUT)
        else:
            engine.ring()
        return bool(flight or alarm)

    # The operator, who looks in the participants' tables and tells the truth.

    def operate(self):
        machine = self.engine.root.machine
        if not machine.blocked:
            return
        call = self.chance.choice(list(machine.blocked.values()))
        step_key = call_key(machine.uid, abs(call.number))
        if self.chance.random() < 0.6:
            self.seen["retry"] += 1
            self.engine.apply("b", TryAgain())
        elif self.is_quiet(step_key):
            effects = self.effects(step_key)
            if call.number < 0 and not machine.calls[-call.number].doubt:
                if len(effects) == (0 if call.transition == "note" else 1):
                    self.undo_by_hand(call, step_key)
            else:
                self.seen["resolved as succeeded" if effects else "resolved as no effect"] += 1
                self.engine.apply("b", Resolve(step_key, succeeded=bool(effects)))

    def is_quiet(self, step_key):
        """Whether no call for this step is on its way, or waits for the third party."""
        waiting = [each.command.step_key for each in self.commands]
        waiting += [key.removesuffix(".undo") for key, _ in self.replies]
        return step_key not in waiting + [step for _, _, step, _ in self.open_requests()]

    def undo_by_hand(self, call, step_key):
        """Only as the barrier's rejections advise."""
        if "by hand" in str(call.failure.details):
            self.seen["undone by hand"] += 1
            name = {"note": "apologise", "charge": "refund", "hold": "release"}[call.transition]
            self.books.execute(f"INSERT INTO ledger VALUES ('{step_key}', '{name}')")
            self.engine.apply("b", Resolve(f"{step_key}.undo", succeeded=True))

    def run(self):
        for table in ("ledger", "requests", *COMMANDS):
            self.books.execute(f"DELETE FROM {table}")
        self.engine.start()
        for _ in range(150):
            self.collect_commands()
            if self.status in ("completed", "compensated") and not self.is_busy():
                break
            self.engine.now += 0.01
            self.take_a_turn()
        self.is_calm = True
        self.collect_commands()
        while self.is_busy() or self.let_time_pass():
            self.deliver_a_command()
            self.settle_a_request()
            self.deliver_a_reply()
            self.collect_commands()
        self.judge()
        self.seen[self.status] += 1
        return +self.seen

    def take_a_turn(self):
        is_idle = not (self.commands or self.replies)
        if self.happens("crash", 0.05):
            self.engine.crash()
        elif self.happens("cancel", 0.05):
            self.engine.apply("b", Cancel())
        elif self.happens("prune", 0.08):
            self.prune()
        elif self.happens("delay") or (is_idle and self.chance.random() < 0.5):
            self.let_time_pass()
        else:
            moves = (
                self.deliver_a_command,
                self.deliver_a_reply,
                self.settle_a_request,
                self.operate,
            )
            self.chance.choices(moves, [4, 4, 1, 1])[0]()

    def is_busy(self):
        return self.commands or self.replies or self.open_requests()

    @property
    def status(self):
        return self.engine.root.machine.head.status

    def judge(self):
        """`completed` means that every effect stands once, and `compensated` that none does."""
        steps = collections.defaultdict(list)
        for step_key, name in self.rows("SELECT step, name FROM ledger"):
            steps[step_key].append(name)
        found = sorted(sorted(names) for names in steps.values())
        if self.status == "completed":
            is_true = found == [["charge"], ["charge"], ["hold"], ["issue"], ["notify"]]
        elif self.status == "compensated":
            undone = ["charge", "refund"], ["hold", "release"]
            is_true = [names for names in found if names not in undone] == [["apologise"]]
        else:
            is_true = self.status == "stuck" and all(len({*names}) == len(names) for names in found)
        if not is_true:
            story = [
                (each.kind, each.name, each.attempt, each.reason) for each in self.engine.events()
            ]
            raise WrongEnding(f"With seed {self.seed} it is {self.status}, but {found}: {story}")
