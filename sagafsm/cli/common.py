"""Options, input and output that several commands share."""

import contextlib
import json
import os
import re
import shlex
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import Any

import click
import msgspec

from sagafsm import codec, limits
from sagafsm.cli import terminal
from sagafsm.client.blocking import Client
from sagafsm.errors import BadData
from sagafsm.stores import POSTGRES_SCHEMES, Store, open_store
from sagafsm.support import urls

_DEFAULT_STORE = "sagafsm.db"


def _named_store(context: click.Context, _: click.Parameter, address: str | None) -> str:
    if not address and not context.resilient_parsing:
        raise click.UsageError(
            "Name the store with --store or SAGAFSM_STORE: a postgresql:// URL, or a file on a "
            "disk that outlives this process and its container. To go on with a "
            f"{_DEFAULT_STORE} in this folder, add --store {_DEFAULT_STORE}."
        )
    return address or ""


required_store_option = click.option(
    "--store",
    envvar="SAGAFSM_STORE",
    callback=_named_store,
    metavar="PATH_OR_URL",
    help="The store. Required, unless $SAGAFSM_STORE names it.",
)
store_option = click.option(
    "--store",
    envvar="SAGAFSM_STORE",
    default=_DEFAULT_STORE,
    metavar="PATH_OR_URL",
    help="The store. Default: $SAGAFSM_STORE, then sagafsm.db.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")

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


def store_words(address: str, *, required: bool = False) -> str:
    """The --store that leads a suggested command to this store, if it needs one."""
    if address == (os.environ.get("SAGAFSM_STORE") or (None if required else _DEFAULT_STORE)):
        return ""
    shown = urls.locating(address) if address.startswith(POSTGRES_SCHEMES) else address
    return f"--store {shlex.quote(shown)}"


def worker_line(address: str) -> str:
    return f"sagafsm worker APP {store_words(address, required=True)}".rstrip()


def stored_id(store: Store, typed: str) -> str:
    """The id that is meant: one that was printed with escapes can be given as it was printed."""
    meant = terminal.unescaped(typed)
    if meant == typed or meant != limits.storable(meant):
        return typed
    return meant if [row.id for row in store.rows([typed, meant])] == [meant] else typed


def own_store(address: str) -> contextlib.closing[Store]:
    """Created if need be, but never inside a database that was named by mistake."""
    return contextlib.closing(open_store(address, share=False))


@contextlib.contextmanager
def client_of(address: str, *, read_only: bool = False) -> Iterator[Client]:
    with contextlib.closing(open_store(address, create=False, read_only=read_only)) as store:
        yield Client(store)


def json_text(source: str, what: str) -> str:
    """The text of FILE_OR_JSON: a file, `-` for standard input, or the JSON itself."""
    if source == "-" or os.path.exists(os.path.expanduser(source)):
        try:
            with click.open_file(os.path.expanduser(source), "rb") as file:
                return file.read(limits.PAYLOAD_BYTES + 4).decode("utf-8-sig")  # type: ignore[no-any-return]
        except UnicodeDecodeError:
            raise BadData(f"{what} {source} is not UTF-8 text; save it as UTF-8.") from None
        except OSError as error:
            raise BadData(f"{what} {source} cannot be read: {error.strerror}.") from None
    if not re.match(
        r'\s*([\[{"]|-?\d[\d.eE+-]*\s*$|(true|false|null)\s*$)', source.lstrip("\ufeff")
    ):
        raise BadData(
            f"{what} {source[:80]!r} is neither a file nor JSON. A JSON string needs its "
            "quotes: '\"text\"'."
        )
    return source.lstrip("\ufeff")


def json_value(source: str, what: str) -> Any:
    text = json_text(source, what)
    try:
        _read_as_typed(text)
        codec.parse(text)
    except ValueError as error:
        raise BadData(f"{what} is not valid: {error}.") from None
    return codec.Verbatim(text)


def _read_as_typed(text: str) -> None:
    """People write this JSON: tell them the line of a mistake, and of a field given twice."""
    if not text.strip():
        raise BadData("it is empty")
    if len(text.encode(errors="replace")) > limits.PAYLOAD_BYTES:
        return
    try:
        json.loads(text, object_pairs_hook=_each_once, parse_constant=_no_number, parse_int=str)
    except json.JSONDecodeError as error:
        place = f"line {error.lineno}, column {error.colno}"
        how = "truncated" if error.pos >= len(text.rstrip()) else "malformed"
        raise BadData(f"the JSON is {how} at {place} ({error.msg})") from None
    except RecursionError:
        return  # `codec.parse` names the limit, as it does for the size.


def _each_once(pairs: list[tuple[str, Any]]) -> None:
    for name, count in Counter(name for name, _ in pairs).items():
        if count > 1:
            raise BadData(f"the field {name[:100]!r} is given {count} times; keep one")


def _no_number(word: str) -> None:
    raise BadData(f"{word} is not a JSON number")


def print_json(value: object) -> None:
    text = msgspec.json.format(msgspec.json.encode(value)).decode()
    click.echo(terminal.printable_json(text, sys.stdout.encoding))


def say(text: str = "", **style: Any) -> None:
    """Print a line that may hold outside text, which must not steer the terminal."""
    click.secho(limits.printable(text), **style)


def table(rows: Sequence[Sequence[object]], indent: str = "") -> None:
    cells = [[limits.printable(str(cell)) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        say(indent + "  ".join(map(str.ljust, row, widths)).rstrip())


def time_text(moment: datetime) -> str:
    """Always in UTC: a timer at the first or the last `datetime` has no time in other zones."""
    return moment.replace(tzinfo=None).isoformat(" ", "seconds") + "Z"
