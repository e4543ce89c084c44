"""The limits on calls that hold across all of a runner's sagas."""

import asyncio
import logging
import math
from collections.abc import Callable, Hashable

from sagafsm.definition.throttle import Throttle
from sagafsm.support.log_limit import LogLimit

log = logging.getLogger("sagafsm.runner")

_BURST_SECONDS = 0.25
"""After a quiet spell, this much of a second's calls may go out at once."""
RECOVERY_SECONDS = 1.0
"""After a lack of threads or sockets, the calls in flight may grow by half this often."""
_SECONDS_BETWEEN_LOGS = 30.0
SUSPECTS_SECONDS = 30.0
"""The suspects of a crash hold each other up for this long at most, however many they are."""
_SHARE_OF_A_SUSPECT = 0.25
"""A suspect that has not killed its runner in this part of the time left holds up no other."""
_QUIET_SECONDS = 5.0


class Gate:
    """One participant's throttle, if it has one, and what the process can spare for it.

    It calls `opened` when time alone has made room for a call.
    """

    def __init__(self, throttle: Throttle | None, opened: Callable[["Gate"], None]) -> None:
        self._opened = opened
        self._loop = asyncio.get_running_loop()
        self._concurrency = (throttle and throttle.concurrency) or math.inf
        self.rate = throttle and throttle.rate
        """Calls a second, for all runners together."""
        self._share = self.rate or math.inf
        self._tokens, self._filled_at = 1.0, self._loop.time()
        """Each call takes one token, and they come back at the rate of this runner's share."""
        self._ceiling = math.inf
        """How many calls the process has threads or sockets for, as far as that is known."""
        self._log_limit = LogLimit(_SECONDS_BETWEEN_LOGS)
        self._token_timer: asyncio.TimerHandle | None = None
        self._recovery_timer: asyncio.TimerHandle | None = None
        self.in_flight = 0
        self.is_throttled = self.is_limited = throttle is not None

    def room(self, places: int) -> int:
        """About how many of these free places the throttle lets calls fill soon."""
        if self.rate:
            places = min(places, math.ceil(self._share * _BURST_SECONDS))
        return int(max(min(places, self._concurrency - self.in_flight), 0))

    def share_among(self, runners: int) -> None:
        if self.rate and (share := self.rate / max(runners, 1)) != self._share:
            self._fill()
            self._tokens *= min(1.0, share / self._share)
            self._share = share
            self._on_token()

    def is_open(self) -> bool:
        if self.in_flight >= min(self._concurrency, self._ceiling):
            return False
        if not self.rate:
            return True
        self._fill()
        if self._tokens < 1 and self._token_timer is None:
            seconds = (1 - self._tokens) / self._share
            self._token_timer = self._loop.call_later(seconds, self._on_token)
        return self._tokens >= 1

    def enter(self) -> None:
        self.in_flight += 1
        if self.rate:
            self._tokens -= 1

    def _fill(self) -> None:
        now, most = self._loop.time(), max(1.0, self._share * _BURST_SECONDS)
        self._tokens = min(most, self._tokens + (now - self._filled_at) * self._share)
        self._filled_at = now

    def _on_token(self) -> None:
        if self._token_timer:
            self._token_timer.cancel()
        self._token_timer = None
        self._opened(self)

    def note_shortage(self, participant: str, what_is_lacking: str) -> None:
        """One of the calls in flight could not be sent, so only the others fit for now."""
        self._ceiling, self.is_limited = self.in_flight - 1, True
        if self._recovery_timer is None:
            self._recovery_timer = self._loop.call_later(RECOVERY_SECONDS, self._recover)
        if self._log_limit.allows():
            log.warning("Calls to %s wait, and use no attempt: %s", participant, what_is_lacking)

    def _recover(self) -> None:
        if self.in_flight < self._ceiling:  # No call waits because of it.
            self._ceiling, self._recovery_timer = math.inf, None
        else:
            self._ceiling += self._ceiling // 2 + 1
            self._recovery_timer = self._loop.call_later(RECOVERY_SECONDS, self._recover)
        self._opened(self)

    def close(self) -> None:
        for timer in filter(None, (self._token_timer, self._recovery_timer)):
            timer.cancel()


class Suspects:
    """Keeps apart the calls that may kill this process. See `core.lines`.

    They begin one at a time, and each that does no harm makes room for two. So a crash hits only a
    few of them, and a runner that was merely killed twice is soon back at full speed.
    """

    def __init__(self, freed: Callable[[], None]) -> None:
        self._freed = freed
        self._loop = asyncio.get_running_loop()
        self._at_once = 1
        self._timers: dict[Hashable, asyncio.TimerHandle] = {}
        """By attempt. They also run for one that waits for a place, which may take any time."""
        self._is_alone = False
        self._seconds_left = SUSPECTS_SECONDS
        self._counted_at = self._loop.time()

    def room(self, *, alone: bool) -> int:
        if not self._timers:
            return 1 if alone else self._at_once
        return 0 if alone or self._is_alone else self._at_once - len(self._timers)

    def add(self, attempt: Hashable, *, alone: bool) -> None:
        self._count_time()
        seconds = self._seconds_left * _SHARE_OF_A_SUSPECT
        self._timers[attempt] = self._loop.call_later(seconds, self.remove, attempt)
        self._is_alone = alone

    def remove(self, attempt: Hashable) -> None:
        if attempt in self._timers:
            self._count_time()
            self._timers.pop(attempt).cancel()
            self._at_once += 1
            self._freed()

    def _count_time(self) -> None:
        """Time runs out only while there are suspects. Those after a quiet spell begin afresh."""
        now = self._loop.time()
        elapsed, self._counted_at = now - self._counted_at, now
        if self._timers:
            self._seconds_left = max(self._seconds_left - elapsed, 0.0)
        elif elapsed > _QUIET_SECONDS:
            self._seconds_left, self._at_once = SUSPECTS_SECONDS, 1
