"""The filters of the console's templates."""

import functools
import os
from collections.abc import Callable, Mapping
from datetime import datetime
from urllib.parse import quote, urlencode

import msgspec

from sagafsm import codec, limits
from sagafsm.messages import Cause
from sagafsm.views import Event, moment
from sagafsm.views.narration import blocker_words, narrate

MOST_CHARACTERS = 20_000

_UNITS = (("d", 86400), ("h", 3600), ("min", 60), ("s", 1))
_TONES = {
    "good": ("succeeded", "completed", "resumed"),
    "warn": ("rejected", "unavailable", "doubt", "late_success", "otherwise", "dead_letter"),
    "bad": ("gave_up", "stuck", "abandoned"),
    "undo": ("unwinding", "moved_back", "compensated", "cancel", "deadline"),
    "person": ("retry", "resolve", "signal"),
}


def link(page: str, **query: object) -> str:
    """A relative URL, so that it holds under any mount and behind any proxy.

    An id goes in the query: in a path, browsers and proxies would rewrite `..` and `%2F`.
    """
    given = {name: value for name, value in query.items() if value not in (None, "")}
    return f"{page}?{urlencode(given, quote_via=quote)}" if given else page


def linker(asked: Mapping[str, str]) -> Callable[..., str]:
    """`link`, for the page with this query. It passes on the token that `sagafsm ui` asks for."""
    return functools.partial(link, token=asked.get("token"))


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
    ahead = at.timestamp() - now
    # Up to 119 minutes, 47 hours and so on, so that little is rounded away.
    unit, size = next((each for each in _UNITS if abs(ahead) >= 2 * each[1]), _UNITS[-1])
    amount = f"{int(abs(ahead) // size)} {unit}"
    return f"in {amount}" if ahead >= 1 else f"{amount} ago"


def outside_text(value: object, most: int = MOST_CHARACTERS) -> str:
    """An error's details or a body, cut if it is long."""
    text = value if isinstance(value, str) else codec.encode(value)
    shown = text[:most].replace("\r\n", "\n")
    return shown + f"… ({len(text) - most:,} more characters)" * (len(text) > most)


def indented(json: str) -> str:
    return outside_text(msgspec.json.format(json) if len(json) <= MOST_CHARACTERS else json)


def cause_words(cause: Cause) -> str:
    return f"{cause.step} failed ({cause.reason})" if cause.step else cause.reason


def call_number(key: str) -> str:
    """Tells apart the calls of an `each` or a loop. A compensation has its step's number."""
    return key.split(".")[1]


def tone(event: Event) -> str:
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
