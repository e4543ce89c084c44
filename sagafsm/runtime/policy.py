"""The points at which a peer differs from a runner that coordinates its sagas alone."""

import contextlib
from collections.abc import Callable, Container, Iterable, Mapping
from typing import NamedTuple

from sagafsm.core.events import Trigger
from sagafsm.core.machine import Machine
from sagafsm.definition import Definition
from sagafsm.errors import SagaError
from sagafsm.messages import Command
from sagafsm.runtime.inflight import ActiveInstance, Saving
from sagafsm.runtime.retry import StoreRetry
from sagafsm.stores.protocol import Claim, Posted, SagaKey, Store
from sagafsm.validation import runnable


class ScreenedRequests(NamedTuple):
    to_judge: Iterable[Posted]
    """In the order in which the core is to get them."""
    refused: Iterable[tuple[Posted, str]] = ()
    """Each with the reason."""


class Policy:
    """A runner calls these methods, and knows nothing else about peers.

    As written here they are orchestration: the runner reaches every participant, and an instance
    never leaves its store. `choreography.policy.Choreography` is the other policy.
    """

    reachable: Container[str] | None = None
    """The participants that this runner may call, or None for all."""

    @property
    def trouble(self) -> str | None:
        """Why a broker that the policy uses is out of reach, or None."""
        return None

    def checked_definitions(
        self, sagas: Iterable[object], participants: Mapping[str, object]
    ) -> dict[SagaKey, Definition]:
        """The definitions to run. Raises `DefinitionError` if they cannot run here."""
        return runnable(sagas, participants)

    def prepare(self, store: Store, definitions: Mapping[SagaKey, Definition]) -> None:
        """Called in a thread when the runner starts, before it writes to the store."""

    async def open(self, stack: contextlib.AsyncExitStack, poll_soon: Callable[[], None]) -> None:
        """Called before any instance runs. What it puts on `stack` closes after the last commit."""

    def diverts_start(self, instance: ActiveInstance, event: Trigger) -> bool:
        """Whether an instance that has not begun must be saved as it is, without this event."""
        return False

    def amend_command(self, machine: Machine, command: Command) -> Command:
        """The command as its handler is to get it."""
        return command

    def screen(self, requests: Iterable[Posted]) -> ScreenedRequests:
        """Sort an instance's stored requests before the core judges them."""
        return ScreenedRequests(requests)

    def before_change(self, instance: ActiveInstance) -> None:
        """Called before an instance's next change is made from it. It may alter the head."""

    def amend_change(self, saving: Saving) -> None:
        """Called with that change. It may add effects to it."""

    async def before_commit(self, retry: StoreRetry) -> None:
        """Called before a group of changes is written. It may read the store, and add effects."""

    def after_commit(self) -> None:
        """Called once that group is in the store."""

    def take_copy(self, claim: Claim, holder: str, requests: list[Posted]) -> None:
        """A poll has claimed a row that is only a copy, because peer `holder` has the instance."""
        # `Intake` puts this text after "Instances of saga ... are left untouched:".
        raise SagaError("they are copies in a peer's or an observer's store")

    async def after_poll(self, runner: str, retry: StoreRetry) -> None:
        """Called at the end of each poll. It may write to the store."""
