"""The guarantees, as a judge that watches an instance from outside. It imports no sagafsm code.

It is told what reaches an instance (answers, signals, cancels, operators) and what the instance
does (commands, children, moves, its status), and asserts that each deed was allowed. Where the
guarantees leave a choice, it accepts either.
"""

import attrs

from tests.generated import LONGEST_PAUSE, TIMEOUT, Plan, Pure, Way

ENDED = ("completed", "compensated", "abandoned")
ROUNDING = 1e-3


@attrs.define(eq=False)
class Tries:
    """The attempts of one key."""

    key: str
    payload: object
    allowed: int
    latest: int = 0
    used: int = 0
    open: bool = False
    """The latest attempt has no outcome yet."""
    pending: bool = False
    since: float = 0.0
    """When the latest attempt was sent or, once it has failed, when it did."""
    doubt: bool = False
    failure: str | None = None
    spent: bool = False
    """It has failed for good."""
    successes: set = attrs.Factory(set)
    floor: int = 0
    """Attempts up to this one may have run before their step landed, so they prove nothing."""

    @property
    def succeeded(self):
        return any(attempt > self.floor for attempt in self.successes)

    def send(self, command, payload, now):
        assert payload == self.payload, "the payload changed between attempts"
        assert command.attempt == self.latest + 1, "attempts are not numbered in order"
        assert not self.succeeded, "sent again after it succeeded"
        assert not self.open or self.latest <= self.floor, "sent again while in flight"
        assert not self.spent, "sent again after it failed for good"
        self.latest, self.used, self.since = command.attempt, self.used + 1, now
        self.open, self.pending = True, False

    def fail(self, attempt, kind, reason, uncertain, now):
        """With no `attempt` it is a `reply`, which speaks for the whole call."""
        is_current = attempt == self.latest and self.open
        if self.succeeded or self.spent or not (is_current or attempt is None):
            return
        if self.latest <= self.floor:
            return
        if kind == "pending":
            self.pending = True
            return
        self.open, self.since = False, now
        self.doubt |= uncertain or kind in ("doubt", "shutdown")
        if kind in ("shutdown", "withdrawn"):
            self.used -= 1
            self.latest -= kind == "withdrawn"
        else:
            self.failure = reason
            self.spent = kind == "rejected" or self.used >= self.allowed

    def refresh(self):
        self.used, self.spent = 0, False


@attrs.define(eq=False)
class Job:
    """One call or child of a visit, or the passing of a move or wait."""

    visit: "Visit"
    part: Way
    payload: object
    tries: Tries | None = None
    undo: Tries | None = None
    result: object = None
    child: "Life | None" = None
    report: str | None = None
    """How the child ended, as far as its parent has heard."""
    child_stuck: bool = False
    recalled: bool = False
    """The child had completed, and has been told to undo."""
    by_hand: bool = False
    """An operator has answered for the child."""
    results: list = attrs.Factory(list)
    late: bool = False
    """It succeeded after it was given up, or after its compensation went out."""

    @property
    def started(self):
        return bool(self.tries or self.child)

    @property
    def succeeded(self):
        if self.part.kind in ("move", "wait"):
            return True
        return self.report == "completed" or bool(self.tries and self.tries.succeeded)

    @property
    def failed(self):
        if self.child:
            return self.report in ("compensated", "abandoned")
        return bool(self.tries and self.tries.spent and not self.succeeded)

    @property
    def in_flight(self):
        if self.child:
            return self.report is None
        return bool(self.tries and self.tries.open and not self.succeeded)

    @property
    def may_have_happened(self):
        return self.succeeded or bool(self.tries and self.tries.doubt)

    @property
    def unfit(self):
        if self.part.kind != "step" or not (self.part.into and self.succeeded):
            return False
        return not isinstance(self.result, int)

    @property
    def owes_undo(self):
        if self.child:
            return self.part.undo and self.report != "compensated"
        undone = self.undo and self.undo.succeeded
        return bool(self.part.compensation) and self.may_have_happened and not undone


@attrs.define(eq=False)
class Visit:
    """One taking of a transition. `data` is what its steps got."""

    way: Way
    source: str
    data: dict
    jobs: list[Job] = attrs.Factory(list)
    failure: tuple | None = None
    """The step and reason of the call that made it fail."""
    closed: bool = False
    """It is no longer part of the path, so none of its effects may stay."""

    @property
    def settled(self):
        return not any(job.in_flight for job in self.jobs)

    @property
    def in_doubt(self):
        return any(job.tries and job.tries.doubt and not job.succeeded for job in self.jobs)

    @property
    def fallback(self):
        return self.route(self.failure[1]) if self.failure else None

    def route(self, reason):
        return self.way.otherwise.get(reason, self.way.otherwise.get(None))

    def joined(self):
        data = dict(self.data)
        for part in self.way.parts:
            results = [job.result for job in self.jobs if job.part is part]
            if part.into and _passes(part, self.data):
                data[part.into] = results if part.each else results[0]
        return data


@attrs.frozen
class Held:
    """A signal. `visit` is the length of the path when it came."""

    name: str
    payload: object
    expires: float
    visit: int


def _passes(way, data):
    return way.when is None or way.when.of(data)


class Life:
    """One instance."""

    def __init__(self, plan: Plan, data, now, owner: Job | None = None, parent=None):
        self.plan, self.data, self.born, self.now = plan, data, now, now
        self.owner, self.parent = owner, parent
        self.path: list[Visit] = []
        self.visit: Visit | None = None
        self.jobs: list[Job] = []
        self.keys: dict[str, tuple[Job, Tries]] = {}
        self.to_recall: list[Job] = []
        self.held: list[Held] = []
        self.first_entered: dict[str, float] = {}
        self.pivoted = self.cancelled = self.unwinding = self.aborted = False
        self.raised = self.late_pivot = False
        self.causes: set = set()
        """What `cause` may be, as (step, reason)."""
        self.status = "running"
        self.fate: str | None = None
        """How its path ended. Late trouble can make the status `stuck` after that."""
        self._enter(plan.states[0])

    # What reaches the instance.

    def advance(self, now):
        self.now = now
        if self._overdue and not (self._pivot_holds or self.fate or self.unwinding):
            self._cancel()

    def answered(self, key, attempt, kind, result=None, reason=None, uncertain=False):
        job, tries = self.keys[key]
        if self.fate == "abandoned":
            return
        if kind == "succeeded":
            # A `reply` may be the answer to an attempt from before the step landed.
            if attempt or not tries.floor or (tries.open and tries.pending):
                self._succeeded(job, tries, attempt or tries.latest, result)
        elif tries is job.undo:
            tries.fail(attempt, kind, reason, uncertain, self.now)
        elif not job.failed and (tries.open or not self._given_up(job)):
            tries.fail(attempt, kind, reason, uncertain, self.now)
            tries.doubt |= job.failed and kind == "rejected" and not job.part.atomic
            if job.failed:
                self._blame(job, tries.failure)

    def timed_out(self, key):
        tries = self.keys[key][1]
        assert tries.pending and self.now > tries.since + TIMEOUT - ROUNDING, "timed out early"
        self.answered(key, tries.latest, "doubt", reason="timeout")

    def heard(self, child, status, data, reason):
        job = child.owner
        if job.child is not child or self.fate == "abandoned":
            return
        job.child_stuck = status == "stuck"
        if job.report is None and status in ENDED:
            job.report, job.result = status, data
            if status == "compensated":
                self._blame(job, reason)
        elif job.report == "completed" and job.recalled and status in ("compensated", "abandoned"):
            job.report = status

    def signalled(self, name, payload, ttl):
        self.held.append(Held(name, payload, self.now + ttl, len(self.path)))

    def asked_to_cancel(self, accepted):
        if self.parent or self._pivot_holds or self.fate:
            assert not accepted, "a cancel was accepted that must be refused"
        else:
            assert accepted, "a cancel was refused that must be accepted"
            self._cancel()

    def recalled(self):
        """The parent's word to stop, or to undo, has arrived."""
        assert not self._pivot_holds, "check let a child be recalled over its pivot"
        if self.fate in (None, "completed"):
            self.fate = None
            self._cancel()

    def asked_to_retry(self, accepted):
        can_help = self.status == "stuck" and self.troubles() != ["child abandoned"]
        assert accepted == can_help or (self.raised and not accepted), "wrong answer to a retry"
        if not accepted:
            return
        self.raised = self.late_pivot = False
        for job in self._blocked():
            if job.tries:
                job.tries.refresh()
            else:
                job.child = job.report = None
        for job in self.jobs:
            job.child_stuck = False
            if job.undo and job.undo.spent:
                job.undo.refresh()

    def resolved(self, job, undoing, succeeded, result):
        assert self.status == "stuck", "resolved a call of an instance that is not stuck"
        if job.child:
            job.by_hand = True
            if succeeded:
                job.report = "compensated" if undoing else "completed"
                job.result = result
            elif job.report == "abandoned":
                job.report = "compensated"
                self._blame(job, "child_abandoned")
        elif succeeded:
            tries = job.undo if undoing else job.tries
            tries.successes.add(tries.latest - 0.5)  # An operator's word is no attempt's.
            if not undoing:
                job.result = result
                job.results.append(result)
        elif not undoing:
            job.tries.doubt = False
            self._blame(job, job.tries.failure)

    # What the instance does.

    def discarded(self, name, payload):
        signal = next(each for each in self.held if (each.name, each.payload) == (name, payload))
        self.held.remove(signal)
        wait = next(way for way in self.plan.ways if way.name == name)
        missed = not wait.early and (
            signal.visit != len(self.path) or self.state not in wait.edges or self._choice()
        )
        unfit = wait.into and not isinstance(payload, int)
        over = self.fate or self.unwinding or self.cancelled or self.aborted or self._failed
        assert missed or unfit or over or signal.expires <= self.now, "threw a good signal away"

    def sent(self, command, payload, result):
        assert self.fate != "abandoned", "an abandoned instance sent a command"
        if command.key == command.step_key:
            self._sent_step(command, payload)
        else:
            self._sent_undo(command, payload, result)

    def spawned(self, name, data):
        job = self._start(name, data)
        job.child = Life(job.part.child, data, self.now, job, self)
        self._check_limit(job, lambda other: other.in_flight)
        return job.child

    def recalls(self, child):
        """It tells a child to stop, or to undo."""
        job = child.owner
        if job in self.to_recall:
            self.to_recall.remove(job)
            return
        assert job.report == "completed", "a child was cancelled for no reason"
        assert job.part.undo, "a child with undo=False was reopened"
        self._may_undo(job)
        job.recalled = True

    def moved(self, name, state):
        self._may_go_on()
        way = next(way for way in self.plan.ways if way.name == name)
        visit = self._current() or self._woken(way)
        assert visit.way is way, f"took {name} instead of {visit.way.name}"
        assert all(job.succeeded for job in visit.jobs), "moved on before every call succeeded"
        assert not any(job.undo or job.unfit for job in visit.jobs), "moved on with a bad call"
        assert state == way.edges[self.state], "moved to the wrong state"
        self.data = visit.joined()
        self.path.append(visit)
        self.pivoted |= way.pivot
        self._enter(state)

    def fell_back(self, name, state):
        visit = self.visit
        assert visit and visit.way.name == name and visit.fallback == state, "wrong otherwise"
        self._close(visit)
        self._may_go_on()
        self.path.append(Visit(visit.way, self.state, self.data))
        self._enter(state)

    def moved_back(self, name, state):
        self._unwind()
        visit = self.path.pop()
        assert (visit.way.name, visit.source) == (name, state), "left the path that it took"
        self._close(visit)
        self.state = state

    def ended(self, fate):
        if self.fate == fate:
            return
        if fate == "completed":
            assert self.state == "done" and not self.cancelled, "completed in the wrong place"
        elif fate == "compensated":
            self._unwind()
            assert not self.path, "compensated with a path left"
            self.state = "aborted" if self.aborted else self.plan.states[0]
        else:
            assert self.status == "stuck", "abandoned an instance that is not stuck"
        self.fate = fate

    def shows(self, status, state, data, cause):
        """The instance as a user reads it, after each decision."""
        self.status, troubles = status, self.troubles()
        if status == "stuck":
            assert troubles, "stuck for no reason"
        elif status != "abandoned":
            # These three are only found out when the instance gets to them.
            hidden = {"function raised", "result does not fit", self.cancelled and "no way on"}
            assert set(troubles) <= hidden, f"ignores {troubles}"
        assert not self.to_recall, "a running child was not cancelled"
        if status in ENDED:
            assert status == self.fate, f"shows {status}, but its path says {self.fate}"
            assert not self.held, "a signal vanished"
        elif status == "running":
            assert not (self.cancelled or self.unwinding or self.fate), "should not be running"
            self._current()
        assert state == self.state, "shows the wrong state"
        if self.fate == "compensated":
            self._check_cause(cause)
        if not (self.unwinding or self.cancelled):
            assert data == self.data, "shows the wrong data"
        if status == "completed":
            assert cause is None, "completed with a cause"

    # What must hold when nothing is due and no letter is on its way.

    def check_nothing_is_late(self, now):
        self.now = now
        if self.fate == "abandoned":
            return
        for _, tries in self.keys.values():
            if tries.pending and tries.open and not tries.succeeded and tries.latest > tries.floor:
                assert now < tries.since + TIMEOUT + ROUNDING, "PENDING outlived its timeout"
        if self.status == "stuck":
            return
        if self.visit and not self._stopping:
            self._check_busy(self.visit)
        for job in self.jobs:
            assert not (job.child and job.child.status == "stuck"), "a stuck child does not show"
        if not (self.fate or self.unwinding or self.cancelled or self._stopping):
            assert self._pivot_holds or not self._overdue, "the deadline passed unnoticed"
            if not self._current():
                assert not self._takeable(), "a signal was left lying"
                assert all(due > now for due in self._timers().values()), "a timer did not fire"

    def check_nothing_is_in_flight(self):
        """After a crash, only a call that is PENDING can still be waited for."""
        for _, tries in self.keys.values():
            over = tries.succeeded or tries.latest <= tries.floor or self.fate == "abandoned"
            assert over or tries.pending or not tries.open, "a crash left a call in flight"

    # What the people around it can see.

    def to_resolve(self):
        """The jobs that an operator can answer for, each with whether it is its compensation."""
        calls = [(job, False) for job in self._blocked()]
        for job in self.jobs:
            if job.report == "abandoned":
                calls.append((job, job.recalled))
            elif job.undo and job.undo.spent and not job.undo.succeeded:
                calls.append((job, True))
            elif job.unfit and (job.visit is self.visit or (job.owes_undo and not job.undo)):
                calls.append((job, False))
        return calls

    def constructs(self):
        """The parts of the language that it has really been through."""
        visits = list(dict.fromkeys([job.visit for job in self.jobs] + self.path))
        found = {
            "Abort": self.aborted,
            "deadline": self.cancelled and self._overdue,
            "loop": len({(visit.way, visit.source) for visit in visits}) < len(visits),
            "grandchild": self.parent and self.parent.parent,
            "child with a pivot": self.parent and self.pivoted,
        }
        yield from (name for name, holds in found.items() if holds)
        for visit in visits:
            way = visit.way
            yield from ["parallel"] * bool(way.members) + ["merge"] * (len(way.edges) > 1)
            yield from ["skipped member"] * any(not _passes(m, visit.data) for m in way.members)
            yield from ["empty each"] * bool(way.each and not visit.jobs)
        for job in self.jobs:
            part, way = job.part, job.visit.way
            siblings = sum(other.part is part for other in job.visit.jobs)
            found = {
                "": True,
                " with when": part.when,
                " with send": part.send,
                " with each": part.each,
                " over its limit": siblings > part.limit,
                " with into": part.into,
                " as pivot": part.pivot,
                " with undo=False": not part.undo,
                " with atomic=False": not part.atomic,
                " with early=False": not part.early,
                " with after": part.after,
                " with since": part.since,
                " in parallel": way.members,
                " undone": job.undo or job.recalled,
                " undone with send": job.undo and part.compensation.send,
            }
            if job.started or job.succeeded:
                yield from (part.kind + how for how, holds in found.items() if holds)

    def waits(self):
        """The signals that it rests for."""
        if self.status != "running" or self.fate or self._choice():
            return []
        return [way.name for way in self._exits() if way.kind == "wait"]

    def troubles(self):
        """The reasons that it has to be stuck."""
        jobs, blocked = self.jobs, self._blocked()
        rests = self._timers() or any(way.kind == "wait" for way in self._exits())
        going = not (self.fate or self.unwinding)
        found = {
            "compensation failed": any(
                job.undo and job.undo.spent and not job.undo.succeeded for job in jobs
            ),
            "function raised": self.raised,
            "result does not fit": any(
                job.unfit and (job.visit is self.visit or (job.owes_undo and not job.undo))
                for job in jobs
            ),
            "no way on": going and self._exits() and not (self._choice() or rests),
            "pivot in doubt": blocked and not self.pivoted,
            "failed after the pivot": blocked and self.pivoted,
            "late pivot": self.late_pivot,
            "child stuck": any(job.child_stuck for job in jobs),
            "child abandoned": any(job.report == "abandoned" for job in jobs),
        }
        return [trouble for trouble, holds in found.items() if holds]

    # The rules.

    @property
    def _overdue(self):
        return self.plan.deadline is not None and self.now >= self.born + self.plan.deadline

    @property
    def _pivot_holds(self):
        visit = self.visit
        return self.pivoted or bool(visit and visit.way.pivot and not visit.failure)

    @property
    def _patient(self):
        inherited = self.parent and (self.owner.part.pivot or self.parent._patient)
        return self.pivoted or inherited

    @property
    def _failed(self):
        return bool(self.visit and self.visit.failure)

    @property
    def _stopping(self):
        return self.cancelled or self._failed or bool(self._blocked())

    def _blocked(self):
        """The calls that have failed for good, where the transition is not allowed to fail."""
        if not self.visit or self._failed or self.cancelled:
            return []
        return [job for job in self.visit.jobs if job.failed and job.report != "abandoned"]

    def _given_up(self, job):
        return job.visit is not self.visit or self._failed or self.cancelled

    def _succeeded(self, job, tries, attempt, result):
        if attempt in tries.successes:
            return
        if tries is job.tries:
            visit = job.visit
            if not job.succeeded:
                job.result = result
                job.late = self._given_up(job) and visit.settled
                self.late_pivot |= job.late and job.part.pivot
            job.results.append(result)
            if job.undo:
                job.late, job.undo.floor = True, job.undo.latest
                job.undo.refresh()
        tries.successes.add(attempt)

    def _exits(self):
        return [way for way in self.plan.ways if self.state in way.edges]

    def _choice(self):
        immediate = (way for way in self._exits() if way.kind != "wait" and way.after is None)
        return next((way for way in immediate if _passes(way, self.data)), None)

    def _timers(self):
        return {
            way: self.first_entered.get(way.since, self.entered)
            + (way.after.of(self.data) if isinstance(way.after, Pure) else way.after)
            for way in self._exits()
            if way.after is not None and _passes(way, self.data)
        }

    def _takeable(self):
        waits = {way.name: way for way in self._exits() if way.kind == "wait"}
        return [
            signal
            for signal in self.held
            if (wait := waits.get(signal.name))
            and (wait.early or signal.visit == len(self.path))
            and (not wait.into or isinstance(signal.payload, int))
            and signal.expires >= self.now
        ]

    def _enter(self, state):
        self.state, self.visit, self.entered = state, None, self.now
        self.first_entered.setdefault(state, self.now)
        if state == "aborted":
            assert not self.pivoted, "check let through an Abort after the pivot"
            self.aborted = True

    def _current(self):
        """The visit that the guards of this state call for."""
        if not self.visit and (way := self._choice()):
            self.visit = visit = Visit(way, self.state, self.data)
            for part in way.parts:
                if _passes(part, self.data):
                    whole = part.send.of(self.data) if part.send else self.data
                    payloads = part.each.of(self.data) if part.each else [whole]
                    visit.jobs += [Job(visit, part, payload) for payload in payloads]
            self.jobs += visit.jobs
        return self.visit

    def _woken(self, way):
        visit, signals = Visit(way, self.state, self.data), self._takeable()
        visit.jobs.append(job := Job(visit, way, self.data))
        self.jobs.append(job)
        if way.kind == "wait":
            assert signals and signals[0].name == way.name, "not the oldest signal that it may take"
            job.result = signals[0].payload
            self.held.remove(signals[0])
        else:
            timers = self._timers()
            assert way in timers and timers[way] <= self.now, "a timer fired early"
            assert timers[way] == min(timers.values()), "a later timer fired first"
            assert not signals, "a timer beat a signal"
        return visit

    def _may_go_on(self):
        assert not (self.cancelled or self.unwinding or self.fate), "went on after it was stopped"

    def _start(self, name, payload):
        self._may_go_on()
        visit = self._current()
        assert visit and not self._stopping, f"{name} started when nothing may"
        waiting = [job for job in visit.jobs if job.part.name == name and not job.started]
        assert waiting, f"{name} is not what the guards call for, or it started twice"
        job = next((job for job in waiting if job.payload == payload), None)
        assert job, f"{name} got the wrong payload"
        assert job is waiting[0] or job.part.limit > 1, "one at a time, but out of order"
        if not visit.failure:
            self.causes = set()
        return job

    def _sent_step(self, command, payload):
        if command.key not in self.keys:
            job = self._start(command.declaration, payload)
            patient = self._patient or job.part.pivot
            job.tries = Tries(command.key, payload, job.part.attempts or (20 if patient else 5))
            self.keys[command.key] = job, job.tries
        job, tries = self.keys[command.key]
        self._may_go_on()
        assert job.visit is self.visit and not self._stopping, "a retry after the batch failed"
        assert (command.name, command.participant) == (job.part.name, job.part.at)
        tries.send(command, payload, self.now)
        self._check_limit(job, lambda other: other.in_flight)

    def _sent_undo(self, command, payload, result):
        if command.key not in self.keys:
            job = self._undone_by(command)
            assert not job.undo, "one step has two compensation keys"
            assert job.may_have_happened or not job.part.atomic, "undid what did not happen"
            if not (job.visit.closed or job.late):
                self._may_undo(job)
            assert payload in self._undo_payloads(job), "a compensation got the wrong payload"
            job.undo = Tries(command.key, payload, job.part.compensation.attempts or 20)
            self.keys[command.key] = job, job.undo
        job, tries = self.keys[command.key]
        undo = job.part.compensation
        assert (command.name, command.participant) == (undo.name, undo.at)
        if job.tries:
            assert command.step_key == job.tries.key, "the wrong step_key"
            assert result in (job.results or [None]), "call.result is not what the step returned"
        tries.send(command, payload, self.now)
        if not (job.visit.closed or job.late):
            self._check_cause(command.cause and (command.cause.step, command.cause.reason))
            self._check_limit(job, _is_being_undone)

    def _undone_by(self, command):
        if command.step_key in self.keys:
            return self.keys[command.step_key][0]
        assert self.path and self.path[-1].way.kind in ("move", "wait"), "undid an unknown step"
        return self.path[-1].jobs[0]

    def _undo_payloads(self, job):
        part, visit = job.part, job.visit
        options = []
        if not (part.into and job.succeeded) or job.late:
            options.append(visit.data)
        if part.into:
            for result in job.results or [job.result]:
                options.append(visit.data | {part.into: [result] if part.each else result})
        if part.compensation.send:
            return [part.compensation.send.of(data) for data in options]
        return [job.payload] if part.send or part.each else options

    def _may_undo(self, job):
        visit = job.visit
        if visit is not self.visit:
            self._unwind()
            assert self.path and visit is self.path[-1], "not undone last first"
            return
        assert visit.failure or self.cancelled, "compensated a transition that has not failed"
        assert visit.settled, "compensated while calls were in flight"
        assert visit.fallback or not self.pivoted, "compensated after the pivot"

    def _unwind(self):
        assert not self.pivoted, "unwound after the pivot"
        if not self.unwinding:
            failed = self.visit and self.visit.failure and not self.visit.fallback
            assert self.cancelled or self.aborted or failed, "unwound for no reason"
        if self.visit and any(job.started for job in self.visit.jobs):
            self._close(self.visit)
        self.visit, self.unwinding = None, True

    def _close(self, visit):
        assert visit.settled, "left a transition while calls were in flight"
        assert not (visit.way.pivot and visit.in_doubt), "left a pivot that is in doubt"
        for job in visit.jobs:
            assert job.late or not job.owes_undo, f"left {job.part.name} without undoing it"
            if job.tries and job.part.undo and job.may_have_happened and not job.part.pivot:
                assert job.part.compensation, f"check let {job.part.name} go without a way back"
        visit.closed = True

    def _halt(self):
        if self.visit and not (self.cancelled or self._failed):
            self.to_recall += [job for job in self.visit.jobs if job.child and job.in_flight]

    def _cancel(self):
        self._halt()
        self.cancelled = True
        self.causes.add(None)

    def _blame(self, job, reason):
        visit = job.visit
        if self._given_up(job) or (visit.way.pivot and visit.in_doubt):
            return
        if visit.route(reason) or not self.pivoted:
            self._halt()
            visit.failure = job.part.name, reason
            self.causes = {visit.failure}
            self.advance(self.now)

    def _check_cause(self, cause):
        assert cause, "unwinds without a cause"
        if not (self.aborted or self.parent):
            assert (cause if cause[0] else None) in self.causes, f"{cause} is not the first cause"

    def _check_limit(self, job, counts):
        busy = sum(bool(counts(other)) for other in job.visit.jobs if other.part is job.part)
        assert busy <= job.part.limit, "more calls at once than the limit"

    def _check_busy(self, visit):
        """Work runs at once as far as the limits allow, and retries come in time."""
        for part in visit.way.parts:
            unfinished = [job for job in visit.jobs if job.part is part and not job.succeeded]
            started = sum(job.started for job in unfinished)
            assert started >= min(part.limit, len(unfinished)), "a call was held back"
            for job in unfinished:
                if job.tries and not job.tries.open:
                    assert self.now <= job.tries.since + 2 * LONGEST_PAUSE, "a retry never came"


def _is_being_undone(job):
    return job.undo and job.undo.open and not job.undo.succeeded and not job.undo.floor
