"""What the barrier remembers of a step, and what that means for each call. It does no I/O.

A participant of release 0.1.0 may share the table, and takes a state that it does not know for a
success. So the states are those that it knows, and finer points are kept where it does not look.
"""

from typing import Any

import attrs

from sagafsm import codec
from sagafsm.errors import Rejected, SagaError
from sagafsm.messages import PENDING, Call, Outcome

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
_IF_THE_STEP_SUCCEEDED = {
    "blocked": "step_was_blocked",
    "pending": "step_succeeded_late",
    "unknown": "step_not_recorded",
}


def rejection(reason: str, *, final: bool = False) -> Rejected:
    return Rejected(reason, REJECTIONS[reason], final=final)


def undoes(call: Call) -> bool:
    """A standalone compensation has no step here, so it has a row of its own, as a step does."""
    return call.is_compensation and not call.standalone


def key_of(call: Call) -> str:
    return call.step_key if undoes(call) else call.key


@attrs.frozen
class Row:
    """The row of one step, which its compensation shares."""

    state: str
    """new, done, pending, rejected or undone. `working` lasts only until the commit."""
    reply: str | None
    """JSON: the result if it is done, the rejection if rejected, and the `notes` if undone."""
    attempt: int
    """The attempt that last ran the work. It is -n once attempt n of the undo was rejected."""

    @property
    def notes(self) -> dict[str, str]:
        """How it came to be undone. With no notes, a step that was done was undone.

        `step` is `blocked` (it never ran), `pending` (it was, when the undo ran) or `unknown` (its
        row may have been pruned). `undo` is `pending` if that is what the work returned.
        """
        notes = codec.decode(self.reply or "null") if self.state == "undone" else None
        return notes or {}

    def needs_work(self, call: Call) -> bool:
        if self.state == "working":
            raise SagaError(
                f"The work for saga '{call.saga_id}' committed by itself, so the barrier cannot "
                "tell what was done and will not repeat it. Leave the commit to the barrier."
            )
        if self._objection(call):
            return False
        if undoes(call):
            if self.notes.get("undo") == "pending":
                return self.attempt < 0 or self._was_refused(call)
            return self.state in ("done", "pending")
        if self.state == "pending":
            return self._was_refused(call)
        # Only a later attempt, such as an operator's retry, asks a refused question afresh.
        return self.state == "new" or (self.state == "rejected" and call.attempt > self.attempt)

    def _was_refused(self, call: Call) -> bool:
        """Whether the work that returned PENDING has been answered with a rejection since."""
        return 0 < self.attempt <= call.last_rejected < call.attempt

    def _objection(self, call: Call) -> str | None:
        """The reason, if any, to neither run a compensation nor call it needless."""
        if not undoes(call):
            is_guess = call.step_outcome == "unknown" and self.state in ("new", "rejected")
            return "step_unknown" if call.is_compensation and is_guess else None
        step = self.notes.get("step")
        if call.step_outcome == "succeeded" and step:
            return _IF_THE_STEP_SUCCEEDED[step]
        if step == "unknown":
            return "maybe_pruned"
        # The saga may have heard the rejection, and an operator may have acted on it. A call that
        # does not say its step's outcome may not number its attempts either.
        if call.step_outcome and call.attempt <= -self.attempt:
            return "already_rejected"
        return None

    def without_work(self, call: Call, *, maybe_pruned: bool) -> "Row":
        """The row after a call that ran nothing. An undo with nothing to undo blocks its step."""
        if not undoes(call) or self.state not in ("new", "rejected"):
            return self
        is_sure = not maybe_pruned and call.step_outcome != "succeeded"
        return _undone(call, step="blocked" if is_sure else "unknown")

    def after_work(self, call: Call, value: object) -> "Row":
        """The row once the work has returned `value`, or raised it as a rejection."""
        if undoes(call):
            if isinstance(value, Rejected):
                return attrs.evolve(self, attempt=-call.attempt)
            may_succeed_later = call.step_outcome != "succeeded" and (
                self.state == "pending" or self.notes.get("step") == "pending"
            )
            return _undone(
                call,
                step="pending" if may_succeed_later else None,
                undo="pending" if value is PENDING else None,
            )
        if isinstance(value, Rejected):
            outcome = Outcome.rejection(value)
            return Row("rejected", codec.encode([outcome.reason, outcome.details]), call.attempt)
        if value is PENDING:
            return Row("pending", None, call.attempt)
        return Row("done", codec.encode(value), call.attempt)

    def answer(self, call: Call) -> Any:
        """The result or rejection for a call that ran nothing.

        A rejection is marked final if the row proves that no attempt so far has had an effect.
        """
        if reason := self._objection(call):
            return rejection(reason)
        if undoes(call):
            return PENDING if self.notes.get("undo") == "pending" else None
        if self.state == "undone":
            return rejection("already_compensated", final=self.notes.get("step") == "blocked")
        if self.state == "pending":
            return PENDING
        reply = codec.decode(self.reply or "null")
        return Rejected(*reply, final=True) if self.state == "rejected" else reply


def _undone(call: Call, **notes: str | None) -> Row:
    kept = {name: note for name, note in notes.items() if note}
    return Row("undone", codec.encode(kept) if kept else None, call.attempt)
