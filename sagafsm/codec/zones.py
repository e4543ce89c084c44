"""Named time zones in stored JSON.

RFC 3339 has only an offset, and "a day later" needs the zone. So stored text puts the zone's name
after the offset, as RFC 9557 does: `2030-03-30T09:00:00+01:00[Europe/Berlin]`.

The opening bracket is written as the escape `\\u005b`. That is the same JSON, but the encoder never
writes it for a user's string. So the names can be found and taken out without knowing the type.
"""

import re
from datetime import datetime, time
from typing import Any
from zoneinfo import ZoneInfo

import msgspec

_NAME = re.compile(r"[\w+/-]{1,100}", re.ASCII)
_MARKED = re.compile(rf'\\u005b(?<=\d\\u005b){_NAME.pattern}\](?=")', re.ASCII)


class Zoned(str):
    """A moment in RFC 3339 that was stored with the name of its zone."""

    zone: str


def written(text: str, zone: object) -> str | msgspec.Raw:
    """A moment's `text` with the name of its zone, if it has one, for the JSON encoder."""
    if type(zone) is not str or zone == "UTC" or not _NAME.fullmatch(zone):
        return text
    return msgspec.Raw(f'"{text}\\u005b{zone}]"')


def name_of(moment: datetime | time) -> object:
    """`zoneinfo` calls the name `key`, and pytz calls it `zone`."""
    return getattr(moment.tzinfo, "key", None) or getattr(moment.tzinfo, "zone", None)


def are_in(text: str) -> bool:
    # One character is found much faster than several, and most texts lack one of these two.
    return "\\" in text and "]" in text and "\\u005b" in text and bool(_MARKED.search(text))


def without(text: str) -> str:
    """The text as a participant gets it, with every moment in plain RFC 3339."""
    return _MARKED.sub("", text) if are_in(text) else text


def marked(bare: Any, full: Any) -> Any:
    """The values of a text without its zones, with a `Zoned` wherever the full text has one."""
    if type(bare) is dict:
        return {key: marked(item, full.get(key, item)) for key, item in bare.items()}
    if type(bare) is list:
        return list(map(marked, bare, full))
    if type(bare) is not str or bare == full:
        return bare
    moment = Zoned(bare)
    moment.zone = full[len(bare) + 1 : -1]
    return moment


def placed(moment: datetime | time, name: str) -> datetime | time:
    """The same instant in the named zone. It keeps its offset if this machine lacks the zone."""
    try:
        zone = ZoneInfo(name)
        if isinstance(moment, time):  # Without a date, it has no offset to match.
            return moment.replace(tzinfo=zone)
        # This keeps a time that the clocks skip, such as 02:30 on the first day of summer time.
        for fold in (0, 1):
            if (same := moment.replace(tzinfo=zone, fold=fold)).utcoffset() == moment.utcoffset():
                return same
        return moment.astimezone(zone) if moment.tzinfo else moment
    except (KeyError, OSError, OverflowError, ValueError):
        return moment
