"""History events and reasons in plain words. Details are left out, so these can be logged."""

from collections.abc import Container, Iterable

from sagafsm.core import checkpoints
from sagafsm.messages import Cause
from sagafsm.views.events import Event

_PHRASE_BY_KIND = {
    "started": "started in {state}",
    "locked": "took its locks",
    "sent": "{name} sent{again}",
    "succeeded": "{name} succeeded{says}",
    "rejected": "{name} was rejected ({reason}){says}",
    "unavailable": "{name} found its participant unavailable{why}",
    "doubt": "{name} is in doubt ({reason})",
    "pending": "{name} will be answered later",
    "withdrawn": "{name} was withdrawn before it went out ({reason})",
    "gave_up": "{name} failed for good after attempt {attempt}",
    "late_success": "{name} succeeded late (attempt {attempt}){says}",
    "at_pivot": "asks its parent before the pivot {name}",
    "moved": "{name} led to {state}{final}",
    "otherwise": "{name} failed ({reason}), which leads to {state}",
    "unwinding": "unwinding ({reason})",
    "moved_back": "back in {state}",
    "signal": "signal {name} arrived{sender}",
    "dead_letter": "signal {name} became a dead letter",
    "cancel": "cancelled{by}",
    "deadline": "the deadline passed",
    "retry": "retry requested{by}",
    "resolve": "{name} resolved as {reason}{by}",
    "stuck": "stuck in {state}: {blocker}",
    "resumed": "resumed",
    "completed": "completed in {state}",
    "compensated": "compensated, and ended in {state}",
    "abandoned": "abandoned{by}",
}

_BLOCKER_BY_REASON = {
    "when_raised": "when= of {step} raised",
    "send_raised": "send= of {step} raised",
    "each_raised": "each= of {step} raised",
    "after_raised": "after= of {step} failed",
    "update_raised": "update= of {step} failed",
    "bad_data": "the data no longer fits its class, at {step}",
    "bad_payload": "the payload of {step} is not valid",
    "bad_result": "a result of {step} does not fit its field",
    "no_way_on": "no guard lets it go on",
    "path_too_long": "its path is at the limit of length",
    "too_many_items": "each= of {step} lists too much",
    "late_pivot": "the pivot {step} succeeded after it was given up",
    "reference_taken": "{step} gave a reference that another call has",
    "child_stuck": "a child of {step} is stuck",
    "child_abandoned": "a child of {step} was abandoned",
}


def step_names(history: Iterable[Event]) -> set[str | None]:
    return {event.name for event in history if event.key and not event.is_compensation}


def narrate(event: Event, steps: Container[str | None] = ()) -> str:
    """The event as a phrase, such as "charge was rejected (no_funds)".

    A child is undone under its sub-saga's own name. The names of the `steps` tell those apart.
    """
    undoes_a_child = event.is_compensation and event.name in steps
    return _PHRASE_BY_KIND[event.kind].format(
        name=f"the undo of {event.name}" if undoes_a_child else event.name,
        state=event.state,
        reason=event.reason,
        attempt=event.attempt,
        again=f" (attempt {event.attempt})" if event.attempt > 1 else "",
        why=f" ({event.reason})" if event.reason != "unavailable" else "",
        final=", a checkpoint" if event.reason == checkpoints.REASON else "",
        by=f" by {event.by}" if event.by else "",
        says=f", says {event.by}" if event.by else "",
        sender=f" from {event.by}" if event.by else "",
        blocker=blocker_words(Cause(event.name, event.reason or "")),
    )


def blocker_words(cause: Cause) -> str:
    """Why an instance is stuck."""
    phrase = _BLOCKER_BY_REASON.get(cause.reason, "{step} failed ({reason})")
    return phrase.format(step=cause.step, reason=cause.reason)
