"""The guarantees, as a judge that watches an instance from outside. It imports no sagafsm code.

It is told what reaches an instance (answers, signals, cancels, operators) and what the instance
does (commands, children, moves, its status), and asserts that each deed was allowed. Where the
guarantees leave a choice, it accepts either.
"""

from tests.model.records import Answer, Held, Horizon, Visit
from tests.model.rules import ROUNDING, Rules, is_on_a_cycle

ENDED = ("completed", "compensated", "abandoned")


class Life(Rules):
    """One instance."""

    # What reaches the instance.

    def looks(self, now, horizon):
        """A runner is about to decide something."""
        self.now, self.horizon = now, horizon

    def takes_request(self, sent, *, is_report):
        """Whatever fell due before this request must have been judged by now."""
        self._check_caught_up()
        self._reach(sent, is_report=is_report)

    def answered_directly(self, key, answer):
        """An answer comes from a transport, while earlier requests may wait in the store."""
        job, tries = self.keys[key]
        is_awaited = tries.open and not tries.succeeded and answer.attempt in (None, tries.latest)
        self._set_moment(self.now)
        is_news = is_awaited and answer.kind != "pending" and job.visit is self.visit
        if is_news:
            self._reach(self.now)
        self.answered(key, answer)
        if is_news and (job.failed or self._given_up(job)):  # An attempt that is retried is none.
            self._note_news(job)

    def interrupted(self, key, answer):
        """A shutdown leads to no step, so the deadline can wait for the next runner."""
        self._set_moment(self.now)
        self.answered(key, answer)

    def answered(self, key, answer):
        job, tries = self.keys[key]
        attempt, kind = answer.attempt, answer.kind
        if self.fate == "abandoned":
            return
        if kind == "rejected":
            tries.rejections.add(attempt or tries.latest)
        if kind == "succeeded":
            # A `reply` may be the answer to an attempt from before the step landed.
            if attempt or not tries.floor or (tries.open and tries.pending):
                self._succeeded(job, tries, attempt or tries.latest, answer.result)
        elif tries is job.undo:
            tries.fail(answer, self.now)
        elif kind == "doubt" and answer.uncertain and not (tries.open and attempt == tries.latest):
            # A second delivery of an attempt that had said no.
            if not job.may_have_happened and (
                attempt > tries.harmless_through or not job.part.atomic
            ):
                tries.doubt, job.late = True, self._given_up(job) and job.visit.settled
                self.late_pivot |= job.late and job.part.pivot
                if job.undo:  # An operator had it skipped, on what was known then.
                    job.undo.start_over()
        elif not tries.open and self._given_up(job):
            job.excused |= tries.is_settled_by(answer) and job.part.atomic
        elif not job.failed or tries.is_last_word(answer):
            self._step_failed(job, answer)

    def _step_failed(self, job, answer):
        tries = job.tries
        if answer.final and not tries.succeeded and (tries.doubt or answer.uncertain):
            self.notes.append(f"final rejection: {_kind_of_final(job, answer)}")
        tries.fail(answer, self.now)
        tries.doubt |= job.failed and answer.kind == "rejected" and not job.part.atomic
        if job.failed:
            self._blame(job, tries.failure)

    def timed_out(self, key):
        timeouts = self._timeouts()
        assert key in timeouts and self.now > timeouts[key] - ROUNDING, "timed out early"
        assert self.horizon.covers(timeouts[key] - ROUNDING), "timed out before replies were read"
        assert timeouts[key] < min(timeouts.values()) + ROUNDING, "timed out in the wrong order"
        self._reach(timeouts[key])
        self.answered(key, Answer(self.keys[key][1].latest, "doubt", reason="timeout"))

    def deadline_passed(self, unread):
        """`unread` has the time of each request in the store, and the job that it answers."""
        assert self.overdue, "the deadline passed early"
        if not self._heeds_deadline:
            self.deadline_was_held = bool(self.visit and any(job.child for job in self.visit.jobs))
            return
        assert not self._leaves_deadline_to_children, "it did not wait for its children's reports"
        earlier = [job for sent, job in unread if sent < self.deadline]
        # A runner that is just on time need not wait for a child that is late with its report.
        if earlier and not self.deadline == self.now == self.horizon.time:
            jobs = self.visit.jobs if self.visit else []
            is_beyond_help = any(not job.succeeded and job not in earlier for job in jobs)
            assert is_beyond_help, "the deadline beat a request that was sent before it"
        self._check_nothing_is_due(Horizon(self.deadline, is_request=True))
        self._reach(self.deadline)

    def heard(self, child, status, data, reason, asks):
        job = child.owner
        if job.child is not child:
            return
        if job.is_behind_a_checkpoint:
            self.notes.append("a child reported from behind a checkpoint")
            return
        job.asks, job.allowed = asks, job.allowed and asks
        if self.fate == "abandoned":
            return
        job.child_stuck = status == "stuck"
        if job.report is None and status in ENDED:
            job.report, job.result = status, data
            self._note_news(job)
            if status == "compensated":
                self._blame(job, reason)
        elif job.report == "completed" and job.recalled and status in ("compensated", "abandoned"):
            job.report = status

    def signalled(self, name, payload, sent, ttl):
        self.held.append(Held(name, payload, sent, sent + ttl, len(self.path)))

    def asked_to_cancel(self, accepted):
        if self.parent or self._is_past_cancelling or self.fate:
            assert not accepted, "a cancel was accepted that must be refused"
        else:
            assert accepted, "a cancel was refused that must be accepted"
            self.notes += ["a cancel reached a child that is the pivot"] * self._pivot_holds
            if (job := self._reachable_child) and job.child.asks:
                self.notes.append("a cancel beat a child that had come to its pivot")
            self._cancel()

    def was_allowed(self, is_the_latest_request):
        self.may_pivot |= self.asks and is_the_latest_request
        self.was_ever_allowed = True

    def recalled(self):
        """The parent's word to stop, or to undo, has arrived."""
        holds = self._pivot_holds and (self.may_pivot or not self.must_ask)
        assert not holds, "a child was recalled over its pivot"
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
        elif job.undo and not undoing:
            self._resolved_behind_its_undo(job, succeeded, result)
        elif succeeded:
            tries = job.undo if undoing else job.tries
            tries.successes.add(tries.latest - 0.5)  # An operator's word is no attempt's.
            if not undoing:
                job.result = result
                job.results.append(result)
        elif not undoing:
            job.tries.doubt = False
            self._blame(job, job.tries.failure)

    def _resolved_behind_its_undo(self, job, succeeded, result):
        """The step's compensation is blocked: it runs again, or is not needed."""
        self.notes.append(f"a blocked compensation was {'sent again' if succeeded else 'skipped'}")
        if succeeded:
            job.tries.successes.add(job.tries.latest - 0.5)
            job.result = result
            job.results.append(result)
            job.undo.start_over()
            job.undo.gets_new_payload |= result is not None
        else:
            job.tries.doubt = False
            job.undo.successes.add(job.undo.latest - 0.5)

    # What the instance does.

    def withdrew(self, keys):
        assert self.to_withdraw <= keys, "an attempt went out that had to be withdrawn"
        for key in keys:
            job, tries = self.keys[key]
            assert tries is job.tries, "a compensation was withdrawn"
            assert tries.unsent, "withdrew an attempt that had gone out"
            is_needless = not job.in_flight or self.fate == "abandoned"
            if not is_needless:  # It is held back, and may go out later.
                assert self.troubles() or self.overdue, "withdrew an attempt for no reason"
                tries.fail(Answer(tries.latest, "withdrawn"), self.now)
            tries.unsent = False
        self.to_withdraw.clear()

    def stopped_waiting_for(self, keys):
        assert self.to_interrupt <= keys, "it waits for a step that is interruptible"
        assert keys <= self.to_interrupt, "it interrupted a step that it had to wait for"
        self.to_interrupt.clear()

    def discarded(self, name, payload):
        signal = next(each for each in self.held if (each.name, each.payload) == (name, payload))
        self.held.remove(signal)
        wait = next(way for way in self.plan.ways if way.name == name)
        missed = not wait.early and (
            not self._came_in_this_visit(signal) or self.state not in wait.edges or self._is_leaving
        )
        unfit = wait.into and not isinstance(payload, int)
        over = self.fate or self.unwinding or self.cancelled or self.aborted or self._failed
        expired = signal.expires <= max(self.horizon.time, self.moment)
        assert missed or unfit or over or expired, "threw a good signal away"

    def sent(self, command, payload, result):
        assert self.fate != "abandoned", "an abandoned instance sent a command"
        if command.key == command.step_key:
            self._sent_step(command, payload)
        else:
            self._sent_undo(command, payload, result)

    def spawned(self, name, data):
        job = self._start(name, data)
        job.child = Life(job.part.child, data, self.now, job, self)
        job.asks = job.allowed = False
        if not job.child.must_ask:
            self._check_may_pivot(job.part)
        self._check_limit(job, lambda other: other.in_flight)
        return job.child

    def came_to_its_pivot(self, name):
        self._may_go_on()
        way = next(way for way in self.plan.ways if way.name == name)
        self.visit = self._current() or self._woken(way)
        assert self.visit.way is way and way.pivot and self.must_ask, "asked for no reason"
        self.visit.has_asked = True
        self.notes += ["a child had to ask again"] * self.was_ever_allowed
        self.notes.append(f"a child asked before a {way.kind}")

    def reports(self, asks):
        """Each report says whether it asks to pivot."""
        self.notes += ["a child took its request back"] * (self.asks and not asks)
        self.asks, self.may_pivot = asks, self.may_pivot and asks

    def allows(self, child):
        job = child.owner
        assert job is self._reachable_child and job.asks, "allowed a child that did not ask"
        assert not self.cancelled, "allowed a child's pivot after a cancel"
        assert self.may_pivot or not self.must_ask, "allowed what its own parent has not"
        self.notes += ["a child passed a permission down"] * self.must_ask
        job.allowed = True

    def recalls(self, child):
        """It tells a child to stop, or to undo."""
        job = child.owner
        if job in self.to_recall:
            self.to_recall.remove(job)
            return
        if self.fate == "abandoned":
            assert job.asks and self.must_ask and not self.may_pivot, "it could have allowed this"
            self.cancelled = True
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
        self._check_may_pivot(way)
        is_in_time = max(self.moment, visit.last_news) < self.deadline
        assert is_in_time or self._pivot_holds, "moved on after the deadline"
        self.data = visit.joined()
        self.path.append(visit)
        self.pivoted |= way.pivot
        (self._pass_checkpoint if way.checkpoint else self._enter)(state)
        if self._heeds_deadline and any(
            each.sent >= self.deadline and each.name in self.waits() for each in self.held
        ):
            self.notes.append("a child was in time, and its parent's signal was not")

    def fell_back(self, name, state):
        visit = self.visit
        assert visit and visit.way.name == name and visit.fallback == state, "wrong otherwise"
        self._close(visit)
        self._may_go_on()
        self.path.append(Visit(visit.way, self.state, self.data))
        self._enter(state)

    def moved_back(self, name, state):
        self._unwind()
        assert len(self.path) > self.final, "unwound past a checkpoint"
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
            assert len(self.path) == self.final, "compensated with a path left"
            self.state = "aborted" if self.aborted else self.final_state
            self.notes += ["unwinding stopped at a checkpoint"] * (self.final > 0)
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
        if self.visit and (status == "stuck" or (self.overdue and not self._pivot_holds)):
            waiting = [job for job in self.visit.jobs if job.tries and job.tries.unsent]
            assert not any(job.in_flight for job in waiting), "a step is still let go out"
        assert not self.to_recall, "a running child was not cancelled"
        if self.must_ask and self.fate != "abandoned":
            assert self.asks == self._is_at_its_pivot, "its parent is misled about its pivot"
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
        self.looks(now, Horizon(now))
        if self.fate == "abandoned":
            job = self._reachable_child
            assert not (job and job.asks) or job.allowed or self.cancelled, "a child waits for ever"
            return
        self._check_caught_up()
        for job in self.jobs:
            undo = job.undo
            if undo and not (undo.open or undo.spent or undo.succeeded or job.part.each):
                has_room = job.part.compensation.at not in self.crowded
                assert not (has_room and undo.is_overdue(now)), "a compensation was held back"
        if self.status == "stuck":
            return
        if self.visit and not self._stopping:
            self._check_busy(self.visit)
        for job in self.jobs:
            is_stuck = job.child and job.child.status == "stuck"
            assert job.is_behind_a_checkpoint or not is_stuck, "a stuck child does not show"

    def _check_caught_up(self):
        self._check_nothing_is_due(self.horizon)
        is_past = self.deadline <= self.horizon.time and self.status != "stuck"
        is_past = is_past and not self._leaves_deadline_to_children
        assert not (is_past and self._heeds_deadline and not (self._stopping or self.aborted)), (
            "missed the deadline"
        )

    def _check_nothing_is_due(self, horizon):
        if self.fate == "abandoned":
            return
        for due in self._timeouts().values():
            assert not horizon.covers(due + ROUNDING), "PENDING outlived its timeout"
        is_going = not (self.fate or self.unwinding or self._stopping or self.status == "stuck")
        if is_going and not (self.raised or self.aborted or self._current()):
            assert all(each.expires <= self.moment for each in self._takeable()), (
                "a signal was left lying"
            )
            for due in self._timers().values():
                assert not horizon.covers(max(due, self.entered)), "a timer did not fire"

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
                if job.tries and not job.succeeded:
                    calls.append((job, False))
            elif job.unfit and (job.visit is self.visit or (job.owes_undo and not job.undo)):
                calls.append((job, False))
        return calls

    def known_steps_of_blocked_undos(self):
        blocked = [job for job, undoing in self.to_resolve() if undoing]
        return [job for job in blocked if job.tries and job.succeeded]

    def may_be_named(self, job):
        """Whether a `reply` can name this call by its step, and needs no key."""
        is_alone = sum(other.part is job.part for other in job.visit.jobs) == 1
        return is_alone and not is_on_a_cycle(self.plan, job.visit.way)

    @property
    def _is_leaving(self):
        return bool(self.visit or self._choice())

    def waits(self):
        """The signals that it rests for."""
        if self.status != "running" or self.fate or self._is_leaving:
            return []
        return [way.name for way in self._exits() if way.kind == "wait"]


def _kind_of_final(job, answer):
    if not job.tries.is_settled_by(answer):
        return "from a stale attempt" if answer.attempt else "by reply, after several attempts"
    if not job.part.atomic:
        return "with atomic=False"
    if job.part.pivot:
        return "of a pivot in doubt"
    if answer.attempt is None:
        return "by reply"
    if answer.uncertain:
        return "of a redelivered command"
    return "of the current attempt" if job.tries.open else "after its timeout"
