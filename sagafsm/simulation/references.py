"""Stands in for what a store does with references, and with the replies that are held for them."""

from msgspec.structs import replace

from sagafsm import codec
from sagafsm.core.decision import KeepReference, Undeliverable
from sagafsm.core.events import Answer, ReferenceTaken, Trigger
from sagafsm.errors import Rejected
from sagafsm.messages import Command, Outcome

Mail = list[tuple[str, Trigger]]
"""Events, each with the id of the instance that it is for."""


def outcome_of(result: object) -> Outcome:
    """What a test's webhook says: a rejection, or else a success with this result."""
    if isinstance(result, Rejected):
        return Outcome.rejection(result)
    return Outcome("succeeded", None if result is None else codec.encode(result, with_zones=True))


class References:
    def __init__(self) -> None:
        self._calls: dict[str, tuple[str, str]] = {}
        """By reference, the instance's id and the key of the call that has it."""
        self._held: dict[str, list[Outcome]] = {}

    def take(self, reference: str, command: Command) -> bool:
        """Give a reference to the command's call. False if another call has it."""
        call = command.saga_id, command.key
        return self._calls.setdefault(reference, call) == call

    def keep(self, id: str, effect: KeepReference) -> Mail:
        """Carry out the effect. It releases the held replies, or finds the reference taken."""
        reference, call = effect.reference, (id, effect.key)
        if self._calls.setdefault(reference, call) != call:
            return [(id, ReferenceTaken(effect.key, reference))]
        held = self._held.pop(reference, [])
        return [mail for outcome in held for mail in self.reply(reference, outcome)]

    def reply(self, reference: str, outcome: Outcome) -> Mail:
        """The reply for the call that has this reference. If none has, it is held."""
        if reference not in self._calls:
            self._held.setdefault(reference, []).append(outcome)
            return []
        id, key = self._calls[reference]
        return [(id, Answer(key, None, replace(outcome, reference=reference)))]

    def unmatched(self) -> list[Undeliverable]:
        """The replies that are still held, as the dead letters that they would become."""
        reason = "no call gave this reference"
        return [
            Undeliverable("reply", reference, reason, each.result or each.reason or each.kind)
            for reference, outcomes in self._held.items()
            for each in outcomes
        ]
