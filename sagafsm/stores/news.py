"""How those who share a store wake each other.

News is only a hint that it is worth reading the store. It can be lost, or be about nothing, so
whoever waits also polls. Its topic is `WORK`, or the id of an instance that has ended, is stuck
or has judged a request.
"""

import abc
import contextlib
import os
import threading
import time
import weakref
from collections.abc import Callable, Collection, Iterable

WORK = ""
"""The topic of a start, a request or anything else for a runner to take. No id is empty."""
CLOSING_SECONDS = 1.0
"""How long `close` waits for a thread."""

Wake = Callable[[], None]
"""Any thread may call it, and it must neither block nor raise."""


class News:
    """Carries news among the users of one store object. A subclass reaches other processes too."""

    def __init__(self) -> None:
        self.reset()
        _all_news.add(self)

    def reset(self) -> None:
        """Begin with no watcher and no thread, as a child process must."""
        # The garbage collector can end an abandoned wait on a thread that has this lock.
        self._lock = threading.RLock()
        self._watchers: dict[str, set[Wake]] = {}

    @property
    def watched_topics(self) -> int:
        return len(self._watchers)

    def watch(self, topic: str, wake: Wake) -> None:
        """Call `wake` at any news of the topic. Read the store after this, so as to miss none."""
        with self._lock:
            self._watchers.setdefault(self._key_of(topic), set()).add(wake)

    def unwatch(self, topic: str, wake: Wake) -> None:
        key = self._key_of(topic)
        with self._lock:
            wakes = self._watchers.get(key, set())
            wakes.discard(wake)
            if not wakes:
                self._watchers.pop(key, None)

    def announce(self, topics: Collection[str], *, is_urgent: bool = True) -> None:
        """Tell all watchers of something that has been committed. It never blocks or fails."""
        self._wake(map(self._key_of, topics))
        self.tell_others(topics, is_urgent=is_urgent)

    def tell_others(self, topics: Collection[str], *, is_urgent: bool) -> None:
        """Tell only other processes. What is not urgent may wait a moment for more to gather."""

    def close(self) -> None:
        """Let go of any thread and connection."""

    def _key_of(self, topic: str) -> str:
        """The name under which a topic travels."""
        return topic

    def _keys(self) -> list[str]:
        with self._lock:
            return list(self._watchers.copy())

    def _wake(self, keys: Iterable[str]) -> None:
        with self._lock:
            wakes = {wake for key in keys for wake in tuple(self._watchers.get(key, ()))}
        for wake in wakes:
            wake()


class FollowedNews(News, abc.ABC):
    """A thread follows the database for as long as anyone watches, and a little longer."""

    lingers_for: float
    """For so many seconds the thread waits for another watcher."""

    def reset(self) -> None:
        super().reset()
        self._thread: threading.Thread | None = None
        self._stop = threading.Event()
        self._watched_at = 0.0

    @abc.abstractmethod
    def _follow(self, stop: threading.Event) -> None:
        """Wake the watchers, for as long as `_goes_on`."""

    def watch(self, topic: str, wake: Wake) -> None:
        with self._lock:
            super().watch(topic, wake)
            self._watched_at = time.monotonic()
            if self._thread is None:
                self._stop = threading.Event()
                self._thread = started_thread(self._follow, self._stop)

    def _goes_on(self, stop: threading.Event) -> bool:
        with self._lock:
            if self._watchers:
                self._watched_at = time.monotonic()
            elif not stop.is_set() and time.monotonic() > self._watched_at + self.lingers_for:
                self.stop_following()
        return not stop.is_set()

    def stop_following(self) -> None:
        """Tell the thread to end. This does not wait for it."""
        with self._lock:
            self._stop.set()
            self._thread = None

    def close(self) -> None:
        thread = self._thread
        self.stop_following()
        if thread:
            thread.join(CLOSING_SECONDS)


def started_thread(target: Callable[..., None], *arguments: object) -> threading.Thread | None:
    """None if the process can have no more threads. Polling then has to do."""
    with contextlib.suppress(RuntimeError, MemoryError):
        thread = threading.Thread(target=target, args=arguments, name="sagafsm-news", daemon=True)
        thread.start()
        return thread
    return None


_all_news: "weakref.WeakSet[News]" = weakref.WeakSet()


def _reset_after_fork() -> None:
    for news in _all_news:
        news.reset()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_reset_after_fork)
