"""What the barrier remembers of a step, and what that means for each call. It does no I/O."""

from typing import Any, Literal

import attrs

from sagafsm import codec
from sagafsm.errors import Rejected, SagaError
from sagafsm.messages import PENDING, Call, Outcome, Pending

State = Literal["new", "working", "done", "pending", "rejected", "undone"]
"""`new` and `working` are never committed, unless the work commits by itself."""

UndoneStep = Literal["blocked", "pending", "unknown"]
"""What became of a step whose compensation did not find it done.

`blocked`: it never ran, and never will. `pending`: it was pending, and may still succeed.
`unknown`: it may have run, because its row may have been pruned.
"""

_BY_HAND = "Undo by hand whatever stands, then resolve the compensation with --succeeded."
REJECTIONS = {
    "already_compensated": None,
    "already_rejected": "This attempt, or a later one, was rejected before. Retry the saga.",
    "step_unknown": (
        "The step went to another participant, and may not have happened. Find out, then resolve "
        "the step: --succeeded runs this compensation, and --no-effect skips it."
    ),
    "step_not_recorded": (
        "The step succeeded, but the barrier has no record of that: its row was pruned, or it "
        f"did not go through this barrier. {_BY_HAND}"
    ),
    "step_was_blocked": (
        "The barrier never ran the step and has blocked it, yet it succeeded in some other way. "
        f"{_BY_HAND}"
    ),
    "step_succeeded_late": (
        f"The step was undone while it was pending, and has succeeded after all. {_BY_HAND}"
    ),
    "maybe_pruned": (
        "The barrier has no row for this call, and has pruned rows as recent as it, so it cannot "
        "tell what was done. Look in the participant's own tables. If the step had no effect, "
        f"resolve the step with --no-effect. Otherwise: {_BY_HAND}"
    ),
}
"""The reasons for which the barrier itself rejects a call, each with its details."""
_REASON_IF_THE_STEP_SUCCEEDED = {
    "blocked": "step_was_blocked",
    "pending": "step_succeeded_late",
    "unknown": "step_not_recorded",
}


def rejection(reason: str, *, final: bool = False) -> Rejected:
    """One of the barrier's own `REJECTIONS`."""
    return Rejected(reason, REJECTIONS[reason], final=final)


def undoes(call: Call) -> bool:
    """Whether the call compensates a step that came to this participant.

    A standalone compensation has no step here, so it has a row of its own, as a step does.
    """
    return call.is_compensation and not call.standalone


def key_of(call: Call) -> str:
    """The key of the call's row."""
    return call.step_key if undoes(call) else call.key


@attrs.frozen(kw_only=True)
class Row:
    """The row of one step, which its compensation shares."""

    state: State
    attempt: int = 0
    """The attempt that last ran the work, or 0 if that was an undo which was rejected."""
    rejected_undo_attempt: int = 0
    """The attempt of the compensation that was rejected, if that was the last to run, or 0."""
    result: str | None = None
    """In the state `done`, what the work returned, as JSON."""
    rejection: str | None = None
    """In the state `rejected`, the arguments of the `Rejected` that the work raised, as JSON."""
    undone_step: UndoneStep | None = None
    """In the state `undone`, what became of the step. None means that it was done."""
    undo_is_pending: bool = False
    """In the state `undone`, whether the compensation's work returned `PENDING`."""
    reference: str | None = None
    """What the work that is pending, the step's or its compensation's, gave to `Pending.on`."""
    is_dated: bool = False
    """Whether it was stored by a call that had `first_sent`. Pruning needs to know that."""

    def needs_work(self, call: Call) -> bool:
        """Whether this call must run the work."""
        if self.state == "working":
            raise SagaError(
                f"The work for saga '{call.saga_id}' committed by itself, so the barrier cannot "
                "tell what was done and will not repeat it. Leave the commit to the barrier."
            )
        if self._objection(call):
            return False
        if undoes(call):
            if self.undo_is_pending:
                return self.rejected_undo_attempt > 0 or self._was_rejected_since(call)
            return self.state in ("done", "pending")
        if self.state == "pending":
            return self._was_rejected_since(call)
        # Only a later attempt, such as an operator's retry, runs rejected work again.
        return self.state == "new" or (self.state == "rejected" and call.attempt > self.attempt)

    def _was_rejected_since(self, call: Call) -> bool:
        """Whether the work that returned PENDING has been answered with a rejection since."""
        return 0 < self.attempt <= call.last_rejected < call.attempt

    def _objection(self, call: Call) -> str | None:
        """The reason, if any, to neither run a compensation nor call it needless."""
        if not undoes(call):
            is_guess = call.step_outcome == "unknown" and self.state in ("new", "rejected")
            return "step_unknown" if call.is_compensation and is_guess else None
        if call.step_outcome == "succeeded" and self.undone_step:
            return _REASON_IF_THE_STEP_SUCCEEDED[self.undone_step]
        if self.undone_step == "unknown":
            return "maybe_pruned"
        # The saga may have heard the rejection, and an operator may have acted on it. A call that
        # does not say its step's outcome may not number its attempts either.
        if call.step_outcome and call.attempt <= self.rejected_undo_attempt:
            return "already_rejected"
        return None

    def without_work(self, call: Call, *, maybe_pruned: bool) -> "Row":
        """The row after a call that ran nothing. An undo with nothing to undo blocks its step."""
        if not undoes(call) or self.state not in ("new", "rejected"):
            return self
        is_sure = not maybe_pruned and call.step_outcome != "succeeded"
        step: UndoneStep = "blocked" if is_sure else "unknown"
        return Row(state="undone", attempt=call.attempt, undone_step=step)

    def after_work(self, call: Call, value: object) -> "Row":
        """The row once the work has returned `value`, or raised it as a rejection."""
        if undoes(call):
            return self._after_undo(call, value)
        if isinstance(value, Rejected):
            outcome = Outcome.rejection(value)
            arguments = codec.encode([outcome.reason, outcome.details])
            return Row(state="rejected", attempt=call.attempt, rejection=arguments)
        if isinstance(value, Pending):
            return Row(state="pending", attempt=call.attempt, reference=value.reference)
        return Row(state="done", attempt=call.attempt, result=codec.encode(value))

    def _after_undo(self, call: Call, value: object) -> "Row":
        if isinstance(value, Rejected):
            return attrs.evolve(self, attempt=0, rejected_undo_attempt=call.attempt)
        was_pending = self.state == "pending" or self.undone_step == "pending"
        may_succeed_later = was_pending and call.step_outcome != "succeeded"
        return Row(
            state="undone",
            attempt=call.attempt,
            undone_step="pending" if may_succeed_later else None,
            undo_is_pending=isinstance(value, Pending),
            reference=value.reference if isinstance(value, Pending) else None,
        )

    def answer(self, call: Call) -> Any:
        """The result or rejection for a call that ran nothing.

        A rejection is marked final if the row proves that no attempt so far has had an effect.
        """
        if reason := self._objection(call):
            return rejection(reason)
        if undoes(call):
            return self._pending() if self.undo_is_pending else None
        if self.state == "undone":
            return rejection("already_compensated", final=self.undone_step == "blocked")
        if self.state == "pending":
            return self._pending()
        if self.state == "rejected":
            return Rejected(*codec.decode(self.rejection or "null"), final=True)
        return codec.decode(self.result or "null")

    def _pending(self) -> Pending:
        return PENDING if self.reference is None else Pending.on(self.reference)
