"""The operator in a scenario of `explore`, who does about a stuck instance what a person would."""

from sagafsm.core import actions
from sagafsm.core.events import Resolve, TryAgain
from sagafsm.core.keys import call_key
from sagafsm.core.operators import unknown_steps
from sagafsm.core.records import CallRecord
from sagafsm.messages import Outcome
from sagafsm.simulation.engine import Engine, Member
from sagafsm.testing.story import Delivery, Story

_ASKS_FOR_THE_OUTCOME = "step_unknown"
"""The reason with which a barrier rejects an undo until an operator resolves its step."""


class Operator:
    """Retries first, and resolves a step in doubt if that did not help.

    The core says which requests apply. What the handlers really did comes from the story, as a
    person would find it in the participant's own records.
    """

    def __init__(self, engine: Engine, story: Story) -> None:
        self._engine, self._story = engine, story
        self._retried_ids: set[str] = set()
        self.has_new_trouble = False
        """A fault has struck since the last retry, so another retry may end differently."""
        self.resolved: set[str] = set()
        """The names of the steps that had to be resolved."""

    def attend_to(self, member: Member) -> bool:
        """Make one request of an instance that has a blocked call. False if none would help."""
        available = actions.available(member.definition, member.machine)
        id = member.machine.id
        is_worth_a_retry = self.has_new_trouble or id not in self._retried_ids
        if is_worth_a_retry and any(action.kind == "retry" for action in available):
            self.has_new_trouble = False
            self._retried_ids.add(id)
            self._story.append("the saga is stuck, and an operator retries it")
            self._engine.apply(id, TryAgain())
            return True
        return self._resolve_pivot(member, available) or self._resolve_for_a_barrier(member)

    def finds_a_bug(self) -> bool:
        """Whether an instance is stuck for any other reason than that a handler said no."""
        for member in self._engine.members.values():
            if member.machine.head.fault:
                return True
            for call in member.machine.blocked.values():
                runs_a_child = member.definition.named[call.transition].child is not None
                if not (runs_a_child or self._was_rejected(member, call)):
                    return True
        return False

    def _resolve_pivot(self, member: Member, available: list[actions.Action]) -> bool:
        """Report that a pivot in doubt had no effect, if its handler has rejected it since."""
        call = next((each.call for each in available if each.kind == "resolve_no_effect"), None)
        if call is None or not member.definition.named[call.transition].pivot:
            return False
        return call.doubt and self._was_rejected(member, call) and self._resolve(member, call, None)

    def _resolve_for_a_barrier(self, member: Member) -> bool:
        """Report a step's outcome, if a barrier that never saw the step rejects its undo."""
        for step in unknown_steps(member.machine):
            undo = member.machine.compensation_of(step)
            if undo and undo.failure and undo.failure.reason == _ASKS_FOR_THE_OUTCOME:
                outcomes = self._outcomes(member, step)
                success = next((each for each in outcomes if each.kind == "succeeded"), None)
                return self._resolve(member, step, success)
        return False

    def _resolve(self, member: Member, step: CallRecord, success: Outcome | None) -> bool:
        effect = "its effect" if success else "no effect"
        self._story.append(f"an operator finds that {step.transition} had {effect}")
        self.resolved.add(step.transition)
        key = call_key(member.machine.uid, step.number)
        request = Resolve(key, succeeded=bool(success), result=success.result if success else None)
        return not self._engine.apply(member.machine.id, request).refusal

    def _outcomes(self, member: Member, call: CallRecord) -> list[Outcome]:
        """What the handler really did each time that it ran this call, heard or not."""
        key = call_key(member.machine.uid, call.number)
        deliveries = (each for each in self._story if isinstance(each, Delivery))
        return [each.outcome for each in deliveries if each.outcome and each.command.key == key]

    def _was_rejected(self, member: Member, call: CallRecord) -> bool:
        outcomes = self._outcomes(member, call)
        return bool(outcomes) and outcomes[-1].kind == "rejected"
