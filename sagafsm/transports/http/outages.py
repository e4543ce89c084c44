"""Says in the log that a participant is in trouble, in a few lines however many calls fail."""

import asyncio
import logging

from sagafsm.messages import Command

log = logging.getLogger("sagafsm.runner")

SECONDS_BETWEEN_LINES = 30.0


class OutageLog:
    """Logs the first trouble at once, and then sums it up at intervals for as long as it lasts."""

    def __init__(self, shown_url: str) -> None:
        self._url, self._participant = shown_url, ""
        self._failures, self._latest_failure = 0, ""
        self._unheard_keys: dict[str, None] = {}
        self._is_said_to_fail = False
        self._next_summary: asyncio.TimerHandle | None = None

    def failed(self, command: Command, why: str) -> None:
        """A request got no answer from the participant. `why` must quote no secret or payload."""
        self._participant = command.participant
        self._failures, self._latest_failure = self._failures + 1, why
        if self._next_summary is None:
            self._sum_up()

    def stopped_listening(self, command: Command) -> None:
        """An overdue request was closed. Its key is logged, because it may yet have an effect."""
        self._participant = command.participant
        self._unheard_keys[command.key] = None
        if self._next_summary is None:
            self._sum_up()

    def answered(self) -> None:
        if self._is_said_to_fail:
            self._is_said_to_fail = False
            log.info("%s at %s answers again.", self._participant, self._url)

    def close(self) -> None:
        if self._next_summary:
            self._next_summary.cancel()
        self._log_unheard_keys()

    def _sum_up(self) -> None:
        self._next_summary = None
        if self._failures or self._unheard_keys:
            loop = asyncio.get_running_loop()
            self._next_summary = loop.call_later(SECONDS_BETWEEN_LINES, self._sum_up)
        if self._failures:
            message = "%s at %s did not answer %d request(s). The latest: %s"
            log.warning(message, self._participant, self._url, self._failures, self._latest_failure)
            self._failures, self._is_said_to_fail = 0, True
        self._log_unheard_keys()

    def _log_unheard_keys(self) -> None:
        if self._unheard_keys:
            log.warning(
                "%s at %s: overdue requests were closed to free their connections, so their "
                "answers will not be heard. Ask it whether the calls with these keys had an "
                "effect: %s",
                self._participant,
                self._url,
                " ".join(self._unheard_keys),
            )
            self._unheard_keys.clear()
