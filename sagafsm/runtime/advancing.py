"""What `Runner.advance` does: it moves a virtual clock from one due time to the next."""

import asyncio
from collections.abc import Awaitable, Callable, Collection

from sagafsm.stores.clocks import Clock, Due, FollowsAClock
from sagafsm.stores.protocol import SagaKey
from sagafsm.support.threads import in_thread

_LOOK_AGAIN_SECONDS = 0.01


class Advancer:
    """`come_to_rest` returns once the runner has nothing to do at the present time."""

    def __init__(
        self,
        clock: Clock,
        store: FollowsAClock,
        sagas: Collection[SagaKey],
        come_to_rest: Callable[[], Awaitable[None]],
    ) -> None:
        self._clock, self._store, self._sagas = clock, store, sagas
        self._runner_at_rest = come_to_rest
        self._one_at_a_time = asyncio.Lock()

    async def advance(self, seconds: float) -> None:
        async with self._one_at_a_time:
            end = self._clock.timestamp() + seconds
            revisions: dict[str, int] = {}
            # An instance that the runner cannot run falls due again and again, and never changes.
            unchanged: set[str] = set()
            await self._come_to_rest()
            while (due := await in_thread(self._next_due, unchanged)) and due.time <= end:
                if revisions.get(due.uid) == due.revision:
                    unchanged.add(due.uid)
                    continue
                revisions[due.uid] = due.revision
                self._clock.move_to(due.time)
                await self._come_to_rest()
            self._clock.move_to(end)
            await self._come_to_rest()

    async def _come_to_rest(self) -> None:
        """Time also waits for the calls of other runners, and for the lease of one that died."""
        await self._runner_at_rest()
        while await in_thread(lambda: any(map(self._store.is_any_owned, self._sagas))):
            await asyncio.sleep(_LOOK_AGAIN_SECONDS)
            await self._runner_at_rest()

    def _next_due(self, passed_over: Collection[str]) -> Due | None:
        found = (self._store.next_due(saga, passed_over) for saga in self._sagas)
        return min(filter(None, found), default=None)
