"""Turns values into the text that a page shows. `FILTERS` gives these to the templates."""

import os
from datetime import datetime

import msgspec

from sagafsm import codec, limits
from sagafsm.client.actions import Action
from sagafsm.client.advice import resume_advice
from sagafsm.console.instances import name_of
from sagafsm.messages import Cause
from sagafsm.views import Event, moment
from sagafsm.views.narration import blocker_words, narrate
from sagafsm.views.stats import count_text, percent_text, seconds_text

MOST_CHARACTERS = 20_000

_SECONDS_IN = {"d": 86400, "h": 3600, "min": 60, "s": 1}
_TONES = {
    "good": ("succeeded", "completed", "resumed"),
    "warn": ("rejected", "unavailable", "doubt", "late_success", "otherwise", "dead_letter"),
    "bad": ("gave_up", "stuck", "abandoned"),
    "undo": ("unwinding", "moved_back", "compensated", "cancel", "deadline"),
    "person": ("retry", "resolve", "signal"),
}


def visible(value: object) -> object:
    """Whatever a template prints, with its control characters spelt out and its lines kept.

    A bidirectional override in an id or a reason would otherwise reorder the words round it.
    """
    if not isinstance(value, str) or hasattr(value, "__html__") or value.isprintable():
        return value
    return "\n".join(map(limits.printable, value.split("\n")))


def shell_text(command: str) -> str:
    """A command whose control characters are spelt out in a way that a shell reads back.

    Such a character is always inside single quotes, so those are closed round a `$'...'`.
    """

    def spelt(character: str) -> str:
        if limits.printable(character) == character:
            return character
        codes = "".join(f"\\x{byte:02x}" for byte in os.fsencode(character))
        return f"'$'{codes}''"

    return "".join(map(spelt, command))


def relative(at: datetime, now: float) -> str:
    """A time as seen from now, such as "in 2 h" or "5 min ago"."""
    ahead = at.timestamp() - now
    # A unit is used from two of it upwards, so that little is rounded away.
    unit = next((unit for unit, size in _SECONDS_IN.items() if abs(ahead) >= 2 * size), "s")
    amount = f"{int(abs(ahead) // _SECONDS_IN[unit])} {unit}"
    return f"in {amount}" if ahead >= 1 else f"{amount} ago"


def outside_text(value: object, most: int = MOST_CHARACTERS) -> str:
    """An error's details or a body, cut if it is long."""
    text = value if isinstance(value, str) else codec.encode(value)
    shown = text[:most].replace("\r\n", "\n")
    if len(text) > most:
        shown += f"… ({len(text) - most:,} more characters)"
    return shown


def indented(json: str) -> str:
    """JSON text laid out for reading. It is not parsed into numbers, so every digit stays."""
    return outside_text(msgspec.json.format(json) if len(json) <= MOST_CHARACTERS else json)


def cause_words(cause: Cause) -> str:
    return f"{cause.step} failed ({cause.reason})" if cause.step else cause.reason


def call_number(key: str) -> str:
    """Tells apart the calls of an `each` or a loop. A compensation has its step's number."""
    _uid, number, *_suffix = key.split(".")
    return number


def action_label(action: Action) -> str:
    """The words on an action's button."""
    if action.kind == "signal":
        return f"Send {action.about}"
    if action.kind == "reply":
        return "Reply: rejected" if "rejected" in action.needs else "Reply: succeeded"
    if action.kind == "resolve":
        return "Resolve: succeeded" if action.arguments["succeeded"] else "Resolve: no effect"
    return "Cancel the saga" if action.kind == "cancel" else action.kind.capitalize()


def tone(event: Event) -> str:
    """The CSS class that colours an event in the timeline."""
    if event.kind == "succeeded" and event.is_compensation:
        return "undo"
    return next((name for name, kinds in _TONES.items() if event.kind in kinds), "plain")


FILTERS = {
    "action_label": action_label,
    "action_name": name_of,
    "blocker_words": blocker_words,
    "call_number": call_number,
    "cause_words": cause_words,
    "count_text": count_text,
    "indented": indented,
    "moment": moment,
    "narrate": narrate,
    "number": "{:,}".format,
    "outside_text": outside_text,
    "percent_text": percent_text,
    "relative": relative,
    "resume_advice": resume_advice,
    "seconds_text": seconds_text,
    "shell_text": shell_text,
    "tone": tone,
}
