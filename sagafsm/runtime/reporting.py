"""Tells logs, listeners and metrics what has been committed. None of them can break a saga."""

import asyncio
import logging
from collections.abc import Iterable
from typing import TYPE_CHECKING

from sagafsm import limits
from sagafsm.core.records import Entry
from sagafsm.runtime.listeners import Listener as Listener
from sagafsm.runtime.listeners import LoopDelivery, ThreadDelivery, listeners_in
from sagafsm.stores.protocol import Row
from sagafsm.views import Event, event_view
from sagafsm.views.narration import narrate

if TYPE_CHECKING:
    from sagafsm.telemetry import Telemetry

log = logging.getLogger("sagafsm.saga")

CLOSING_SECONDS = 1.0
"""How long an async listener gets to finish, once the runner has stopped."""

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
        self._listeners = [
            each.open() if isinstance(each, ThreadDelivery) else LoopDelivery(each)
            for each in listeners_in(on_event)
        ]
        self._telemetry = telemetry

    def committed(self, row: Row, entries: list[Entry]) -> None:
        is_all_told = self._listeners or log.isEnabledFor(logging.DEBUG)
        for entry in entries:
            if is_all_told or (entry.kind in _LEVELS and log.isEnabledFor(_LEVELS[entry.kind])):
                self._tell(event_view(row.id, row.uid, row.saga, row.version, entry))
            if self._telemetry:
                self._telemetry.committed(row, entry)

    def _tell(self, event: Event) -> None:
        level = _LEVELS.get(event.kind, logging.DEBUG)
        if log.isEnabledFor(level):
            advice = " See `sagafsm show`." if event.kind == "stuck" else ""
            what = limits.printable(narrate(event))
            facts = {"saga": event.saga, "saga_id": event.id, "saga_event": event.kind}
            log.log(level, "%s %r: %s.%s", event.saga, event.id, what, advice, extra=facts)
        for listener in self._listeners:
            listener.tell(event)

    async def close(self) -> None:
        """Give the listeners a moment to finish, and cancel the rest."""
        if self._listeners:
            await asyncio.gather(*(each.close(CLOSING_SECONDS) for each in self._listeners))
