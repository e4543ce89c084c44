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
DRIVER_ERRORS = (sqlite3.Error, UnicodeError, OverflowError)
"""Python's driver raises the last two for a value that it cannot pass to SQLite, or back."""


def store_error(name: str, error: Exception) -> StoreError:
    """The error to raise for the store that messages call `name`. It quotes no value."""
    extended_code = getattr(error, "sqlite_errorcode", None)
    if extended_code is None:
        return StoreError(f"The store {name} failed: {_drivers_problem(error)}.")
    code = extended_code & _PRIMARY_CODE_MASK
    if extended_code == sqlite3.SQLITE_CONSTRAINT_TRIGGER:  # Its author chose the message.
        return StoreError(f"The store {name} failed: a trigger refused the write.")
    if code in (sqlite3.SQLITE_CONSTRAINT, sqlite3.SQLITE_TOOBIG):
        return StoreError(f"The store {name} failed: {error}.")
    if code in _TEMPORARY:
        return StoreUnavailable(f"The store {name} is unavailable: {error}.")
    if code == sqlite3.SQLITE_NOTADB:
        problem = "is not a sagafsm store, nor any SQLite database; name another file"
    elif code == sqlite3.SQLITE_CANTOPEN:
        problem = "cannot be opened; name a file in a folder that exists and is writable"
    else:
        problem = f"cannot be used as a store: {error}"
    return StoreError(f"{name} {problem}.")


def _drivers_problem(error: Exception) -> str:
    """What is wrong, if the driver raised the error by itself. Its message can hold the text."""
    if isinstance(error, OverflowError):
        return "a value is too large for SQLite"
    if isinstance(error, UnicodeError) or "UTF-8" in str(error):
        return "a text is not valid UTF-8"
    return f"the driver raised {type(error).__name__}"
