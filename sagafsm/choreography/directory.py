"""What a peer knows about the versions of its sagas: from its code, its store and other peers.

The starts that pass through bring what other peers know. `core.peer_ids` has the rules.
"""

from collections import defaultdict
from collections.abc import Mapping

from msgspec.structs import replace

from sagafsm import codec
from sagafsm.choreography import notes
from sagafsm.core import handover, peer_ids
from sagafsm.core.peer_ids import Contender, Route, Versions
from sagafsm.definition import Definition
from sagafsm.definition.serialization import from_json
from sagafsm.errors import DefinitionError
from sagafsm.stores.peer_protocol import PeerStore, PeerTransaction
from sagafsm.stores.protocol import Query, SagaKey, Store


class Directory:
    def __init__(
        self,
        peer: str,
        store: Store,
        peer_store: PeerStore,
        definitions: Mapping[SagaKey, Definition],
    ) -> None:
        """Raises `DefinitionError` if one id could run twice with these definitions."""
        self._peer, self._definitions = peer, definitions
        self._known: dict[str, Versions] = defaultdict(Versions)
        for saga in {name for name, _ in definitions}:
            for learnt in notes.VERSIONS.read(peer_store, saga):
                self._remember(saga, learnt)
        for (saga, version), text in store.definitions().items():
            self._add(saga, version, handover.peers(from_json(text)), is_in_use=False)
        for definition in definitions.values():
            self._refuse_if_unsafe(definition, store)
        for (saga, version), definition in definitions.items():
            self._add(saga, version, handover.peers(definition), is_in_use=True)

    def definition(self, saga: SagaKey) -> Definition | None:
        """This peer's own definition of that version, if it has one."""
        return self._definitions.get(saga)

    def known(self, saga: str) -> Versions:
        return self._known[saga]

    def is_repeat(self, start: Contender, of: Contender) -> bool:
        """Whether a start repeats another, also if a release has added a field in between."""
        if start.saga != of.saga:
            return False
        return peer_ids.is_same_start(start, of) or any(
            codec.same_input(of.input, codec.Verbatim(start.input), definition.data_type)
            for definition in self._definitions.values()
            if definition.name == start.saga
        )

    def learn(self, transaction: PeerTransaction, saga: str, route: Route) -> None:
        """Keep what a start knows as it leaves this peer, or begins here."""
        learnt = peer_ids.learnt_from(self._peer, route)
        # The store is asked, and not the memory, because an earlier try may have been rolled back.
        if learnt not in notes.VERSIONS.read(transaction, saga):
            notes.VERSIONS.add(transaction, saga, learnt)
        self._remember(saga, learnt)

    def _remember(self, saga: str, learnt: Versions) -> None:
        known = peer_ids.merged(self._known[saga], learnt)
        self._known[saga] = replace(known, surveyed=known.surveyed | learnt.surveyed)

    def _add(self, saga: str, version: int, names: list[str], *, is_in_use: bool) -> None:
        """Note the peers of a definition that is here. That outranks what other peers said."""
        if names:
            known = self._known[saga]
            in_use = known.in_use | {version} if is_in_use else known.in_use
            self._known[saga] = replace(known, peers=known.peers | {version: names}, in_use=in_use)

    def _refuse_if_unsafe(self, definition: Definition, store: Store) -> None:
        saga, version, names = definition.name, definition.version, handover.peers(definition)
        if not names:
            return
        began_at = peer_ids.first_peer(version, self._known[saga])
        if began_at not in (None, names[0]) and store.find(Query((), saga, version, limit=1)):
            raise DefinitionError(
                f"Saga '{saga}' version {version} has begun at '{began_at}', and would begin at "
                f"'{names[0]}', so one id could run at both. Fix: keep the old class as it was, "
                "and make the change in a copy with the next version=."
            )
        newer = peer_ids.never_meets(version, names, self._known[saga])
        if newer and self._peer in names:
            raise DefinitionError(
                f"Saga '{saga}' version {version} is new to these peers, and version {newer}, "
                "which begins at another peer, has run already, so one id could run as both. "
                f"Fix: give it a version= above {newer}."
            )
