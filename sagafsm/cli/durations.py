"""The types of options that take a length of time."""

import re

import click

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}


def duration(text: str | float) -> float:
    """An option's type: seconds from `90s`, `15m`, `12h`, `30d` or `2w`."""
    if not isinstance(text, str) or text == "0":
        return float(text)
    # A bare 30 could mean days to the person who is about to purge.
    if not (match := re.fullmatch(r"(\d{1,9}(?:\.\d+)?) ?([smhdw])", text)):
        raise click.BadParameter(f"{text!r} is not a duration such as 90s, 15m, 12h or 30d.")
    return float(match[1]) * _UNITS[match[2]]


def waiting_time(text: str | float) -> float:
    """An option's type: a `duration`, or a bare number of seconds."""
    return duration(f"{text}s" if re.fullmatch(r"\d{1,9}(\.\d+)?", str(text)) else text)
