"""Holds a definition to the rule for edits, against the instances that are live in a store."""

from collections import Counter
from collections.abc import Iterator

from msgspec.structs import replace

from sagafsm import codec
from sagafsm.client.definitions import editions_in
from sagafsm.core import edits, keys
from sagafsm.core.edits import Breach
from sagafsm.core.machine import Machine
from sagafsm.definition import Definition, Flaw
from sagafsm.definition.graph import Paths
from sagafsm.definition.serialization import from_json
from sagafsm.errors import BadData
from sagafsm.runtime.loading import pages_before_restatement, readable_head
from sagafsm.storage import rows
from sagafsm.stores.protocol import Query, Row, SagaKey, Store
from sagafsm.validation.changes import KEEP_THE_OLD

_LIVE = ("running", "compensating", "stuck")
_ROWS_AT_ONCE = 500


def stranded(
    store: Store, definition: Definition, original: Definition | None, *, can_wait_too: bool = True
) -> Iterator[Flaw]:
    """A flaw for each way in which the definition would fail some of the live instances.

    `original` is the first edition of its version in this store, if there is one.
    """
    paths = Paths(definition)
    counts: Counter[Breach] = Counter()
    examples: dict[Breach, str] = {}
    for machine in live_machines(store, (definition.name, definition.version)):
        found = edits.breaches_for(paths, machine, original) | _unreadable(definition, machine)
        for breach in found:
            if can_wait_too or not breach.can_wait:
                counts[breach] += 1
                examples[breach] = machine.id
    for breach, count in sorted(counts.items()):
        verb = (
            "which {:,} live instance(s) need" if breach.is_missing else "for {:,} live instance(s)"
        )
        message = f"it {breach}, {verb.format(count)}, such as '{examples[breach]}'"
        yield Flaw("strands-instances", message, KEEP_THE_OLD, 0)


def _unreadable(definition: Definition, machine: Machine) -> set[Breach]:
    """A breach if the data class cannot read the data, or what a compensation would get."""
    if machine.head.holder:  # A peer's copy may have no data.
        return set()
    for index in edits.data_that_matters(machine):
        try:
            codec.with_defaults(machine.values[index], definition.data_type)
        except BadData as error:
            return {Breach(f"a data class that fits the stored data ({error})", is_missing=True)}
    return set()


def live_machines(store: Store, saga: SagaKey) -> Iterator[Machine]:
    """A saga's live instances, and the completed ones that a live parent could still recall."""
    for page in pages(store, Query(_LIVE, *saga)):
        yield from _machines(store, page)
    for page in recallable(store, saga):
        yield from _machines(store, page)


def recallable(store: Store, saga: SagaKey) -> Iterator[list[Row]]:
    """A saga's completed instances that have a live ancestor, which may yet undo them."""
    # The latest edition of a parent may name another version of the child than an earlier did.
    parents = {
        (edition.saga, edition.version)
        for edition in editions_in(store).editions()
        if saga in [(each.name, each.version) for each in from_json(edition.body).family()[1:]]
    }
    seen: set[str] = set()
    for parent in sorted(parents):
        for row in (row for page in pages(store, Query(_LIVE, *parent)) for row in page):
            found = store.find(Query(("completed",), *saga, id_prefix=f"{row.id}#"))
            if unseen := [each for each in _since_checkpoint(row, found) if each.uid not in seen]:
                seen.update(each.uid for each in unseen)
                yield unseen


def _since_checkpoint(ancestor: Row, descendants: list[Row]) -> list[Row]:
    head = readable_head(ancestor)
    last = head.checkpoint.last_call if head and head.checkpoint else 0
    uid = ancestor.uid
    return [row for row in descendants if not keys.descends_from_a_call(row.uid, uid, up_to=last)]


def _machines(store: Store, page: list[Row]) -> Iterator[Machine]:
    skipped = {row.uid: count for row in page if (count := pages_before_restatement(row))}
    return (rows.machine_of(*each) for each in store.load([row.uid for row in page], skipped))


def pages(store: Store, query: Query) -> Iterator[list[Row]]:
    """All the rows that match, a few at a time, so that a large store need not fit in memory."""
    query = replace(query, limit=_ROWS_AT_ONCE)
    while page := store.find(query):
        yield page
        query = replace(query, after=page[-1].id)
