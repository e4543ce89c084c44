"""The definitions that runners have saved, for a reader that lacks the sagas' classes."""

import functools
from collections.abc import Collection
from typing import cast

from sagafsm.definition import Definition
from sagafsm.definition.serialization import from_json
from sagafsm.stores.editions import Edition, KeepsEditions, fingerprint_of
from sagafsm.stores.protocol import Row, Store

# A console asks at every refresh. A definition is frozen, so all readers can share one.
decoded = functools.lru_cache(maxsize=256)(from_json)


def saved_definition(store: Store, row: Row) -> Definition | None:
    """The instance's definition, or None if no runner of that saga and version has started yet."""
    text = store.definitions().get((row.saga, row.version))
    return None if text is None else decoded(text)


def saved_definitions(store: Store, saga: str | None) -> list[Definition]:
    """The latest definition of each version of a saga, or of all sagas; newest version first."""
    saved = sorted(store.definitions().items(), reverse=True)
    return [decoded(text) for (name, _), text in saved if saga in (None, name)]


def editions_in(store: Store) -> KeepsEditions:
    """The store's editions. A store of a user's own may know only the latest of each version."""
    return cast(KeepsEditions, store) if hasattr(store, "add_edition") else _LatestOnly(store)


class _LatestOnly:
    """Shows a store's saved definitions as editions whose runners have only just stopped."""

    def __init__(self, store: Store) -> None:
        self._store, self._opened = store, store.now()

    def editions(self, known: Collection[str] = ()) -> list[Edition]:
        return [
            Edition(name, version, fingerprint_of(body), body, self._opened)
            for (name, version), body in self._store.definitions().items()
        ]

    def add_edition(self, edition: Edition) -> None:
        """`Store.save_definition` keeps it."""

    def renew_editions(self, fingerprints: Collection[str], until: float) -> None:
        """There is nowhere to keep that."""
