"""The definitions that runners have saved, for a reader that lacks the sagas' classes."""

import functools

from sagafsm.definition import Definition
from sagafsm.definition.serialization import from_json
from sagafsm.stores.protocol import Row, Store

# A console asks at every refresh. A definition is frozen, so all readers can share one.
_decoded = functools.lru_cache(maxsize=64)(from_json)


def saved_definition(store: Store, row: Row) -> Definition | None:
    """The instance's definition, or None if no runner of that saga and version has started yet."""
    text = store.definitions().get((row.saga, row.version))
    return None if text is None else _decoded(text)
