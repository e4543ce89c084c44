"""Writes a store's setting for a caller who may be in a transaction of their own."""

from sagafsm.stores.settings import KeepsSettings
from sagafsm.stores.sql.store import SqlStore


def prepare_beside(store: object, connection: object, what: str) -> None:
    """Call this before the caller's connection writes `what`, if `set_beside` has to follow.

    Schema 1 has no settings, so nothing would tell other processes how to treat that write.
    """
    if connection is not None and isinstance(store, SqlStore):
        store.migrate_beside_caller(what)


def set_beside(store: KeepsSettings, name: str, value: str, connection: object) -> None:
    """Write a setting while `connection`, if there is one, may be in a transaction."""
    if connection is not None and isinstance(store, SqlStore):
        store.set_setting_beside_caller(name, value, connection)
    else:
        store.set_setting(name, value)
