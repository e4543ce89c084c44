"""What the model remembers: attempts, calls, visits and signals."""

import attrs

from tests.model.generated import LONGEST_PAUSE, Way


@attrs.frozen
class Answer:
    """How an attempt ended. With no `attempt` it is a `reply`, which speaks for the whole call."""

    attempt: int | None
    kind: str
    result: object = None
    reason: str | None = None
    uncertain: bool = False
    final: bool = False
    not_before: float = 0.0
    """The participant has asked for no further attempt until then."""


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
    not_before: float = 0.0
    doubt: bool = False
    failure: str | None = None
    spent: bool = False
    """It has failed for good."""
    successes: set = attrs.Factory(set)
    floor: int = 0
    """Attempts up to this one may have run before their step landed, so they prove nothing."""
    unsent: bool = False
    """The latest attempt still waits in the runner."""
    first_sent: list = attrs.Factory(list)
    """When attempt 1 was issued. It is issued again if a shutdown withdrew it."""
    harmless_through: int = 0
    """A final rejection has promised that no attempt up to this one has an effect."""
    gets_new_payload: bool = False
    """An operator has given the step's result, so its compensation's payload is made again."""
    last_rejected: int = 0
    rejections: set = attrs.Factory(set)
    """Also those that came too late to count, which the saga may or may not remember."""

    @property
    def succeeded(self):
        return any(attempt > self.floor for attempt in self.successes)

    def send(self, command, payload, now):
        assert payload == self.payload, "the payload changed between attempts"
        assert command.attempt == self.latest + 1, "attempts are not numbered in order"
        assert not self.succeeded, "sent again after it succeeded"
        assert not self.open or self.latest <= self.floor, "sent again while in flight"
        assert not self.spent, "sent again after it failed for good"
        assert now >= self.not_before, "sent again before its retry_after"
        newer = {attempt for attempt in self.rejections if attempt > self.last_rejected}
        assert command.last_rejected in {self.last_rejected, *newer}, "the wrong last_rejected"
        self.first_sent += [now] * (command.attempt == 1)
        self.latest, self.used, self.since = command.attempt, self.used + 1, now
        self.open, self.pending = True, False

    def is_settled_by(self, answer):
        """Whether this is a final rejection that speaks for every attempt that was sent."""
        is_retried = self.last_rejected == self.latest and not self.spent
        return answer.final and (answer.attempt or 1) == self.latest and not is_retried

    def is_last_word(self, answer):
        """Whether this still counts once the call is out of attempts: a first "no" by `reply`."""
        is_rejection = answer.kind == "rejected" and self.last_rejected < self.latest
        return self.is_settled_by(answer) or (answer.attempt is None and is_rejection)

    def fail(self, answer, now):
        kind, attempt = answer.kind, answer.attempt
        counts = attempt is None or (attempt == self.latest and self.open)
        if self.succeeded or not (self.is_last_word(answer) or (counts and not self.spent)):
            return
        if self.latest <= self.floor:
            return
        if kind == "pending":
            self.pending = True
            return
        self.open, self.since = False, now
        self.doubt |= answer.uncertain or kind in ("doubt", "shutdown")
        if self.is_settled_by(answer):
            self.doubt, self.harmless_through = False, self.latest
        if kind == "rejected":
            self.last_rejected = self.latest
        if kind in ("shutdown", "withdrawn"):
            self.used -= 1
            self.latest -= kind == "withdrawn"
        else:
            self.failure = answer.reason
            self.spent = kind == "rejected" or self.used >= self.allowed
            self.not_before = 0.0 if self.spent else answer.not_before

    def is_overdue(self, now):
        """Whether its next attempt should have been sent by now."""
        return now > max(self.since + 2 * LONGEST_PAUSE, self.not_before + LONGEST_PAUSE)

    def refresh(self):
        self.used, self.spent = 0, False

    def start_over(self):
        """Its step may have landed since, so none of this compensation's attempts counts."""
        self.floor = self.latest
        self.refresh()


@attrs.define(eq=False)
class Job:
    """One call or child of a visit, or the passing of a move or wait."""

    visit: "Visit"
    part: Way
    payload: object
    tries: Tries | None = None
    undo: Tries | None = None
    result: object = None
    child: object = None
    report: str | None = None
    """How the child ended, as far as its parent has heard."""
    child_stuck: bool = False
    recalled: bool = False
    """The child had completed, and has been told to undo."""
    asks: bool = False
    """As far as its parent has heard, the child has come to its own pivot."""
    allowed: bool = False
    """Its parent has let it go on from there."""
    by_hand: bool = False
    """An operator has answered for the child."""
    results: list = attrs.Factory(list)
    late: bool = False
    """It succeeded after it was given up, or after its compensation went out."""
    is_behind_a_checkpoint: bool = False
    excused: bool = False
    """A final rejection came after it was given up, so its compensation may be left out."""

    @property
    def started(self):
        return bool(self.tries or self.child)

    @property
    def was_sent(self):
        return bool(self.child or (self.tries and self.tries.latest > self.tries.unsent))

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
        undone = self.undo.succeeded if self.undo else self.excused and not self.succeeded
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
    has_asked: bool = False
    """It is a child's pivot, and has begun with a request to the parent."""
    last_news: float = 0.0
    """The latest own time of an outcome of its calls. The next state is entered no earlier."""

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
        data = self.data | (self.way.update.of(self.data) if self.way.update else {})
        for part in self.way.parts:
            results = [job.result for job in self.jobs if job.part is part]
            if part.into and passes(part, self.data):
                data[part.into] = results if part.each else results[0]
        return data


@attrs.frozen
class Held:
    """A signal. `visit` is the length of the path when it came."""

    name: str
    payload: object
    sent: float
    expires: float
    visit: int


@attrs.frozen
class Horizon:
    """The time up to which the runner knows of every request."""

    time: float
    is_request: bool = False
    """A request was stored at that very time, and it wins a tie with a timer."""

    def covers(self, due):
        return due < self.time if self.is_request else due <= self.time


BLIND = Horizon(float("-inf"))
"""The runner has not looked for requests, so any may be waiting."""


def passes(way, data):
    return way.when is None or way.when.of(data)
