"""Connections that several participants draw on: the process's sockets, or a client's pool."""

import sys
import weakref


class Pool:
    """Counts open requests, so that no participant can take them all.

    A participant may open another while it holds fewer than are left. One that hangs therefore
    ends up with half of the pool, two with a third each, and the rest stays free for the others.
    Runners on several threads share a pool, so it is made of sets, whose changes are atomic.
    """

    def __init__(self, what: str, size: int) -> None:
        self.what, self.size = what, size
        self.spare = 0
        """Places beyond `size`, in equal parts, for when many hang at once and nothing is left."""
        self.users: weakref.WeakSet[object] = weakref.WeakSet()
        self.requests: set[object] = set()

    def room_for(self, held: int) -> int:
        """Above 0 if a user that holds so many may open another, below 0 if it has too many."""
        left = self.size - len(self.requests)
        if len(self.users) <= 1:
            return left
        return max(left, self.spare // len(self.users), 1) - held


def open_files_limit() -> int:
    """How many files and sockets this process may have open."""
    if sys.platform != "win32":
        import resource

        if (limit := resource.getrlimit(resource.RLIMIT_NOFILE)[0]) > 0:
            return limit
    return 65_536  # The system sets no limit.


_sockets = Pool("this process's sockets (raise `ulimit -n` for more)", 0)
_sockets.users.add(_sockets)  # This stands for the rest of the program, which needs sockets too.
_of_clients: weakref.WeakKeyDictionary[object, Pool] = weakref.WeakKeyDictionary()


def of_process() -> Pool:
    """The sockets for requests. The rest of the limit is left for the store and the app."""
    limit = open_files_limit()
    _sockets.size, _sockets.spare = limit * 3 // 4, limit // 8
    return _sockets


def of_client(client: object, size: int) -> Pool:
    """The connections of a user's client, which several transports may have been given."""
    return _of_clients.setdefault(client, Pool("the connections of your client=", size))
