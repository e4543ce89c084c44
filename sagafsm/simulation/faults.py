"""Everything that can go wrong with an attempt, under the names that users give it."""

import attrs

from sagafsm.messages import TIMED_OUT, Outcome

REJECTED = Outcome("rejected", reason="rejected")
ERRORED = Outcome("doubt", reason="error")


@attrs.frozen(eq=False)
class Fault:
    """One way for an attempt to go wrong."""

    name: str
    words: str
    """What becomes of the attempt, as the end of a sentence that begins with the step's name."""
    runs_handler: bool = False
    """The handler runs when the attempt is sent, so the attempt has its effect."""
    outcome: Outcome | None = None
    """What the runner takes for the outcome, in place of the handler's own."""
    begins_outage: bool = False
    """Every later attempt of the call fails too, without reaching the handler."""
    is_delivered_later: bool = False
    """The network keeps a copy of the attempt, and gives that to the handler later."""

    @property
    def is_silent(self) -> bool:
        """Whether no reply comes, so that the runner waits until the attempt times out."""
        return self.outcome is TIMED_OUT


REJECT = Fault("reject", "is rejected", outcome=REJECTED)
REJECT_AFTER_EFFECT = Fault(
    "reject_after_effect",
    "has its effect, and is rejected all the same",
    runs_handler=True,
    outcome=REJECTED,
)
UNAVAILABLE = Fault(
    "unavailable", "is unavailable", outcome=Outcome("unavailable", reason="unavailable")
)
ERROR = Fault("error", "fails with an error before its effect", outcome=ERRORED)
TIMEOUT = Fault("timeout", "times out", outcome=TIMED_OUT)
LOST = Fault("lost", "has its effect, and the reply is lost", runs_handler=True, outcome=TIMED_OUT)
OUTAGE = Fault(
    "outage", "fails on every attempt, without its effect", outcome=TIMED_OUT, begins_outage=True
)
OUTAGE_AFTER_EFFECT = Fault(
    "outage_after_effect",
    "has its effect, and no reply comes on any attempt",
    runs_handler=True,
    outcome=TIMED_OUT,
    begins_outage=True,
)
DUPLICATE = Fault("duplicate", "is delivered twice", runs_handler=True)
LATE_DUPLICATE = Fault(
    "late_duplicate",
    "is delivered again after everything else, or after its compensation",
    runs_handler=True,
    is_delivered_later=True,
)
LATE = Fault(
    "late",
    "is held up until it has been given up and compensated, and then runs",
    outcome=TIMED_OUT,
    begins_outage=True,
    is_delivered_later=True,
)
LATE_LOST = attrs.evolve(
    LATE,
    name="late_lost",
    words="is held up until it has been given up and compensated; its reply is then lost",
)
OVERTAKEN = Fault(
    "overtaken", "is still running when it is interrupted, and its compensation comes first"
)
"""It needs no fault beyond the one that interrupts the step, so it is not among `EXPLORED`."""
CRASH = Fault(
    "crash", "has its effect, and the runner crashes before it hears of that", runs_handler=True
)
CANCEL = Fault("cancel", "the saga is cancelled")
"""It strikes the instance and not an attempt, so its words are a sentence of their own."""


def _by_name(*faults: Fault) -> dict[str, Fault]:
    return {fault.name: fault for fault in faults}


DRAWN = _by_name(REJECT, UNAVAILABLE, ERROR, TIMEOUT)
"""The faults that a diagram can show. No handler runs in a diagram."""

SIMULATED = DRAWN | _by_name(LOST)
"""The faults that a test can name in `simulate`."""

EXPLORED = _by_name(
    REJECT,
    REJECT_AFTER_EFFECT,
    ERROR,
    LOST,
    OUTAGE,
    OUTAGE_AFTER_EFFECT,
    DUPLICATE,
    LATE_DUPLICATE,
    LATE,
    LATE_LOST,
    CRASH,
    CANCEL,
)
"""The faults that `explore` tries, in the order that it tries them."""
