"""What a store can offer to make a runner's commits quicker."""

from typing import Protocol, runtime_checkable

from sagafsm.stores.protocol import Change


class Shortcut(Protocol):
    """Commits a lone change that has no effects, from the event loop and without a thread."""

    async def commit(self, runner: str, change: Change) -> bool:
        """False says nothing: the runner then repeats it through `Store.commit`."""

    def close(self) -> None: ...


@runtime_checkable
class Server(Protocol):
    """A store whose commits need no Python while they run, so a runner works meanwhile."""

    def shortcut(self) -> Shortcut | None: ...
