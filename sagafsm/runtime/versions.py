"""Keeps an edited definition from stranding the instances that an earlier one began."""

from collections import Counter
from collections.abc import Iterator, Mapping

from msgspec.structs import replace

from sagafsm import codec
from sagafsm.core.fit import lacks
from sagafsm.core.machine import Machine
from sagafsm.definition import Definition, Flaw
from sagafsm.definition.serialization import from_json, to_json
from sagafsm.errors import BadData
from sagafsm.storage import rows
from sagafsm.stores.protocol import Query, Row, SagaKey, Store
from sagafsm.validation import refuse_errors
from sagafsm.validation.changes import KEEP_THE_OLD, removed_parts
from sagafsm.validation.findings import finding

_LIVE = ("running", "compensating", "stuck")
_ROWS_AT_ONCE = 500


def register(store: Store, definitions: Mapping[SagaKey, Definition]) -> None:
    """Save the definitions for tools that lack the code, unless they strand live instances."""
    stored = store.definitions()
    texts = {key: to_json(definition) for key, definition in definitions.items()}
    changed = {key: definitions[key] for key in texts if texts[key] != stored.get(key)}
    refuse_errors(
        finding(definition, flaw)
        for key, definition in changed.items()
        if key in stored and removed_parts(from_json(stored[key]), definition)
        for flaw in stranded(store, definition)
    )
    for key in changed:
        store.save_definition(key, texts[key])


def stranded(store: Store, definition: Definition, *, data_too: bool = False) -> Iterator[Flaw]:
    """A flaw for each part that live instances need and this definition lacks.

    With `data_too`, their stored data must also fit the definition's data class.
    """
    counts: Counter[str] = Counter()
    examples: dict[str, str] = {}
    for machine in live_machines(store, (definition.name, definition.version)):
        parts = lacks(definition, machine)
        try:
            if data_too:
                codec.parse(machine.data, definition.data_type)
        except BadData:
            parts.add("a data class that fits the stored data")
        for part in parts:
            counts[part] += 1
            examples[part] = machine.id
    for part, count in sorted(counts.items()):
        message = (
            f"it lacks {part}, which {count:,} live instance(s) need, such as '{examples[part]}'"
        )
        yield Flaw("strands-instances", message, KEEP_THE_OLD, 0)


def live_machines(store: Store, saga: SagaKey) -> Iterator[Machine]:
    """A saga's live instances, and the completed ones that a live parent could still recall."""
    for page in _pages(store, Query(_LIVE, *saga)):
        yield from _machines(store, page)
    parents = [
        key
        for key, text in store.definitions().items()
        if saga in [(each.name, each.version) for each in from_json(text).family()[1:]]
    ]
    for parent in parents:
        for page in _pages(store, Query(_LIVE, *parent)):
            for row in page:
                yield from _machines(
                    store, store.find(Query(("completed",), *saga, id_prefix=f"{row.id}#"))
                )


def _machines(store: Store, page: list[Row]) -> Iterator[Machine]:
    return (rows.machine_of(*each) for each in store.load([row.uid for row in page]))


def _pages(store: Store, query: Query) -> Iterator[list[Row]]:
    """All the rows that match, a few at a time, so that a large store need not fit in memory."""
    query = replace(query, limit=_ROWS_AT_ONCE)
    while page := store.find(query):
        yield page
        query = replace(query, after=page[-1].id)
