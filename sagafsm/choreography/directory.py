"""What a peer knows about the versions of its sagas: from its code, its store and other peers.

The starts that pass through bring what other peers know. `sagafsm.core.handover` has the rules.
"""

from collections import defaultdict
from collections.abc import Mapping

from msgspec.structs import replace

from sagafsm.choreography import notes
from sagafsm.core import handover
from sagafsm.core.handover import Route, Versions
from sagafsm.definition import Definition
from sagafsm.definition.serialization import from_json
from sagafsm.errors import DefinitionError
from sagafsm.stores.protocol import Query, SagaKey
from sagafsm.stores.sql.session import Session
from sagafsm.stores.sql.store import SqlStore


class Directory:
    def __init__(
        self, peer: str, store: SqlStore, definitions: Mapping[SagaKey, Definition]
    ) -> None:
        """Raises `DefinitionError` if one id could run twice with these definitions."""
        self._peer = peer
        self._known: dict[str, Versions] = defaultdict(Versions)
        with store.reading() as session:
            for saga in {name for name, _ in definitions}:
                for lesson in notes.read(session, notes.VERSIONS, saga, Versions):
                    self._remember(saga, lesson)
        for (saga, version), text in store.definitions().items():
            self._add(saga, version, handover.peers(from_json(text)), is_in_use=False)
        for definition in definitions.values():
            self._refuse_if_unsafe(definition, store)
        for (saga, version), definition in definitions.items():
            self._add(saga, version, handover.peers(definition), is_in_use=True)

    def known(self, saga: str) -> Versions:
        return self._known[saga]

    def first_peer(self, saga: str, version: int) -> str | None:
        """None for a saga that calls no participant."""
        return next(iter(self._known[saga].peers.get(version, ())), None)

    def learn(self, session: Session, saga: str, route: Route) -> None:
        """Keep what a start knows as it leaves this peer, or begins here."""
        version, peers = route.version, route.known.peers
        lesson = Versions(peers)
        if version in route.known.surveyed:
            is_back = not route.to_ask and peers[version][0] == self._peer
            surveyed = frozenset([version] if is_back else [])
            lesson = Versions(peers, surveyed=surveyed, aware_of={version: frozenset(peers)})
        # The store is asked, and not the memory, because an earlier try may have been rolled back.
        if lesson not in notes.read(session, notes.VERSIONS, saga, Versions):
            notes.add(session, notes.VERSIONS, saga, lesson)
        self._remember(saga, lesson)

    def _remember(self, saga: str, lesson: Versions) -> None:
        known = handover.merged(self._known[saga], lesson)
        self._known[saga] = replace(known, surveyed=known.surveyed | lesson.surveyed)

    def _add(self, saga: str, version: int, names: list[str], *, is_in_use: bool) -> None:
        """A definition that this peer has itself outranks what it was told."""
        if names:
            known = self._known[saga]
            in_use = known.in_use | {version} if is_in_use else known.in_use
            self._known[saga] = replace(known, peers=known.peers | {version: names}, in_use=in_use)

    def _refuse_if_unsafe(self, definition: Definition, store: SqlStore) -> None:
        saga, version, names = definition.name, definition.version, handover.peers(definition)
        if not names:
            return
        was = self.first_peer(saga, version)
        if was not in (None, names[0]) and store.find(Query((), saga, version, limit=1)):
            raise DefinitionError(
                f"Saga '{saga}' version {version} has begun at '{was}', and would begin at "
                f"'{names[0]}', so one id could run at both. Fix: keep the old class as it was, "
                "and make the change in a copy with the next version=."
            )
        newer = handover.never_meets(version, names, self._known[saga])
        if newer and self._peer in names:
            raise DefinitionError(
                f"Saga '{saga}' version {version} is new to these peers, and version {newer}, "
                "which begins at another peer, has run already, so one id could run as both. "
                f"Fix: give it a version= above {newer}."
            )
