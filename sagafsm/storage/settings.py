"""Writes a store's setting for a caller who may be in a transaction of their own."""

from sagafsm.stores.settings import KeepsSettings
from sagafsm.stores.sql.store import SqlStore
from sagafsm.stores.sqlite import SqliteStore


def prepare_beside(store: object, connection: object, what: str) -> None:
    """Call this before the caller's connection writes `what`, if `set_beside` has to follow.

    Schema 1 has no settings, so nothing would tell other processes how to treat that write.
    """
    if connection is not None and isinstance(store, SqlStore):
        store.migrate_beside_caller(what)


def set_beside(store: KeepsSettings, name: str, value: str, connection: object) -> None:
    """SQLite has one writer at a time, so there the setting must join the caller's transaction."""
    if connection is None or not isinstance(store, SqliteStore):
        store.set_setting(name, value)
    else:
        store.joining(connection).run("REPLACE INTO {t}settings VALUES (?, ?)", name, value)
