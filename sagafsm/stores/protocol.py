"""What a store keeps, and what it must be able to do. A store knows no saga rules.

Times are seconds since the epoch. Heads, pages, bodies, inputs and data are JSON text that a
store gives back exactly as it got it.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import Literal, Protocol, runtime_checkable

import msgspec

SagaKey = tuple[str, int]
"""A saga's name and version."""

Verdict = Literal["pending", "accepted", "refused"]
HAS_MAIL = 0.0
"""The `due` of an instance for which a request waits. It puts the instance first in line."""


class Row(msgspec.Struct, gc=False):
    """An instance. `uid` is unique for ever and sorts by age; `id` only until a purge.

    A descendant's uid is its root's, a hyphen and more.
    """

    uid: str
    id: str
    saga: str
    version: int
    status: str
    state: str
    revision: int
    created: float
    updated: float
    head: str
    input: str
    data: str | None = None
    """None while it is the input. In a `Change`, None leaves it as it is."""
    due: float | None = None
    """When an instance that no runner owns next needs one."""
    owner: str | None = None


class Post(msgspec.Struct, frozen=True):
    """A request for an instance, by its id."""

    instance: str
    kind: str
    body: str
    sent: float
    expires: float
    """If the instance does not exist by then, the request becomes a dead letter."""
    token: str | None = None
    """Removes duplicates among the requests for one instance."""
    keep: bool = True
    """Whether someone may ask for the verdict. If not, it is deleted once judged."""


class Posted(msgspec.Struct, frozen=True):
    number: int
    instance: str
    kind: str
    body: str
    sent: float
    verdict: Verdict = "pending"
    reason: str | None = None


class DeadLetter(msgspec.Struct, frozen=True):
    at: float
    kind: str
    reason: str
    body: str
    instance: str | None = None
    name: str | None = None
    number: int = 0


class Outgoing(msgspec.Struct, frozen=True):
    """An event that a peer will publish. Only the SQL stores can be a peer's."""

    saga: str
    kind: str
    name: str | None
    body: str


class Effects(msgspec.Struct):
    spawns: list[Row] = []
    posts: list[Post] = []
    dead_letters: list[DeadLetter] = []
    verdicts: list[tuple[int, Verdict, str | None]] = []
    """Each a request's number, its verdict and the reason."""
    outgoing: list[Outgoing] = []


class Change(msgspec.Struct, gc=False):
    """An instance's next revision. The page and the effects are written only if the row is."""

    row: Row
    is_new: bool
    page: str
    effects: Effects | None = None


class Room(msgspec.Struct, frozen=True):
    """Claim up to `count` instances of this saga that are due by `until`, earliest first."""

    saga: SagaKey
    count: int
    until: float


class Claim(msgspec.Struct, frozen=True):
    uid: str
    id: str
    saga: str
    version: int
    revision: int


class Query(msgspec.Struct, frozen=True):
    """Newest first. `after` is the id of the previous page's last instance."""

    statuses: Collection[str] = ()
    saga: str | None = None
    version: int | None = None
    created_before: float | None = None
    id_prefix: str | None = None
    after: str | None = None
    limit: int | None = None


@runtime_checkable
class Store(Protocol):
    """Blocking, and safe to call from any thread.

    A method that writes is atomic and durable when it returns. One that raises
    `StoreUnavailable` may be called again, also if it had in fact gone through.
    """

    @property
    def identity(self) -> str:
        """32 hex digits, made up when the store was created."""

    def now(self) -> float:
        """The store's clock, without I/O."""

    def close(self) -> None: ...

    def create(self, row: Row, connection: object = None) -> Row | None:
        """Add an instance, or return the one that has its id. `connection` is the caller's."""

    def post(self, post: Post, connection: object = None) -> Posted:
        """Add a request, or return the one that has its token."""

    def commit(self, runner: str, changes: Sequence[Change], effects: Effects) -> set[str]:
        """Write everything in one transaction, and return the uids of the changes refused.

        A new row is refused if its id is taken. Any other is refused unless the stored one
        belongs to `runner` and is one revision behind. A repeat of a change is not refused.
        """

    def claim(self, runner: str, rooms: Sequence[Room]) -> tuple[list[Claim], list[Posted]]:
        """Take instances that are due and have no owner. A request makes its instance due.

        Also return, oldest first, every pending request for the instances just taken, and for
        those of the runner's others that have new ones. Expired requests for instances that do
        not exist become dead letters.
        """

    def release(self, runner: str, keep: Collection[str], due: float) -> None:
        """Give up the runner's instances, except for the uids in `keep`."""

    def heartbeat(self, runner: str, lease: float, *, reap: bool) -> int:
        """Renew the lease. With `reap`, free what belongs to runners without one, and count it."""

    def runners(self) -> int:
        """How many runners have a lease."""

    def rows(self, ids: Collection[str], statuses: Collection[str] = ()) -> list[Row]:
        """The instances with these ids and, if any are given, one of these statuses."""

    def ids(self, uids: Collection[str]) -> dict[str, str]: ...

    def load(
        self, uids: Collection[str], known: Mapping[str, int] | None = None
    ) -> list[tuple[Row, list[str]]]:
        """Instances, each with its pages in order: after its `known` revision, up to its own."""

    def find(self, query: Query) -> list[Row]: ...

    def counts(self, *, live: bool = False) -> dict[tuple[str, int, str], int]:
        """By saga, version and status. `live` leaves out completed and compensated ones."""

    def requests(self, id: str, number: int | None = None) -> list[Posted]:
        """The requests for an instance, oldest first, or only the one with this number."""

    def dead_letters(self, limit: int, before: int | None = None) -> list[DeadLetter]:
        """Newest first."""

    def purge(self, before: float, saga: str | None, *, dead_letters: bool = False) -> int:
        """Delete the families in which all has ended before then, and nothing is due or owned."""

    def save_definition(self, saga: SagaKey, text: str) -> None: ...

    def definitions(self) -> dict[SagaKey, str]: ...
