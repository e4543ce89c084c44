"""The notes of the `sequence` view: a few words for each turn in which nothing is sent."""

from sagafsm.definition.describe import describe_duration
from sagafsm.messages import Cause
from sagafsm.views.narration import blocker_words, narrate

from . import words
from .turns import Turn, listed


def note(turn: Turn) -> list[str | None]:
    """The lines of a turn's note. It has none if all are None."""
    event, kind, move = turn.event, turn.kind, turn.transition
    if kind == "moved" and move:
        told = words.joined(move.name, words.trigger(move), words.guard(move))
        final = "pivot passed: no way back" if move.pivot else None
        if move.checkpoint:
            final = "checkpoint: all up to here is final"
        texts = told if move.kind == "move" else None, words.update(move), final
        return [words.joined(*texts, by=";\n")]
    if kind == "waits":
        awaited = [*turn.signals, *(["its timer"] if turn.timers else [])]
        return [f"waits for {listed(awaited, 'or')}"]
    if turn.is_silence:
        return [f"{_silence(turn)}:", f"{event.name} may have happened"]
    if kind == "gave_up":
        return [f"gives up on {event.name}"]
    if kind == "otherwise":
        return [f"goes on to {turn.state} instead"]
    if kind == "unwinding":
        return [_why_it_turns_back(turn)]
    if kind == "completed":
        return ["completed", f"by reaching {turn.state}"]
    if kind == "compensated":
        return ["compensated:", _what_is_undone(turn)]
    if kind == "stuck":
        return ["stuck, needs a person:", _blocker(turn)]
    if kind == "locked" and turn.saga.lock:
        return [words.lock(turn.saga)]
    return [narrate(event)]


def _silence(turn: Turn) -> str:
    reason = turn.event.reason
    if reason == "timeout" and turn.spec:
        return f"no answer in {describe_duration(turn.spec.timeout)}"
    return "not waited for" if reason == "interrupted" else f"no answer ({reason})"


def _why_it_turns_back(turn: Turn) -> str:
    name, step = turn.event.name, turn.transition
    if turn.cause == "failure" and turn.is_in_doubt and step and step.can_be_undone:
        return f"turns back, and undoes {name} too, in case it happened"
    why = {
        "parent": "its parent does",
        "abort": f"it is called off ({turn.state})",
        "deadline": "it is out of time",
        "cancel": "it is cancelled",
    }.get(turn.cause or "", f"{name} {'was given up' if turn.is_in_doubt else 'failed'}")
    return f"turns back, because {why}"


def _what_is_undone(turn: Turn) -> str:
    if forgotten := [step.name for step in turn.standing if step.undo]:
        return f"but nothing undoes {listed(forgotten, 'or')}"
    told = "its work is undone" if turn.has_undone else "nothing needs undoing"
    return f"{told} since the checkpoint" if turn.has_checkpoint else told


def _blocker(turn: Turn) -> str:
    event, failure = turn.event, turn.failure
    if turn.is_in_doubt and failure and failure.reason == event.reason:
        return f"{event.name} may or may not have happened"
    return blocker_words(Cause(event.name, event.reason or ""))
