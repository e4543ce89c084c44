"""Turns an error of SQLite into one of ours, which says whether trying again can help."""

import sqlite3

from sagafsm.errors import StoreError, StoreUnavailable

_PRIMARY_CODE_MASK = 0xFF
"""An extended result code has its primary code in the low byte."""
_TEMPORARY = {
    sqlite3.SQLITE_BUSY,
    sqlite3.SQLITE_LOCKED,
    sqlite3.SQLITE_FULL,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_NOMEM,
    sqlite3.SQLITE_PROTOCOL,
}


def store_error(name: str, error: sqlite3.Error) -> StoreError:
    """The error to raise for the store that messages call `name`."""
    # An error that Python's driver raises by itself has no code.
    code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_ERROR) & _PRIMARY_CODE_MASK
    if code in _TEMPORARY:
        return StoreUnavailable(f"The store {name} is unavailable: {error}.")
    if code == sqlite3.SQLITE_NOTADB:
        problem = "is not a sagafsm store, nor any SQLite database; name another file"
    elif code == sqlite3.SQLITE_CANTOPEN:
        problem = "cannot be opened; name a file in a folder that exists and is writable"
    else:
        problem = f"cannot be used as a store: {error}"
    return StoreError(f"{name} {problem}.")
