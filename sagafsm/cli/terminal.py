"""Outside text on its way to a terminal or a pipe, which it must neither steer nor break."""

import codecs
import io
import json
import logging
import re
import sys

from sagafsm import limits

_BEYOND_ASCII = re.compile(r"[^\x00-\x7f]+")
_ESCAPE = re.compile(r"\\(x[a-f][0-9a-f]|u[0-9a-f]{4}|U00(?:0[0-9a-f]|10)[0-9a-f]{4})")


def escape_what_cannot_be_encoded() -> None:
    """Print an escape, and not an error, for a letter that the code page of a pipe lacks."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def printable_lines(text: str) -> str:
    return "\n".join(map(limits.printable, text.split("\n")))


def printable_json(text: str, encoding: str | None = "utf-8") -> str:
    """JSON with the same value. Unless its encoding is UTF-8 it is ASCII, which all read alike."""
    if codecs.lookup(encoding or "utf-8").name != "utf-8":
        text = _BEYOND_ASCII.sub(lambda match: json.dumps(match[0])[1:-1], text)
    return "\n".join(limits.printable(line, json.dumps) for line in text.split("\n"))


def unescaped(text: str) -> str:
    """An id as it was before it was printed with escapes."""
    return _ESCAPE.sub(lambda match: chr(int(match[1][1:], 16)), text)


class _PrintableLog(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return printable_lines(super().format(record))


def log_to_stderr(format: str) -> None:
    """The lines of the app and of drivers are escaped too, unless the app has set up its own."""
    handler = logging.StreamHandler()
    handler.setFormatter(_PrintableLog(format))
    logging.basicConfig(handlers=[handler])
