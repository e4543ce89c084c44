"""Tells logs, listeners and metrics what has been committed. None of them can break a saga."""

import asyncio
import inspect
import logging
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from sagafsm import limits
from sagafsm.core.records import Entry
from sagafsm.messages import frames_of
from sagafsm.stores.protocol import Row
from sagafsm.views import Event, event_view
from sagafsm.views.narration import narrate

if TYPE_CHECKING:
    from sagafsm.telemetry import Telemetry

log = logging.getLogger("sagafsm.saga")

Listener = Callable[[Event], object]

_WARNING_KINDS = ("doubt", "unavailable", "gave_up", "late_success", "dead_letter", "abandoned")
_INFO_KINDS = ("started", "completed", "compensated", "rejected", "deadline", "resumed")
_OPERATORS_KINDS = ("cancel", "retry", "resolve")
_LEVELS = {
    "stuck": logging.ERROR,
    **dict.fromkeys(_WARNING_KINDS, logging.WARNING),
    **dict.fromkeys(_INFO_KINDS + _OPERATORS_KINDS, logging.INFO),
}
"""The log level for each kind of history entry. All other kinds are logged at DEBUG."""


class Reporter:
    """A listener may be async. It then runs in a task, which the runner does not wait for."""

    def __init__(
        self, on_event: Listener | Iterable[Listener] | None, telemetry: "Telemetry | None"
    ) -> None:
        self._listeners = [on_event] if callable(on_event) else list(on_event or ())
        self._telemetry = telemetry
        self._tasks: set[asyncio.Future[Any]] = set()

    def committed(self, row: Row, entries: list[Entry]) -> None:
        threshold = log.getEffectiveLevel()
        for entry in entries:
            level = _LEVELS.get(entry.kind, logging.DEBUG)
            if self._listeners or level >= threshold:
                self._tell(event_view(row.id, row.uid, row.saga, row.version, entry), level)
            if self._telemetry:
                self._telemetry.committed(row, entry)

    def _tell(self, event: Event, level: int) -> None:
        if log.isEnabledFor(level):
            advice = " See `sagafsm show`." if event.kind == "stuck" else ""
            what = limits.printable(narrate(event))
            facts = {"saga": event.saga, "saga_id": event.id, "saga_event": event.kind}
            log.log(level, "%s %r: %s.%s", event.saga, event.id, what, advice, extra=facts)
        for listener in self._listeners:
            try:
                result = listener(event)
            except (Exception, SystemExit, asyncio.CancelledError) as error:
                _log_failure(error)
                continue
            if inspect.isawaitable(result):
                task = asyncio.ensure_future(result)
                self._tasks.add(task)
                task.add_done_callback(self._finished)

    def _finished(self, task: "asyncio.Future[Any]") -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            _log_failure(error)

    async def close(self) -> None:
        """Give async listeners a second to finish, and cancel the rest."""
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=1)
        for task in self._tasks:
            task.cancel()


def _log_failure(error: BaseException) -> None:
    log.error("An on_event listener raised %s\n%s", type(error).__name__, frames_of(error))
