"""Answers a query that has `where` or `state`, for `find`, `sagafsm list` and the console.

Where an index is not complete, the instances themselves are read. That is slower, but the answer
is the same.
"""

import heapq
import itertools
import json
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from typing import get_args

from msgspec.structs import replace

from sagafsm import limits
from sagafsm.client.definitions import editions_in, saved_definitions
from sagafsm.codec import indexing
from sagafsm.codec.indexing import IndexedField
from sagafsm.core.records import Status
from sagafsm.definition import Definition
from sagafsm.definition.names import require_known
from sagafsm.errors import BadData, SagaError
from sagafsm.storage import indexes, rows
from sagafsm.storage.indexes import Catalog, Editions
from sagafsm.stores.protocol import Query, Row, SagaKey, Store
from sagafsm.validation.findings import listed

_ROWS_AT_ONCE = 500
_OBSERVED = "An observer's store has no data, so where= cannot search it; use a peer's store."


def wanted_texts(where: Mapping[str, object] | None) -> dict[str, list[str]]:
    """`Query.where` for the values that a caller looks for."""
    if not isinstance(where, Mapping | None):
        raise BadData('where= takes a dict, such as {"customer": "c-7"}.')
    texts = {}
    for field, value in (where or {}).items():
        limits.checked_name(field, "field's name")
        try:
            texts[field] = indexing.texts_for(value)
        except BadData as error:
            raise BadData(f"where= cannot look for that value of '{field}': {error}.") from None
    return texts


def parsed_where(conditions: Iterable[str]) -> dict[str, list[str]]:
    """`Query.where` for texts such as `customer=c-7`. `null` is None, and `"null"` is a string."""
    where: dict[str, object] = {}
    for condition in conditions:
        field, equals, text = condition.partition("=")
        if not (equals and (field := field.strip())):
            raise BadData(f"{condition!r} is no condition; write FIELD=VALUE, as in customer=c-7.")
        if field in where:
            raise BadData(f"The field {field!r} has two conditions; give it one.")
        where[field] = text = text.strip()
        if text == "null" or text.startswith('"'):
            with suppress(ValueError):
                where[field] = json.loads(text)
    return wanted_texts(where)


class Finder:
    """Finds rows by their state and their data. Any thread may use it."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._editions: Editions | None = None
        self._asked_before: set[tuple[str | None, str]] = set()
        self._has_completed: dict[tuple[str | None, str], bool] = {}
        """Whether any instance has completed in a state, by saga (or None for any) and state."""

    def find(self, query: Query, own: Collection[Definition] = ()) -> list[Row]:
        """As `Store.find`, but a state or a field that no saga has is an error.

        `own` are the definitions whose classes the caller has.
        """
        if not query.where and query.state is None:
            return self._store.find(query)
        self._editions = self._editions or Editions(editions_in(self._store))
        catalog = Catalog(self._store, self._editions, own)
        if query.state is not None:
            known = [*(each for each, _ in catalog.editions), *own]
            self._require_state(known, query.state, query.saga)
        if query.where:
            indexes.require_ability(self._store, own)
            keys = self._versions_to_search(catalog, query)
            lists = [self._of_a_version(catalog, key, query) for key in keys]
            found = heapq.merge(*lists, key=lambda row: row.uid, reverse=True)
            return list(itertools.islice(found, query.limit))
        if indexes.indexes_in(self._store):
            statuses = query.statuses or get_args(Status)
            if "completed" in statuses and self._rules_out_completed(catalog, query):
                others = [status for status in statuses if status != "completed"]
                return self._store.find(replace(query, statuses=others)) if others else []
            return self._store.find(query)
        # A store of a user's own may not know `Query.state`.
        in_state = (row for row in self.every(query) if row.state == query.state)
        return list(itertools.islice(in_state, query.limit))

    def _rules_out_completed(self, catalog: Catalog, query: Query) -> bool:
        """Whether the completed instances, which are most of a store, cannot be in the state.

        PostgreSQL has no index of states. But an instance completes only in a final state, and a
        runner saves its edition before it runs any. 0.1.0 kept no editions, so the completed ones
        are looked through once. That waits for a second question: a lone one would gain nothing.
        """
        state = query.state or ""
        latest = saved_definitions(self._store, query.saga)  # An observer saves only these.
        nodes = [
            each.nodes[state]
            for each in (*(edition for edition, _ in catalog.editions), *latest)
            if query.saga in (None, each.name) and state in each.nodes
        ]
        if not nodes or any(node.final for node in nodes):
            return False
        if (key := (query.saga, state)) not in self._asked_before:
            self._asked_before.add(key)
            return False
        if key not in self._has_completed:
            found = self._store.find(Query(["completed"], query.saga, state=state, limit=1))
            self._has_completed[key] = bool(found)
        return not self._has_completed[key]

    def _require_state(self, known: list[Definition], state: str, saga: str | None) -> None:
        definitions = [each for each in known if saga in (None, each.name)]
        states = {name for each in definitions for name in each.nodes}
        if not definitions or state in states:
            return
        # A client may have started a saga that no runner has brought yet.
        if any(row.state == state for row in self._store.find(Query(state=state, limit=1))):
            return
        try:
            require_known([state], states, definitions[-1], "state")
        except SagaError as error:
            everywhere = f"No saga has the state '{state}'; they have {listed(sorted(states))}."
            raise BadData(str(error) if saga else everywhere) from None

    def _versions_to_search(self, catalog: Catalog, query: Query) -> list[SagaKey]:
        """Without a saga in the query, those are searched that index all of its fields."""
        by_saga = {
            saga: fields
            for saga, fields in catalog.fields_by_saga().items()
            if query.saga in (None, saga)
        }
        sagas = [saga for saga, fields in by_saga.items() if query.where.keys() <= fields]
        if not sagas:
            raise self._not_indexed(query, set().union(*by_saga.values()))
        if query.version is not None:
            return [(saga, query.version) for saga in sagas]
        return [key for saga in sagas for key in catalog.versions(saga)]

    def _not_indexed(self, query: Query, indexed: set[str]) -> BadData:
        if any(map(is_observed, self._store.find(Query(limit=1)))):
            return BadData(_OBSERVED)
        missing = [name for name in query.where if name not in indexed] or list(query.where)
        who = f"Saga '{query.saga}' does not index" if query.saga else "No saga indexes"
        others = f" Indexed fields: {listed(sorted(indexed), 20)}." if indexed else ""
        return BadData(
            f"{who} {listed(missing)}. Fix: add index={missing!r} to the saga's class, and start "
            f"a runner that has it.{others}"
        )

    def _of_a_version(self, catalog: Catalog, key: SagaKey, query: Query) -> Iterable[Row]:
        saga, version = key
        complete = {
            name: texts for name, texts in query.where.items() if catalog.is_complete(key, name)
        }
        narrowed = replace(query, saga=saga, version=version, where=complete)
        if len(complete) == len(query.where):
            return self._store.find(narrowed)
        fields = [catalog.field(key, name) for name in query.where]
        return (row for row in self.every(narrowed) if _matches(row, fields, query))

    def every(self, query: Query, at_once: int = _ROWS_AT_ONCE) -> Iterator[Row]:
        """All that the store finds, however many. An id can be purged meanwhile, unlike a uid."""
        query, takes_uids = replace(query, limit=at_once), indexes.indexes_in(self._store)
        while page := self._store.find(query):
            yield from page
            if takes_uids:
                query = replace(query, after=None, before_uid=page[-1].uid)
            else:
                query = replace(query, after=page[-1].id)


def is_observed(row: Row) -> bool:
    return bool(row.head) and row.input == "null"


def _matches(row: Row, fields: list[IndexedField], query: Query) -> bool:
    if is_observed(row):
        raise BadData(_OBSERVED)
    try:
        values = indexing.values_in(rows.data_text(row), fields)
    except ValueError:  # The instance is damaged.
        return False
    is_in_state = query.state in (None, row.state)
    return is_in_state and all(values.get(name) in texts for name, texts in query.where.items())
