"""Tells a connection that has gone silent from a statement that takes long.

TCP cannot tell: a proxy, or the kernel of a frozen server, acknowledges what nobody reads. A fixed
timeout cannot either, because a migration is as quiet as a dead link. So when an answer is slow to
come, the server is asked on a new connection whether it is working on the statement.
"""

import dataclasses
import math
import selectors
import threading
import time
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import Future
from typing import Any, TypeVar

import psycopg

T = TypeVar("T")

ASK_AFTER_SECONDS = 3.0
"""The silence after which the server is asked, and the pause between two questions."""
POOLED_SECONDS = 10.0
"""A pooler may keep a statement in its queue, where the server knows nothing of it."""
UNANSWERED_SECONDS = 15.0
"""The silence after which a connection is given up if the server cannot be asked either."""
_SLOWEST_CHARACTERS_A_SECOND = 250_000
_LONGEST_UPLOAD_SECONDS = 20.0
"""A large statement can sit in buffers on its way, for up to this long."""
_QUICK_WAIT_SECONDS = 0.05
# These two need no descriptor of their own, and only Windows lacks the first.
Selector = getattr(selectors, "PollSelector", selectors.SelectSelector)


class Silent(psycopg.OperationalError):
    """The server's answer will not come, or not in time."""


@dataclasses.dataclass
class Watch:
    """What is needed to judge the waits of one connection."""

    is_at_work: Callable[[float], bool] | None = None
    """Asks the server about a statement that was sent so many seconds ago. It blocks."""
    is_pooled: bool = False
    deadline: float = math.inf
    """When to give up even on a server that is at work, by `time.monotonic`."""
    sent: Sequence[object] = ()
    """The latest statement's values."""

    def over(self, steps: Generator[Any, Any, T], socket: int) -> Generator[Any, Any, T]:
        """Pass on the driver's waits for its socket. Each ends, ready or not, within 0.1 s."""
        began = woke_at = time.monotonic()
        silence = None
        try:
            wanted = next(steps)
            while True:
                ready = yield wanted
                slept_at, woke_at = woke_at, time.monotonic()
                if ready and (
                    woke_at - slept_at < _QUICK_WAIT_SECONDS or _is_ready(socket, wanted)
                ):
                    silence = None
                else:
                    silence = silence or _Silence(self, began)
                    silence.judge()
                wanted = steps.send(ready)
        except StopIteration as end:
            return end.value  # type: ignore[no-any-return]


def _is_ready(socket: int, events: int) -> bool:
    """Some releases of psycopg 3.2 call a socket ready when their wait for it has timed out."""
    with Selector() as selector:
        selector.register(socket, events)
        return bool(selector.select(0))


class _Silence:
    """A spell in which no byte has moved."""

    def __init__(self, watch: Watch, began: float) -> None:
        self._watch, self._began = watch, began
        size = sum(len(each) for each in watch.sent if isinstance(each, str))
        upload = min(size / _SLOWEST_CHARACTERS_A_SECOND, _LONGEST_UPLOAD_SECONDS)
        arrived_at = time.monotonic() + upload
        self._ask_at = arrived_at + (POOLED_SECONDS if watch.is_pooled else ASK_AFTER_SECONDS)
        self._give_up_at = arrived_at + UNANSWERED_SECONDS
        self._question: Future[bool] | None = None

    def judge(self) -> None:
        """Raise `Silent` if it is time to give up. This does not block."""
        now, is_at_work = time.monotonic(), self._watch.is_at_work
        if self._question and self._question.done():
            question, self._question = self._question, None
            self._ask_at = now + ASK_AFTER_SECONDS
            if question.exception() is None:
                # A server that has only just finished gets a moment for its answer to arrive.
                more = UNANSWERED_SECONDS if question.result() else ASK_AFTER_SECONDS / 3
                self._give_up_at = now + more
        if now > min(self._give_up_at, self._watch.deadline):
            raise Silent(f"the server has not answered for {now - self._began:.0f} s")
        if is_at_work and self._question is None and now > self._ask_at:
            self._question = on_own_thread(lambda: is_at_work(time.monotonic() - self._began))


class WatchedConnection(psycopg.Connection[Any]):
    watch: Watch

    def wait(self, gen: Generator[Any, Any, T], *arguments: Any, **options: Any) -> T:
        return super().wait(self.watch.over(gen, self.pgconn.socket), *arguments, **options)


class WatchedAsyncConnection(psycopg.AsyncConnection[Any]):
    watch: Watch

    def wait(self, gen: Generator[Any, Any, T], *arguments: Any, **options: Any) -> Any:
        return super().wait(self.watch.over(gen, self.pgconn.socket), *arguments, **options)


def on_own_thread(function: Callable[[], T]) -> Future[T]:
    """Call a function that may block for longer than its caller can wait."""
    future: Future[T] = Future()

    def call() -> None:
        try:
            future.set_result(function())
        except Exception as error:
            future.set_exception(error)

    try:
        threading.Thread(target=call, name="sagafsm", daemon=True).start()
    except RuntimeError:  # The process can have no more threads, and must still reach its store.
        call()
    return future
