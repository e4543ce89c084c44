"""Where the model thinks an instance stands, and what may happen from there."""

from tests.generated import LONGEST_PAUSE, Plan, Pure
from tests.model_records import Held, Job, Tries, Visit, passes


def check_beyond_the_pivot(plan):
    """What `check` must have refused there. Too few runs get that far to rely on them."""
    states = [state for way in plan.ways if way.pivot for state in way.edges.values()]
    for state in states:
        assert state != "aborted", "check let through an Abort after the pivot"
        for way in (way for way in plan.ways if state in way.edges):
            states += sorted({way.edges[state], *way.otherwise.values()} - set(states))
            for part in way.parts:
                if part.kind == "step" and part.undo and not (part.compensation or part.pivot):
                    assert part.atomic and not way.otherwise, "check let a clean-up be missing"


class Rules:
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

    @property
    def overdue(self):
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
        return next((way for way in immediate if passes(way, self.data)), None)

    def _timers(self):
        return {
            way: self.first_entered.get(way.since, self.entered)
            + (way.after.of(self.data) if isinstance(way.after, Pure) else way.after)
            for way in self._exits()
            if way.after is not None and passes(way, self.data)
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
        self.aborted = state == "aborted"

    def _current(self):
        """The visit that the guards of this state call for."""
        if not self.visit and (way := self._choice()):
            self.visit = visit = Visit(way, self.state, self.data)
            for part in way.parts:
                if passes(part, self.data):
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
        in_doubt = visit.in_doubt and not visit.jobs[0].late
        assert not (visit.way.pivot and in_doubt), "left a pivot that is in doubt"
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
        if not (self.unwinding or (self._failed and not self.visit.fallback)):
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
