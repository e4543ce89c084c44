"""The order saga without a coordinator: a peer for each service, on a bus in memory.

python -m definitions.peers
"""

import asyncio
import contextlib
import functools

from definitions import order
from sagafsm import Event, MemoryBus, Peer


def show(peer: str, event: Event) -> None:
    if event.kind in ("succeeded", "rejected"):
        print(f"{peer:>10}: {event.name} {event.kind}")


async def main() -> None:
    bus, peers = MemoryBus(), {}
    async with contextlib.AsyncExitStack() as stack:
        for name, handlers in order.participants.items():
            listener = functools.partial(show, name)
            peer = Peer([order.OrderSaga], name, handlers, bus, ":memory:", listener)
            peers[name] = await stack.enter_async_context(peer)
        instance = await peers["orders"].run(order.OrderSaga, order.sample)
    print(f"The order is {instance.status}.")


if __name__ == "__main__":
    asyncio.run(main())
