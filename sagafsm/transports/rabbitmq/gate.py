"""Lets a command run with no other beside it. The participants on one event loop share a gate."""

import asyncio
import contextlib
import weakref
from collections.abc import AsyncIterator, Iterator

_LONGEST_HOLD = 2.0


class Gate:
    """A command awaits `passed`, and is then in `running` until it has been settled."""

    def __init__(self) -> None:
        self.running: set[asyncio.Future[None]] = set()
        self._holds: set[asyncio.Future[None]] = set()
        """One for each lost command that is being replaced by a copy; see `held`."""
        self._is_open, self._turn = asyncio.Event(), asyncio.Lock()
        self._is_open.set()

    async def passed(self) -> None:
        if self._holds:
            await asyncio.wait(self._holds, timeout=_LONGEST_HOLD)
        while not self._is_open.is_set():
            await self._is_open.wait()

    @contextlib.contextmanager
    def held(self) -> Iterator[None]:
        """Start no command during this block, unless the block is slow."""
        hold = asyncio.get_running_loop().create_future()
        self._holds.add(hold)
        try:
            yield
        finally:
            self._holds.discard(hold)
            hold.set_result(None)

    @contextlib.asynccontextmanager
    async def closed(self, patience: float) -> AsyncIterator[bool]:
        """Start no command during this block. Gives whether those that ran have ended in time."""
        async with self._turn:
            self._is_open.clear()
            try:
                if self._holds:
                    await asyncio.wait(self._holds, timeout=_LONGEST_HOLD)
                if self.running:
                    await asyncio.wait(self.running, timeout=patience)
                yield not self.running
            finally:
                self._is_open.set()


_gates = weakref.WeakValueDictionary[asyncio.AbstractEventLoop, Gate]()


def shared_gate() -> Gate:
    return _gates.setdefault(asyncio.get_running_loop(), Gate())
