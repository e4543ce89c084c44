"""The SQLite store: WAL, a sync on every commit, and any number of processes on one host."""

from sagafsm.stores.sqlite.dialect import TYPES
from sagafsm.stores.sqlite.store import SqliteStore

__all__ = ["TYPES", "SqliteStore"]
