"""Waits out a store that is locked, full, silent or restarting, and says so meanwhile."""

import asyncio
import logging
import math
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

from sagafsm.errors import StoreError, StoreUnavailable
from sagafsm.messages import frames_of
from sagafsm.stores.failures import StoreBusy, StoreGone
from sagafsm.support.threads import in_thread

log = logging.getLogger("sagafsm.runner")
T = TypeVar("T")

_SHORTEST_PAUSE_SECONDS = 0.01
_LONGEST_PAUSE_SECONDS = 1.0
_SECONDS_BETWEEN_LOGS = 30.0
_SECONDS_BETWEEN_LOOKS = 1.0
_LOOKS_AT_A_HANG = 4
"""Looks are counted, and not seconds, so that a blocked event loop is not blamed on the store."""
_HANGS = "The store has not answered for several seconds."


def is_outage(error: Exception) -> bool:
    """Whether the error is one of the whole store, so that no other operation would fare better."""
    return isinstance(error, StoreUnavailable) and not isinstance(error, StoreBusy)


def described(error: Exception) -> str:
    """An error for the log. Only our own messages are sure to quote no payload."""
    if isinstance(error, StoreError):
        return str(error)
    if isinstance(error, MemoryError):
        return "This process is out of memory."
    return f"This process raised {type(error).__name__}.\n{frames_of(error)}"


class _Operation:
    """One operation, through all its tries."""

    __slots__ = ("logged_at", "looks", "trouble")

    def __init__(self) -> None:
        self.looks = 0
        self.trouble: str | None = None
        self.logged_at = -math.inf


class StoreRetry:
    """Tries an operation until the store takes it. Meanwhile nothing is sent, or lost."""

    def __init__(self) -> None:
        self.recovered_at = -math.inf
        """When the last outage ended, by `time.monotonic`."""
        self.failures = 0
        """How many tries have failed so far."""
        self.gone: str | None = None
        """Why the store can never be used again, if that is so."""
        self._operations: set[_Operation] = set()
        self._is_looking = False

    @property
    def trouble(self) -> str | None:
        """Why the store is out of reach just now, in a sentence with no password or payload."""
        # Any thread may ask, so the set is copied first.
        troubles = [each.trouble for each in tuple(self._operations) if each.trouble]
        return troubles[0] if troubles else self.gone

    def in_thread(self, operation: Callable[[], T], *, only_outages: bool = False) -> Awaitable[T]:
        """Run a blocking operation."""
        return self.run(lambda: in_thread(operation), only_outages=only_outages)

    async def run(self, operation: Callable[[], Awaitable[T]], *, only_outages: bool = False) -> T:
        """Repeat an operation until it succeeds. Only `StoreGone` is raised.

        With `only_outages`, every error but an outage is raised. That is for a caller which can
        find the instance that is to blame, and go on without it.
        """
        self._operations.add(state := _Operation())
        if not self._is_looking:
            self._look_later()
        pause = 0.0
        try:
            while True:
                try:
                    result = await operation()
                except StoreGone as error:
                    if not self.gone:
                        log.critical("%s", error)
                    self.gone = str(error)
                    raise
                except Exception as error:
                    if only_outages and not is_outage(error):
                        self._note_answer(state)
                        raise
                    self._note_failure(state, error)
                else:
                    self._note_answer(state)
                    return result
                pause = min(2 * pause + _SHORTEST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS)
                await asyncio.sleep(pause)
                state.looks = 0
        finally:
            self._operations.remove(state)

    def _note_failure(self, state: _Operation, error: Exception) -> None:
        self.failures += 1
        if state.trouble == _HANGS:
            state.logged_at = -math.inf  # The cause of a hang is worth a line at once.
        state.trouble, _, frames = described(error).partition("\n")
        until = "it is back" if isinstance(error, StoreUnavailable) else "that is mended"
        _log_now_and_then(state, f"{state.trouble} Sagas wait until {until}.\n{frames}".rstrip())

    def _note_answer(self, state: _Operation) -> None:
        if state.trouble:
            log.warning("The store is back.")
            self.recovered_at = time.monotonic()

    def _look_later(self) -> None:
        """One timer serves all operations, because one for each would slow every commit."""
        self._is_looking = True
        asyncio.get_running_loop().call_later(_SECONDS_BETWEEN_LOOKS, self._look_for_hangs)

    def _look_for_hangs(self) -> None:
        self._is_looking = False
        for state in self._operations:
            state.looks += 1
            if state.looks >= _LOOKS_AT_A_HANG:
                state.trouble = state.trouble or _HANGS
                _log_now_and_then(state, f"{state.trouble} Sagas wait until it is back.")
        if self._operations:
            self._look_later()


def _log_now_and_then(state: _Operation, message: str) -> None:
    if time.monotonic() - state.logged_at > _SECONDS_BETWEEN_LOGS:
        state.logged_at = time.monotonic()
        log.error("%s", message)
