"""Turns values into the text that a page shows. `FILTERS` gives these to the templates."""

import os
from datetime import datetime

import msgspec

from sagafsm import codec, limits
from sagafsm.messages import Cause
from sagafsm.views import Event, moment
from sagafsm.views.narration import blocker_words, narrate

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


def tone(event: Event) -> str:
    """The CSS class that colours an event in the timeline."""
    if event.kind == "succeeded" and event.is_compensation:
        return "undo"
    return next((name for name, kinds in _TONES.items() if event.kind in kinds), "plain")


FILTERS = {
    "blocker_words": blocker_words,
    "call_number": call_number,
    "cause_words": cause_words,
    "indented": indented,
    "moment": moment,
    "narrate": narrate,
    "number": "{:,}".format,
    "outside_text": outside_text,
    "relative": relative,
    "shell_text": shell_text,
    "tone": tone,
}
