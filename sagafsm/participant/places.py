"""The places in which a served participant's handlers run."""

import asyncio
from collections import Counter, OrderedDict, defaultdict

from sagafsm.support.shares import may_take_place


class Places:
    """Bounds the handlers that run at once, and keeps the last places from one that has many."""

    def __init__(self, size: int, *, is_shared: bool) -> None:
        self._size, self._is_shared = size, is_shared
        self._free = size
        self._held: Counter[str] = Counter()
        self._lines: dict[str, OrderedDict[asyncio.Future[None], None]] = defaultdict(OrderedDict)
        self._returns: Counter[str] = Counter()
        self._hanging: set[str] = set()
        """The handlers that gave no place back during the whole of a wait, and have not since."""

    def take(self, handler: str) -> bool:
        """Take a place if there is one for this handler. Then none of its calls is waiting."""
        held = self._held[handler] if self._is_shared else 0
        if not may_take_place(held, self._free, self._size):
            return False
        self._held[handler] += 1
        self._free -= 1
        return True

    def is_wait_in_vain(self, handler: str) -> bool:
        """Whether this handler hangs, while there are places that others could use."""
        return self._free > 0 and handler in self._hanging

    async def wait_for(self, handler: str, seconds: float) -> bool:
        """Wait in line after `take` has failed, and return whether a place was given in time."""
        given = asyncio.get_running_loop().create_future()
        self._lines[handler][given] = None
        returns = self._returns[handler]
        try:
            await asyncio.wait([given], timeout=seconds)
        except BaseException:
            if given.done():
                self.give_back(handler)
            raise
        finally:
            self._lines[handler].pop(given, None)
        if not given.done() and self._held[handler] and self._returns[handler] == returns:
            self._hanging.add(handler)
        return given.done()

    def give_back(self, handler: str) -> None:
        """Free a place. The handler that holds the fewest goes first, and equals take turns."""
        self._returns[handler] += 1
        self._hanging.discard(handler)
        self._held[handler] -= 1
        self._free += 1
        waiting = [name for name, line in self._lines.items() if line]
        for name in sorted(waiting, key=self._held.__getitem__):
            while self._lines[name] and self.take(name):
                line = self._lines[name] = self._lines.pop(name)
                line.popitem(last=False)[0].set_result(None)
