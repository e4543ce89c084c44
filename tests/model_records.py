"""What the model remembers: attempts, calls, visits and signals."""

import attrs

from tests.generated import Way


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
    child: object = None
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
            if part.into and passes(part, self.data):
                data[part.into] = results if part.each else results[0]
        return data


@attrs.frozen
class Held:
    """A signal. `visit` is the length of the path when it came."""

    name: str
    payload: object
    expires: float
    visit: int


def passes(way, data):
    return way.when is None or way.when.of(data)
