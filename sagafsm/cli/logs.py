"""The log of a command that serves: lines of text, or one JSON object a line."""

import json
import logging
import sys
import threading
from collections.abc import Iterable
from datetime import UTC, datetime
from traceback import format_tb
from typing import Any, TextIO

from sagafsm.cli import terminal

_FACTS = ("saga", "saga_id", "saga_event")
"""The attributes of a record that are written too. Any others might hold payloads."""


class Log:
    """Make it before the app is imported, and call `set_up` afterwards."""

    def __init__(self, level: str = "info", format: str = "text") -> None:
        self._level, self.is_json = level, format == "json"
        if self.is_json:
            self._handler = _take_over_output()

    def set_up(self) -> None:
        """Only sagafsm gets the level: drivers would log secrets at debug.

        This comes after the import, because an app's `logging.basicConfig` does nothing once there
        is a handler. In text, the app's own handlers stay as they are.
        """
        logging.getLogger("sagafsm").setLevel(self._level.upper())
        if not self.is_json:
            terminal.log_to_stderr("%(asctime)s %(levelname)s %(message)s")
            return
        for logger in logging.root, *logging.root.manager.loggerDict.values():
            if isinstance(logger, logging.Logger):
                for handler in filter(_is_on_the_console, list(logger.handlers)):
                    logger.removeHandler(handler)
                    if not logger.propagate:
                        logger.addHandler(self._handler)
        logging.root.addHandler(self._handler)
        logging.captureWarnings(True)


def _is_on_the_console(handler: logging.Handler) -> bool:
    if not isinstance(handler, logging.StreamHandler) or isinstance(handler, logging.FileHandler):
        return False
    consoles = sys.__stdout__, sys.__stderr__
    return isinstance(handler.stream, _JsonLines) or handler.stream in consoles


def _take_over_output() -> logging.Handler:
    """Turn all that Python writes to the console into JSON, and return the handler for records."""
    handler = logging.lastResort = logging.StreamHandler(sys.stderr)
    handler.setFormatter(_JsonFormatter())
    sys.stdout = _JsonLines(sys.stdout, "stdout", "INFO")
    sys.stderr = _JsonLines(sys.stderr, "stderr", "WARNING")

    def log_uncaught(error: BaseException | None) -> None:
        if not isinstance(error, SystemExit):
            logging.getLogger("sagafsm.cli").error("An exception was not caught.", exc_info=error)

    sys.excepthook = lambda _type, error, _frames: log_uncaught(error)
    sys.unraisablehook = lambda caught: log_uncaught(caught.exc_value)
    threading.excepthook = lambda caught: log_uncaught(caught.exc_value)
    return handler


def _json_line(created: float, level: str, logger: str, message: str, **more: object) -> str:
    """It is ASCII, so no outside text can break the line or steer a terminal."""
    time = datetime.fromtimestamp(created, UTC).isoformat(timespec="milliseconds")
    line = {"time": time, "level": level, "logger": logger, "message": message, **more}
    return json.dumps(line, default=str)


class _JsonFormatter(logging.Formatter):
    """An exception is written without its message, which could quote a payload."""

    def format(self, record: logging.LogRecord) -> str:
        try:
            message = record.getMessage()
        except Exception:  # `logging` would print the arguments that do not fit.
            message = str(record.msg)
        if record.name == "asyncio":  # What follows are the values of tasks and of arguments.
            message = message.partition("\n")[0].partition("(")[0]
        more = {name: getattr(record, name) for name in _FACTS if hasattr(record, name)}
        if record.name.startswith("sagafsm.") and hasattr(record, "exception"):
            more["exception"] = record.exception  # The name of its type.
        if record.exc_info and (error := record.exc_info[1]):
            more["exception"] = type(error).__name__
            more["frames"] = "".join(format_tb(error.__traceback__)).rstrip()
        return _json_line(record.created, record.levelname, record.name, message, **more)


class _JsonLines:
    """Stands in for a stream, so that `print` and a library's own handler give JSON too."""

    def __init__(self, stream: TextIO, name: str, level: str) -> None:
        self._stream, self._name, self._level = stream, name, level
        self._unfinished = threading.local()
        """Each thread's line so far, because `print` writes a line in pieces."""

    def write(self, text: str) -> int:
        *lines, self._unfinished.text = (getattr(self._unfinished, "text", "") + text).split("\n")
        for line in filter(str.strip, lines):
            now = datetime.now(UTC).timestamp()
            self._stream.write(_json_line(now, self._level, self._name, line) + "\n")
            self._stream.flush()
        return len(text)

    def flush(self) -> None:
        self.write("\n")

    def writelines(self, lines: Iterable[str]) -> None:
        self.write("".join(lines))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)
