"""What a runner knows of the other releases that use its store, or have used it.

During a rolling deploy, and after a rollback, one version of a saga has several editions. A runner
leaves an instance to another edition where that can serve it better, and makes sure that the
instances which another edition left at rest get its own new timers and waits.
"""

import logging
import math
from collections.abc import Mapping

import attrs

from sagafsm.client.definitions import editions_in
from sagafsm.codec.schema import shape_of
from sagafsm.core import edits
from sagafsm.core.edits import Breach
from sagafsm.core.machine import Machine
from sagafsm.definition import Definition
from sagafsm.definition.graph import Paths
from sagafsm.definition.serialization import from_json, to_json
from sagafsm.runtime.stranding import stranded
from sagafsm.stores.editions import Edition, fingerprint_of
from sagafsm.stores.protocol import SagaKey, Store
from sagafsm.validation import refuse_errors
from sagafsm.validation.findings import finding

log = logging.getLogger("sagafsm.runner")


@attrs.define
class KnownEdition:
    """An edition that is in the store. Its definition was read from JSON, and cannot run."""

    definition: Definition
    paths: Paths
    live_until: float


class Releases:
    """`register`, `renew` and `refresh` use the store, so call them in a thread."""

    def __init__(
        self, store: Store, definitions: Mapping[SagaKey, Definition], lease_seconds: float
    ) -> None:
        self._store, self._editions, self._lease = store, editions_in(store), lease_seconds
        self.definitions = definitions
        self._paths = {key: Paths(definition) for key, definition in definitions.items()}
        self._own: dict[SagaKey, str] = {}
        """The fingerprints of this runner's own editions."""
        self._known: dict[SagaKey, dict[str, KnownEdition]] = {key: {} for key in definitions}
        """All editions of this runner's sagas by their fingerprints, oldest first."""
        self._fingerprints_read: set[str] = set()
        self.is_alone = True
        """No other runner had a lease at the last look."""

    # The store

    def register(self) -> None:
        """Save this release's definitions. One that is new to the store must strand no instance."""
        bodies = {key: to_json(definition) for key, definition in self.definitions.items()}
        self._own = {key: fingerprint_of(body) for key, body in bodies.items()}
        self.refresh()
        refuse_errors(
            finding(definition, flaw)
            for key, definition in self.definitions.items()
            if self._own[key] not in self._known[key] and self._could_strand(key, -math.inf)
            for flaw in stranded(self._store, definition, self._original(key))
        )
        for key in self.definitions:
            self._warn_of_what_it_must_leave(key)
        latest, until = self._store.definitions(), self._store.now() + self._lease
        for key, body in bodies.items():
            self._editions.add_edition(Edition(*key, self._own[key], body, until))
            if latest.get(key) != body:
                self._store.save_definition(key, body)

    def _could_strand(self, key: SagaKey, since: float) -> bool:
        """Whether an edition that has run since then could have an instance that ours would fail.

        Most edits are safe for any instance, and then none of them has to be read.
        """
        paths, shape = self._paths[key], shape_of(self.definitions[key].data_type)
        return any(
            shape_of(other.definition.data_type) != shape
            or any(edits.breaches(paths, each) for each in edits.every_position(other.paths))
            for other in self.others(key)
            if other.live_until >= since
        )

    def _warn_of_what_it_must_leave(self, key: SagaKey) -> None:
        """An edition that the store knows always starts, because that is how a rollback works."""
        own = self._known[key].get(self._own[key])
        if own is None or not self._could_strand(key, own.live_until - self._lease):
            return
        definition, original = self.definitions[key], self._original(key)
        for flaw in stranded(self._store, definition, original, can_wait_too=False):
            log.warning("Saga '%s' leaves instances to another release: %s.", key[0], flaw.message)

    def renew(self) -> None:
        """Tell the other releases that this one still runs, and learn the same of them."""
        self._editions.renew_editions(list(self._own.values()), self._store.now() + self._lease)
        self.refresh()

    def refresh(self) -> None:
        for edition in self._editions.editions(self._fingerprints_read):
            self._fingerprints_read.add(edition.fingerprint)
            known = self._known.get((edition.saga, edition.version))
            if known is None:
                continue
            if edition.fingerprint in known:
                known[edition.fingerprint].live_until = edition.live_until
            else:
                definition = from_json(edition.body)
                entry = KnownEdition(definition, Paths(definition), edition.live_until)
                # Another thread may be reading the old mapping, so it is replaced, not changed.
                self._known[edition.saga, edition.version] = known | {edition.fingerprint: entry}
        self.is_alone = self._store.runners() <= 1

    # Questions

    def others(self, key: SagaKey) -> list[KnownEdition]:
        own = self._own[key]
        return [each for fingerprint, each in self._known[key].items() if fingerprint != own]

    def _original(self, key: SagaKey) -> Definition | None:
        return next((each.definition for each in self._known[key].values()), None)

    def is_live(self, edition: KnownEdition) -> bool:
        """A runner that stops cannot end its edition's time, because others may have it too."""
        return not self.is_alone and edition.live_until > self._store.now()

    def another_is_live(self, key: SagaKey) -> bool:
        return any(map(self.is_live, self.others(key)))

    def another_has_wait(self, key: SagaKey, name: str, *, and_is_live: bool = False) -> bool:
        """Whether this edition lacks a wait that another one has."""
        return name not in self.definitions[key].waits and any(
            name in other.definition.waits and (self.is_live(other) or not and_is_live)
            for other in self.others(key)
        )

    def breaches(self, key: SagaKey, machine: Machine) -> set[Breach]:
        """How this runner's definition would fail the instance."""
        return edits.breaches_for(self._paths[key], machine, self._original(key))

    def live_one_can_carry(self, key: SagaKey, machine: Machine) -> bool:
        """Whether another release runs now, and has all that the instance needs."""
        original = self._original(key)
        return any(
            self.is_live(other) and not edits.breaches_for(other.paths, machine, original)
            for other in self.others(key)
        )
