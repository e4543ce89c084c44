"""Where the model thinks an instance stands, and what may happen from there."""

from itertools import product

from tests.model.generated import TIMEOUT, Plan, Pure
from tests.model.records import BLIND, Answer, Held, Job, Tries, Visit, passes

ROUNDING = 1e-3


def is_on_a_cycle(plan, way):
    states = [*way.edges.values(), *way.otherwise.values()]
    for state in states:
        for other in (other for other in plan.ways if state in other.edges):
            states += sorted({other.edges[state], *other.otherwise.values()} - set(states))
    return any(state in way.edges for state in states)


class Rules:
    def __init__(self, plan: Plan, data, now, owner: Job | None = None, parent=None):
        self.plan, self.data, self.born, self.now = plan, data, now, now
        self.deadline = now + (plan.deadline or float("inf"))
        if parent and not (owner.part.pivot or parent.pivoted):
            self.deadline = min(self.deadline, parent.deadline)
        self.moment = now
        """The own time of what is being judged. After an outage it lags `now`."""
        self.horizon = BLIND
        self.owner, self.parent = owner, parent
        is_its_pivot = parent and owner.part.pivot and owner.part.undo and not parent.pivoted
        self.must_ask = bool(is_its_pivot and (parent.must_ask or not parent.parent))
        """It is its parent's pivot, and a cancel from above can reach it."""
        self.asks = self.may_pivot = self.was_ever_allowed = False
        self.path: list[Visit] = []
        self.final, self.final_state = 0, plan.states[0]
        """How much of the path lies behind a checkpoint, and the state that follows that."""
        self.entered_this_turn: set[str] = set()
        self.crowded: set[str] = set()
        """The participants that the runner has little or no room for."""
        self.visit: Visit | None = None
        self.jobs: list[Job] = []
        self.keys: dict[str, tuple[Job, Tries]] = {}
        self.to_recall: list[Job] = []
        self.to_withdraw: set[str] = set()
        self.to_interrupt: set[str] = set()
        self.held: list[Held] = []
        self.notes: list[str] = []
        """The rare situations that it has been in, for the test to count."""
        self.first_entered: dict[str, float] = {}
        self.pivoted = self.cancelled = self.unwinding = self.aborted = False
        self.raised = self.late_pivot = False
        self.deadline_was_held = False
        """It passed during a pivot. That stands, even if a child's older report follows."""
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
        return self.now >= self.deadline

    @property
    def _pivot_holds(self):
        visit = self.visit
        is_trying = visit and visit.way.pivot and not visit.failure
        is_taken = is_trying and visit.has_asked and visit.way.kind in ("move", "wait")
        is_sent = is_trying and any(job.was_sent for job in visit.jobs)
        return bool(self.pivoted or is_taken or is_sent)

    @property
    def _reachable_child(self):
        """The job of the child that is its pivot, if a cancel can reach that child."""
        job = self.visit.jobs[0] if self.visit and self.visit.way.pivot else None
        return job if job and job.child and job.child.must_ask and not self._failed else None

    @property
    def _is_at_its_pivot(self):
        if job := self._reachable_child:
            return not self.cancelled and (job.asks or job.succeeded)
        is_trying = self.visit and self.visit.has_asked and not (self._failed or self.cancelled)
        return bool(self.pivoted or is_trying)

    @property
    def _is_past_cancelling(self):
        if job := self._reachable_child:
            return job.allowed or (job.succeeded and not self.cancelled)
        return self._pivot_holds

    def _check_may_pivot(self, way):
        """This is the race: no pivot goes out, or is passed, once a cancel has been accepted."""
        life = self
        while way.pivot and life.must_ask and not self.pivoted:
            assert life.may_pivot, "a child went on with its pivot before its parent allowed it"
            life = life.parent
            assert life.parent or not life.cancelled, "a child's pivot beat an accepted cancel"

    @property
    def _heeds_deadline(self):
        return not (self._pivot_holds or self.fate or self.unwinding or self.cancelled)

    @property
    def _leaves_deadline_to_children(self):
        """It is late for its deadline, and waits only for children that have the same one."""
        unfinished = [job for job in self.visit.jobs if not job.succeeded] if self.visit else []
        running = [job for job in unfinished if job.in_flight or not self._stopping]
        only_children = running and all(job.child and job.in_flight for job in running)
        return self.deadline < self.now and self.status != "stuck" and only_children

    def _set_moment(self, moment):
        self.moment = max(self.entered, moment)

    def _reach(self, moment, *, is_report=False):
        """Something is judged whose own time this is. The deadline goes first, also in a tie."""
        self._set_moment(moment)
        if not self._heeds_deadline:
            return
        if self._leaves_deadline_to_children and not is_report:
            self.notes.append("a late parent left the deadline to its children")
        elif self.moment >= self.deadline or self.deadline_was_held:
            self._cancel()

    def _timeouts(self):
        """When each PENDING attempt runs out."""
        return {
            key: tries.since + TIMEOUT
            for key, (_, tries) in self.keys.items()
            if tries.pending and tries.open and not tries.succeeded and tries.latest > tries.floor
        }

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
                self._note_news(job)
                job.result = result
                job.late = self._given_up(job) and visit.settled
            self.late_pivot |= job.late and job.part.pivot
            job.results.append(result)
            if job.is_behind_a_checkpoint:
                what = "landed late" if visit.closed else "succeeded again"
                self.notes.append(f"a step behind a checkpoint {what}")
            if job.undo:
                job.late = True
                job.undo.start_over()
        tries.successes.add(attempt)

    def _note_news(self, job):
        job.visit.last_news = max(job.visit.last_news, self.moment)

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
        first_timer = min(self._timers().values(), default=float("inf"))
        return [
            signal
            for signal in self.held
            if (wait := waits.get(signal.name))
            and (wait.early or self._came_in_this_visit(signal))
            and (not wait.into or isinstance(signal.payload, int))
            and signal.expires >= self.moment
            and signal.sent <= first_timer
            and (signal.sent < self.deadline or self.pivoted)
        ]

    def _came_in_this_visit(self, signal):
        return signal.visit == len(self.path) and signal.sent >= self.entered

    def _enter(self, state):
        if self.visit and self.visit.last_news > self.moment:
            self.notes.append("a batch's outcomes were read out of order")
            self.moment = self.visit.last_news
        self.state, self.visit, self.entered = state, None, self.moment
        if state not in self.entered_this_turn:
            is_origin = any(way.since == state for way in self.plan.ways)
            self.notes += ["a since timer began anew"] * (is_origin and state in self.first_entered)
            self.first_entered[state] = self.moment
            self.entered_this_turn.add(state)
        self.aborted = state == "aborted"

    def _pass_checkpoint(self, state):
        if self.pivoted:
            self.notes.append("a checkpoint came after a pivot")
            self.notes += ["a checkpoint brought the deadline back"] * bool(self.plan.deadline)
        self.final, self.final_state, self.pivoted = len(self.path), state, False
        self.entered_this_turn.clear()
        for job in self.jobs:
            job.is_behind_a_checkpoint = True
        self._enter(state)
        if self._exits():
            self._reach(self.moment)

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
            own_time = max(self.moment, signals[0].sent)
        else:
            timers = self._timers()
            assert way in timers and timers[way] <= self.now, "a timer fired early"
            assert timers[way] == min(timers.values()), "a later timer fired first"
            assert self.horizon.covers(timers[way]), "a timer fired before requests were read"
            assert all(each.expires <= self.moment for each in signals), "beat a signal"
            own_time = timers[way]
            if any(each.name in self.waits() and each.sent > own_time for each in self.held):
                self.notes.append("a signal lost to a timer that fell due while it was busy")
        self._reach(own_time)
        self._may_go_on()
        if self.overdue and not self.pivoted:
            self.notes.append(f"a {way.kind} was taken after the deadline, by its own time")
        return visit

    def _may_go_on(self):
        assert not (self.cancelled or self.unwinding or self.fate), "went on after it was stopped"

    def _start(self, name, payload):
        self._may_go_on()
        visit = self._current()
        assert visit and not self._stopping, f"{name} started when nothing may"
        assert self._pivot_holds or not self.overdue, f"{name} started after the deadline"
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
        assert self._pivot_holds or not self.overdue, "a retry after the deadline"
        assert (command.name, command.participant) == (job.part.name, job.part.at)
        self._check_may_pivot(job.part)
        tries.send(command, payload, self.now)
        assert command.first_sent in tries.first_sent, "the wrong first_sent"
        assert command.step_outcome is None, "a step was told a step_outcome"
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
        if tries.gets_new_payload:
            assert payload in self._undo_payloads(job), "a compensation got the wrong payload"
            tries.payload, tries.gets_new_payload = payload, False
        undo = job.part.compensation
        assert (command.name, command.participant) == (undo.name, undo.at)
        if job.tries:
            assert command.step_key == job.tries.key, "the wrong step_key"
            assert result in (job.results or [None]), "call.result is not what the step returned"
        tries.send(command, payload, self.now)
        outcome = "succeeded" if job.succeeded else "unknown"
        assert command.step_outcome == outcome, "the wrong step_outcome"
        first = job.tries if job.tries and undo.at == job.part.at else tries
        assert command.first_sent in first.first_sent, "the wrong first_sent"
        whose = "the compensation's own" if first is tries else "the step's"
        self.notes.append(f"first_sent: {whose}")
        self.notes.append(f"step_outcome: {outcome}")
        self.notes += ["a compensation was told of its last rejection"] * (tries.last_rejected > 0)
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
        siblings = [other for other in visit.jobs if other.part is part]
        shared = [other.undo for other in siblings if other.undo]
        if shared and part.each and part.compensation.send:
            self.notes.append("the items of an each shared a compensation's send")
            return [shared[0].payload]
        options = [] if part.into else [visit.data]
        if part.into and not (job.succeeded and not job.late and not part.each):
            first_turn = next(
                other.visit
                for other in self.jobs
                if other.part.into == part.into
                and other.part.kind == "step"
                and other.part.compensation
            )
            before = first_turn.data[part.into]
            if not any(other.succeeded and not other.late for other in siblings):
                options.append(visit.data | {part.into: before})
                if before != visit.data[part.into]:
                    self.notes.append("an earlier turn's result was kept from a compensation")
        if part.into and part.each:
            known = [other.results or [other.result] for other in siblings if other.succeeded]
            if known:
                options += [visit.data | {part.into: list(each)} for each in product(*known)]
        elif part.into and job.succeeded:
            options += [visit.data | {part.into: each} for each in job.results or [job.result]]
        if part.compensation.send:
            return [part.compensation.send.of(data) for data in options]
        return [job.payload] if part.send or part.each else options

    def _may_undo(self, job):
        visit = job.visit
        if visit is not self.visit:
            self._unwind()
            assert self.path and visit is self.path[-1], "not undone last first"
            assert not job.is_behind_a_checkpoint, "undid what a checkpoint had made final"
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
            for job in self.visit.jobs:
                if job.part.interruptible and job.in_flight:
                    self._interrupt(job)

    def _interrupt(self, job):
        assert not job.part.pivot, "check let a pivot be interruptible"
        self.notes.append(f"a {'pending' if job.tries.pending else 'running'} step was interrupted")
        job.tries.fail(Answer(job.tries.latest, "doubt", reason="interrupted"), self.now)
        self._note_news(job)
        self.to_interrupt.add(job.tries.key)

    def _withdraw(self):
        """Take back the attempts of its steps that still wait in the runner."""
        for job in self.visit.jobs if self.visit else ():
            if job.tries and job.tries.unsent and job.in_flight:
                job.tries.fail(Answer(job.tries.latest, "withdrawn"), self.now)
                self.to_withdraw.add(job.tries.key)
                self.notes.append(
                    "a pivot was withdrawn" if job.part.pivot else "a step was withdrawn"
                )
                self.notes += ["doubt outlived a withdrawal"] * job.tries.doubt

    def _cancel(self):
        for job in self.visit.jobs if self.visit else ():
            if job.part.at in self.crowded and not job.was_sent:
                self.notes.append("a call was cancelled in line")
            if job.tries and job.tries.not_before > self.now:
                self.notes.append("a call was cancelled during its retry_after")
        self._withdraw()
        self._halt()
        self.cancelled = True
        if not (self.unwinding or (self._failed and not self.visit.fallback)):
            self.causes.add(None)

    def _blame(self, job, reason):
        visit = job.visit
        if self._given_up(job) or (visit.way.pivot and visit.in_doubt):
            return
        self._withdraw()
        if visit.route(reason) or not self.pivoted:
            self._halt()
            visit.failure = job.part.name, reason
            self.causes = {visit.failure}
            self._reach(self.moment)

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
            if part.at in self.crowded:
                continue
            unfinished = [job for job in visit.jobs if job.part is part and not job.succeeded]
            started = sum(job.started for job in unfinished)
            assert started >= min(part.limit, len(unfinished)), "a call was held back"
            for job in unfinished:
                if job.tries and not job.tries.open:
                    assert not job.tries.is_overdue(self.now), "a retry never came"


def _is_being_undone(job):
    return job.undo and job.undo.open and not job.undo.succeeded and not job.undo.floor
