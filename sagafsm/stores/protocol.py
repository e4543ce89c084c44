"""What a store keeps, and what it must be able to do. A store knows no saga rules.

An instance is one row and a journal, which has a page for each revision. A runner claims the
instances that are due, and owns them until it lets them go or its lease lapses. Only the owner can
commit. Everyone else posts a request, which the owner judges.

Times are seconds since the epoch. Heads, pages, bodies, inputs and data are JSON text that a
store gives back exactly as it got it.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import Literal, NamedTuple, Protocol, runtime_checkable

import msgspec

SagaKey = tuple[str, int]
"""A saga's name and version."""

Verdict = Literal["pending", "accepted", "refused"]
HAS_MAIL = 0.0
"""The `due` of an instance for which a request waits. It puts the instance first in line."""
NOT_LIVE = frozenset(("completed", "compensated"))
"""The statuses that most of a store's instances have. All others are live, and quick to find."""


class Row(msgspec.Struct, gc=False):
    """An instance as it is stored.

    Its `uid` is unique for ever, and sorts by age. Its `id` is the user's name for it, and can be
    used again after a purge. A descendant's uid starts with its root's uid and a hyphen.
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
    """A store that cannot read a row's texts gives an empty head, which marks it as damaged."""
    input: str
    data: str | None = None
    """None while the data equals the input. In a `Change`, None keeps the stored data."""
    due: float | None = None
    """When an instance that no runner owns next needs one."""
    owner: str | None = None
    """The runner that has claimed it."""


class Post(msgspec.Struct, frozen=True):
    """A request to store, such as a signal or a cancel. `instance` is the id that it is for."""

    instance: str
    kind: str
    body: str
    sent: float
    expires: float
    """If the instance does not exist by then, the request becomes a dead letter."""
    token: str | None = None
    """A later request with this token, for the same instance, is a duplicate and is not stored."""
    keep: bool = True
    """Whether someone may ask for the verdict. If not, it is deleted once judged."""


class Posted(msgspec.Struct, frozen=True):
    """A stored request, with the number that the store gave it and a runner's verdict."""

    number: int
    instance: str
    kind: str
    body: str
    sent: float
    verdict: Verdict = "pending"
    reason: str | None = None


class DeadLetter(msgspec.Struct, frozen=True):
    """A request or message that could not be used, and is kept for a person to look at."""

    at: float
    kind: str
    reason: str
    body: str
    instance: str | None = None
    name: str | None = None
    number: int = 0
    """The store sets it, in ascending order."""

    def __repr__(self) -> str:
        """It leaves out the body, and the reason, which can quote the body."""
        shown = ("number", "at", "kind", "instance", "name")
        return f"DeadLetter({', '.join(f'{name}={getattr(self, name)!r}' for name in shown)})"


class Outgoing(msgspec.Struct, frozen=True):
    """An event that a peer will publish. Only the SQL stores can be a peer's."""

    saga: str
    kind: str
    name: str | None
    body: str


class Line(NamedTuple):
    """The calls of one saga and one kind that wait for their turn at one participant."""

    saga: str
    version: int
    participant: str
    kind: str


class Standing(msgspec.Struct, frozen=True):
    """All the lines in which an instance stands from now on, and since when it stands in each."""

    uid: str
    since: dict[Line, float]


class Indexed(msgspec.Struct, frozen=True):
    """The values that an instance's indexed fields have from now on, by the fields' names."""

    uid: str
    values: dict[str, str]


class Reference(msgspec.Struct, frozen=True):
    """The other side's id for a pending call. It stays with the first call that gives it."""

    reference: str
    uid: str
    key: str
    if_taken: Post
    """The request to store if a call with another key has the reference."""


class Ticket(msgspec.Struct, frozen=True):
    """The keys that an instance asks for from now on. With none, it releases what it had."""

    uid: str
    keys: tuple[str, ...]
    kind: str
    body: str
    """With `kind`, the request to post once it has them. The same body again is the same ticket."""
    goes_first: bool = False
    """It stands before all tickets that lack this."""


class Effects(msgspec.Struct):
    """What a commit writes besides rows and pages. `spawns` are the rows of new children."""

    spawns: list[Row] = []
    posts: list[Post] = []
    dead_letters: list[DeadLetter] = []
    verdicts: list[tuple[int, Verdict, str | None]] = []
    """Each holds a request's number, its verdict and the reason."""
    outgoing: list[Outgoing] = []
    lines: list[Standing] = []
    """Only a store that is a `lines.KeepsLines` gets these."""
    references: list[Reference] = []
    """A store that is no `references.KeepsReferences` ignores these."""
    indexed: list[Indexed] = []
    """Only a store that is an `indexes.KeepsIndexes` gets these."""
    tickets: list[Ticket] = []
    """Only a store that is a `locks.KeepsLocks` gets these."""


class Change(msgspec.Struct, gc=False):
    """An instance's next revision. The page and the effects are written only if the row is."""

    row: Row
    is_new: bool
    page: str
    effects: Effects | None = None


class Room(msgspec.Struct, frozen=True):
    """A runner's room for one saga: up to `count` instances that are due by `until`.

    Those that are due earliest are claimed first. A store may put those that unwind before them.
    """

    saga: SagaKey
    count: int
    until: float


class Claim(msgspec.Struct, frozen=True):
    """An instance that a runner has just taken. The revision shows whether it has a fresh copy."""

    uid: str
    id: str
    saga: str
    version: int
    revision: int


class Query(msgspec.Struct, frozen=True):
    """Which instances to find, newest first. `after` is the last id of the previous page."""

    statuses: Collection[str] = ()
    saga: str | None = None
    version: int | None = None
    created_before: float | None = None
    id_prefix: str | None = None
    after: str | None = None
    limit: int | None = None
    state: str | None = None
    """Only a store that is an `indexes.KeepsIndexes` need heed this and the fields below."""
    before_uid: str | None = None
    where: Mapping[str, Sequence[str]] = {}
    """For some indexed fields, the values that each may have. It needs `saga` and `version`."""


@runtime_checkable
class Store(Protocol):
    """What runners and clients need of a store. Its methods block, and any thread may call them.

    A method that writes is atomic and durable when it returns. One that raises
    `StoreUnavailable` may be called again, also if it had in fact gone through.
    """

    @property
    def identity(self) -> str:
        """32 hex digits, made up when the store was created."""

    def now(self) -> float:
        """The store's clock. On an event loop's thread, this does no I/O."""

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
        """Give up the runner's instances and make them `due`, except for the uids in `keep`.

        One that another transaction has locked may be left for the next call.
        """

    def heartbeat(self, runner: str, lease: float, *, reap: bool) -> int:
        """Renew the runner's lease for `lease` seconds.

        With `reap`, also free the instances of runners that have no lease, and return how many.
        """

    def runners(self) -> int:
        """How many runners have a lease."""

    def rows(self, ids: Collection[str], statuses: Collection[str] = ()) -> list[Row]:
        """The instances with these ids and, if any are given, one of these statuses."""

    def ids(self, uids: Collection[str]) -> dict[str, str]:
        """The id for each of these uids. Unknown ones are left out."""

    def load(
        self, uids: Collection[str], known: Mapping[str, int] | None = None
    ) -> list[tuple[Row, list[str]]]:
        """The instances with these uids, each with its pages in order, up to the row's revision.

        `known` gives, by uid, a revision that the caller has. Only later pages are then returned.
        """

    def find(self, query: Query) -> list[Row]:
        """The instances that meet every condition of the query, newest first."""

    def counts(self, *, live: bool = False) -> dict[tuple[str, int, str], int]:
        """Count by saga, version and status. `live` leaves out completed and compensated ones."""

    def requests(self, id: str, number: int | None = None) -> list[Posted]:
        """The requests for an instance, oldest first, or only the one with this number."""

    def dead_letters(self, limit: int, before: int | None = None) -> list[DeadLetter]:
        """The newest dead letters or, with `before`, the newest that have a lower number."""

    def purge(self, before: float, saga: str | None, *, dead_letters: bool = False) -> int:
        """Delete each root with its descendants, and count the instances deleted.

        A family stays unless all its members ended by `before`, and none is due, is owned or has a
        pending request. `saga` is the root's. With `dead_letters`, those as old are deleted too.
        """

    def save_definition(self, saga: SagaKey, text: str) -> None:
        """Keep a definition's JSON in place of any earlier one, for tools that lack its class."""

    def definitions(self) -> dict[SagaKey, str]: ...
