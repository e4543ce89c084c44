"""The guarantees, as a judge that watches an instance from outside. It imports no sagafsm code.

It is told what reaches an instance (answers, signals, cancels, operators) and what the instance
does (commands, children, moves, its status), and asserts that each deed was allowed. Where the
guarantees leave a choice, it accepts either.
"""

from tests.generated import LONGEST_PAUSE, TIMEOUT
from tests.model_records import Held, Visit
from tests.model_rules import Rules

ENDED = ("completed", "compensated", "abandoned")
ROUNDING = 1e-3


class Life(Rules):
    """One instance."""

    # What reaches the instance.

    def advance(self, now):
        self.now = now
        if self.overdue and not (self._pivot_holds or self.fate or self.unwinding):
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
        elif kind == "doubt" and uncertain and not (tries.open and attempt == tries.latest):
            if not job.may_have_happened:  # A second delivery of an attempt that had said no.
                tries.doubt, job.late = True, self._given_up(job) and job.visit.settled
                self.late_pivot |= job.late and job.part.pivot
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
        helped = set(self.troubles()) - {"child abandoned"} if self.status == "stuck" else set()
        unmet = {"function raised", "result does not fit"}  # It may not have got to these yet.
        assert helped if accepted else helped <= unmet, "wrong answer to a retry"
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
        if fate != "abandoned":
            owed = [job for job in self.jobs if job.tries and job.visit.closed and job.owes_undo]
            assert not owed, "ended while a late success was still being undone"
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
        for job in self.jobs:
            undo = job.undo
            if undo and not (undo.open or undo.spent or undo.succeeded or job.part.each):
                assert now <= undo.since + 2 * LONGEST_PAUSE, "a compensation was held back"
        if self.status == "stuck":
            return
        if self.visit and not self._stopping:
            self._check_busy(self.visit)
        for job in self.jobs:
            assert not (job.child and job.child.status == "stuck"), "a stuck child does not show"
        if not (self.fate or self.unwinding or self.cancelled or self._stopping):
            assert self._pivot_holds or not self.overdue, "the deadline passed unnoticed"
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

    def waits(self):
        """The signals that it rests for."""
        if self.status != "running" or self.fate or self._choice():
            return []
        return [way.name for way in self._exits() if way.kind == "wait"]
