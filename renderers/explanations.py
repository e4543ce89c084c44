"""Each turn of a run in plain sentences, for a reader who knows the business and not sagas."""

from collections.abc import Callable

from sagafsm.core.children import CHILD_STUCK
from sagafsm.definition import Transition
from sagafsm.definition.describe import describe_duration, describe_function
from sagafsm.messages import Cause
from sagafsm.views.narration import blocker_words, narrate

from . import words
from .turns import Turn, listed

_AROUND_A_NAME = "\0"
"""No cleaned text holds it."""

_SILENCES = {
    "crash": "The program that runs the saga crashes before it hears how {name} went.",
    "shutdown": "The program that runs the saga is shut down before it hears how {name} went.",
    "connection_lost": "The connection to {who} is lost before an answer to {name} comes.",
    "interrupted": "{name} is interruptible, so {saga} does not wait for its answer.",
    "timeout": "No answer to {name} comes from {who} within {timeout}.",
}
"""The reasons for doubt with which no reply has come."""

_FIXED = {
    "pending": "{who} has taken {name} on, and will report the outcome later, as with a webhook. "
    "Until then, or until its timeout of {timeout}, {saga} waits.",
    "late_success": "A late answer from {who} shows that {name} did happen.",
    "withdrawn": "{name} is taken back before it goes out, so this attempt has no effect.",
    "signal": "The signal {name} arrives from outside.",
    "dead_letter": "The signal {name} cannot be used, so it is set aside for a person to look at.",
    "retry": "A person tells {saga} to try again.",
    "resumed": "What held {saga} up is mended, so it carries on.",
    "abandoned": "A person ends {saga} by hand. It does and undoes nothing more.",
    "completed": "{Saga} has reached {state}, so it is completed.",
}


def explain(turn: Turn) -> list[str]:
    """What happens in a turn and why. Every second piece of the text is a name."""
    spec, saga = turn.spec, _saga(turn)
    if turn.kind in _FIXED:
        template = _FIXED[turn.kind]
    elif turn.kind in _BY_KIND:
        template = _BY_KIND[turn.kind](turn)
    else:
        template = _plain(narrate(turn.event))
    child = spec.child if isinstance(spec, Transition) else None
    return template.format(
        saga=saga,
        Saga=saga[0].upper() + saga[1:],
        name=_marked(turn.event.name or ""),
        state=_marked(turn.state),
        who=f"the sub-saga {_marked(child.name)}" if child else _marked(spec.at if spec else "?"),
        timeout=describe_duration(spec.timeout) if spec else "its time",
    ).split(_AROUND_A_NAME)


def _saga(turn: Turn) -> str:
    return f"the sub-saga {_marked(turn.saga.name)}" if turn.is_child else "the saga"


def _marked(name: str) -> str:
    return f"{_AROUND_A_NAME}{words.clean(name)}{_AROUND_A_NAME}"


def _plain(text: str) -> str:
    """A user's text as part of a template."""
    return words.clean(text).replace("{", "{{").replace("}", "}}")


def _name(text: str) -> str:
    """A user's name for something, as part of a template."""
    return f"{_AROUND_A_NAME}{_plain(text)}{_AROUND_A_NAME}"


def _reason(turn: Turn) -> str:
    """The reason of a failure in brackets, unless it says nothing new."""
    reason = turn.event.reason
    is_news = reason and reason not in ("rejected", "unavailable", "error", "abort")
    return f" ({_name(reason or '')})" if is_news else ""


def _condition(transition: Transition) -> str | None:
    if transition.when is None:
        return None
    return f"It does so because {_name(describe_function(transition.when))} holds."


def _sent(turn: Turn) -> str:
    step, attempt = turn.transition, turn.event.attempt
    if step is None:
        return "{Saga} sends {name}."
    if attempt > 1 and not step.child:
        return "{Saga} asks {who} for {name} again."
    if turn.event.is_compensation:
        return _undo_sent(turn, step)
    item = f", for one of {_name(describe_function(step.each))}" if step.each else ""
    asks = "{Saga} hands {name} over to {who}" if step.child else "{Saga} asks {who} to do {name}"
    is_member = all(whole is not step for whole in turn.saga.transitions)
    return words.joined(
        f"{asks}{item}.",
        _condition(step),
        "It runs at the same time as the other steps of its group." if is_member else None,
        "This is the pivot: once it succeeds, it cannot be undone." if step.pivot else None,
    )


def _undo_sent(turn: Turn, step: Transition) -> str:
    name = _name(step.name)
    if step.child:
        return "{Saga} tells {who} to undo what it did for {name}."
    asks = "{saga} asks {who} to undo it with {name}"
    if turn.is_in_doubt:
        return (
            f"{name} may have gone through, although no success was heard. To be safe, {asks}. "
            f"If {name} never happened, {{name}} must change nothing."
        )
    if turn.failure:
        return f"{name} was refused, but a part of it may have been done, so {asks}."
    return f"{'One of the calls of ' if step.each else ''}{name} did happen, so {asks}."


def _succeeded(turn: Turn) -> str:
    step = turn.transition
    if step and turn.event.is_compensation:
        if step.child:
            return "The work of {who} for {name} is undone."
        return f"{{who}} confirms {{name}}, so nothing is left of {_this_call(step)}."
    if step and step.child:
        return "{Saga} hears that {who} has completed, so {name} is done."
    return f"{{who}} confirms that {_this_call(step) if step else '{name}'} is done."


def _this_call(step: Transition) -> str:
    return f"this call of {_name(step.name)}" if step.each else _name(step.name)


def _rejected(turn: Turn) -> str:
    step = turn.transition
    if step and step.child:
        return "{Saga} hears that {who} has turned back, so {name} has failed."
    refuses = f"{{who}} refuses {{name}}{_reason(turn)}."
    if turn.event.is_compensation:
        return f"{refuses} What it should have undone may still stand."
    if turn.is_in_doubt:
        return f"{refuses} But an earlier attempt, whose outcome is unknown, may have gone through."
    if step and not step.atomic:
        return f"{refuses} This step is not all or nothing, so a part of it may have been done."
    return f"{refuses} That is a clear no, so it is not tried again."


def _unavailable(turn: Turn) -> str:
    told = f"{{who}} is not available{_reason(turn)}, so this attempt of {{name}} has no effect."
    return words.joined(told, "{Saga} tries again after a pause." if turn.is_tried_again else None)


def _doubt(turn: Turn) -> str:
    broke_off = f"{{name}} breaks off with an error{_reason(turn)} at {{who}}."
    return words.joined(
        _SILENCES.get(turn.event.reason or "", broke_off),
        "That is not a refusal: {name} may have happened all the same.",
        "{Saga} asks again, in a way that lets {who} see that it is a repeat."
        if turn.is_tried_again
        else None,
    )


def _gave_up(turn: Turn) -> str:
    count = turn.event.attempt
    gives_up = f"{{Saga}} gives up on {{name}} after {count} attempt{'s' * (count != 1)}"
    if turn.is_in_doubt:
        return f"{gives_up}, and does not know whether it happened."
    return f"{gives_up}. None of them had any effect."


def _waits(turn: Turn) -> str:
    signals = listed(map(_name, turn.signals), "or")
    timers = listed(map(_timer, turn.timers), "or")
    if not signals:
        return f"{{Saga}} waits in {{state}} for its timer: {timers}."
    waits = f"{{Saga}} waits in {{state}} for the signal {signals}."
    return words.joined(waits, timers and f"If none comes in time, it goes on with {timers}.")


def _timer(timer: Transition) -> str:
    when = words.joined(words.trigger(timer, " "), words.guard(timer))
    return f"{_name(timer.name)} {_plain(when)}"


def _moved(turn: Turn) -> str:
    move = turn.transition
    if move is None:
        return "{name} leads to {state}."
    told = None
    if move.is_timer:
        when = _plain(words.trigger(move, " ") or "")
        goes = "stays in" if (turn.event.state,) * 2 in move.edges else "goes on to"
        told = f"The time for {{name}} is up ({when}), so {{saga}} {goes} {{state}}."
    elif move.kind == "move":
        told = words.joined("{Saga} takes {name}, and goes on to {state}.", _condition(move))
    finality = None
    if move.checkpoint:
        finality = (
            "{name} is a checkpoint, so everything up to here is final. "
            "A later failure or cancel undoes only what comes after it."
        )
    elif move.pivot:
        finality = "{name} was the pivot, so from here {saga} cannot turn back or be cancelled"
        finality += ", until it passes a checkpoint." if turn.saga.checkpoints else "."
    change = (words.update(move) or "").removeprefix("updates: ")
    return words.joined(told, change and f"{{name}} changes the data ({_name(change)}).", finality)


def _otherwise(turn: Turn) -> str:
    told = f"{{name}} did not succeed{_reason(turn)}."
    state = turn.saga.nodes.get(turn.event.state)
    if state and state.abort:
        return f"{told} In that case {{saga}} goes to {{state}}."
    way = "{Saga} has another way for that case, so it goes on to {state} and does not turn back."
    return f"{told} {way}"


def _unwinding(turn: Turn) -> str:
    undoes = "turns back, and undoes what it has done"
    undoes += " since its last checkpoint." if turn.has_checkpoint else ", last step first."
    if turn.cause == "failure" and turn.is_in_doubt:
        if turn.transition and turn.transition.can_be_undone:
            too = "That includes {name}, because it may have happened."
            return f"{{Saga}} cannot go on without a yes to {{name}}, so it {undoes} {too}"
        return f"{{Saga}} cannot go on without a yes to {{name}}, so it {undoes}"
    if turn.cause == "parent":
        return f"{{Saga}} is called back by the saga that started it, so it {undoes}"
    why = {
        "abort": "Reaching {state} calls the whole thing off",
        "deadline": "Time has run out",
        "cancel": "The cancel takes effect",
    }.get(turn.cause or "", "{name} has failed")
    return f"{why}, so {{saga}} {undoes}"


def _compensated(turn: Turn) -> str:
    if forgotten := [_name(step.name) for step in turn.standing if step.undo]:
        return (
            f"{{Saga}} ends as compensated, but {listed(forgotten, 'and')} has not been undone, "
            "because the saga gives no way to undo it."
        )
    staying = listed((_name(step.name) for step in turn.standing), "and")
    outcome = "all that needed undoing is undone" if turn.has_undone else "nothing needs undoing"
    if turn.cause != "parent":  # A child that is called back may have completed before.
        outcome = f"it did not reach its goal, and {outcome}"
    return words.joined(
        f"{{Saga}} ends as compensated: {outcome}.",
        staying and f"No undo is needed for {staying}.",
        "Everything up to the last checkpoint stays." if turn.has_checkpoint else None,
    )


def _stuck(turn: Turn) -> str:
    event, step, failure = turn.event, turn.transition, turn.failure
    if event.reason == CHILD_STUCK:
        why = "It cannot go on while the sub-saga of {name} is stuck."
    elif failure is None or failure.reason != event.reason or step is None:
        why = f"The reason: {_plain(blocker_words(Cause(event.name, event.reason or '')))}."
    elif failure.is_compensation:
        why = f"{{name}} did not succeed, so {_name(step.name)} may still be in effect."
    elif step.pivot and turn.is_in_doubt:
        why = (
            "Nobody knows whether {name} happened, and it cannot be undone. "
            "To go on could be wrong, and so could turning back."
        )
    else:
        why = "{name} did not succeed, and after the pivot there is no way back."
    return f"{{Saga}} is stuck, and waits for a person to decide. {why}"


def _cancel(turn: Turn) -> str:
    who = _name(turn.event.by) if turn.event.by else "Somebody"
    return f"{who} cancels the saga. {_what_a_stop_does(turn)}"


def _deadline(turn: Turn) -> str:
    limit = turn.saga.deadline
    after = f", {describe_duration(limit)} after its start" if limit and not turn.is_child else ""
    return f"The deadline of {{saga}} passes{after}. {_what_a_stop_does(turn)}"


def _what_a_stop_does(turn: Turn) -> str:
    steps = [each for each in turn.saga.exits.get(turn.event.state, ()) if each.makes_calls]
    if not steps or (turn.following and turn.following.kind == "unwinding"):
        return "It starts nothing more."
    if turn.kind == "deadline" and any(each.pivot for each in steps):
        return "That stops it, unless the pivot is under way and succeeds."
    waits = "It starts nothing more, but first waits to hear how the work under way ends"
    is_interruptible = any(part.interruptible for each in steps for part in each.parts)
    return f"{waits}, unless that is interruptible." if is_interruptible else f"{waits}."


def _locked(turn: Turn) -> str:
    keys = f" on {_name(describe_function(turn.saga.lock))}" if turn.saga.lock else ""
    return (
        f"{{Saga}} gets its lock{keys}. "
        "Any other saga that needs the same lock waits until this one has ended."
    )


def _resolve(turn: Turn) -> str:
    verdict = "did happen" if turn.event.reason == "succeeded" else "had no effect"
    return f"A person has looked into it, and tells {{saga}} that {{name}} {verdict}."


_BY_KIND: dict[str, Callable[[Turn], str]] = {
    "sent": _sent,
    "succeeded": _succeeded,
    "rejected": _rejected,
    "unavailable": _unavailable,
    "doubt": _doubt,
    "gave_up": _gave_up,
    "waits": _waits,
    "moved": _moved,
    "otherwise": _otherwise,
    "unwinding": _unwinding,
    "compensated": _compensated,
    "stuck": _stuck,
    "cancel": _cancel,
    "deadline": _deadline,
    "locked": _locked,
    "resolve": _resolve,
}
"""Each gives a template, with the fields that `explain` fills."""
