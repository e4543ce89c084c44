"""Writes a store's setting for a caller who may be in a transaction of their own."""

from sagafsm.stores.settings import KeepsSettings
from sagafsm.stores.sql.store import SqlStore
from sagafsm.stores.sqlite import SqliteStore


def set_beside(store: KeepsSettings, name: str, value: str, connection: object) -> None:
    """SQLite has one writer at a time, so there the setting must join the caller's transaction."""
    if connection is not None and isinstance(store, SqlStore) and not store.is_migrated():
        return  # The migration would wait for the caller. The next write brings the setting.
    if connection is None or not isinstance(store, SqliteStore):
        store.set_setting(name, value)
    else:
        store.joining(connection).run("REPLACE INTO {t}settings VALUES (?, ?)", name, value)
