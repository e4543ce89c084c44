"""`sagafsm check --store`."""

import contextlib
from collections.abc import Iterator

from sagafsm.client.definitions import editions_in
from sagafsm.definition import Definition
from sagafsm.definition.serialization import from_json
from sagafsm.runtime.stranding import recallable, stranded
from sagafsm.storage.keyed import keyed
from sagafsm.stores.protocol import SagaKey
from sagafsm.validation.changes import dropped
from sagafsm.validation.findings import Finding, finding


def against_store(address: str, definitions: dict[SagaKey, Definition]) -> Iterator[Finding]:
    """The changes that would strand the instances that are live in a store."""
    with contextlib.closing(keyed(address, read_only=True)) as store:
        live: dict[SagaKey, int] = {}
        for (name, version, status), count in store.counts(live=True).items():
            if status != "abandoned":
                live[name, version] = live.get((name, version), 0) + count
        for key, count in live.items():
            if key not in definitions:
                yield dropped(*key, f"has {count:,} live instance(s)", definitions)
        for key in sorted(store.definitions().keys() - definitions.keys() - live.keys()):
            if count := sum(map(len, recallable(store, key))):
                why = f"has {count:,} completed instance(s) that a live parent may yet undo"
                yield dropped(*key, why, definitions)
        oldest_last = reversed(editions_in(store).editions())
        originals = {(each.saga, each.version): each.body for each in oldest_last}
        for key, definition in definitions.items():
            original = from_json(originals[key]) if key in originals else None
            flaws = stranded(store, definition, original)
            yield from (finding(definition, flaw) for flaw in flaws)
