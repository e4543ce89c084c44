"""Turns an error of PostgreSQL into one of ours, which says whether trying again can help."""

import re

import psycopg

from sagafsm.errors import StoreError, StoreUnavailable
from sagafsm.stores.failures import StoreBusy
from sagafsm.support import urls

DRIVER_ERRORS = (psycopg.Error, UnicodeError)
"""The driver raises the second for a text that it cannot pass to the server, or back."""

# Each of these lists the beginnings of SQLSTATE codes.
_OUTAGES = ("08", "25006", "25P03", "25P04", "28", "3D", "40", "53", "57", "58")
"""No connection, no primary, no resources, a shutdown, or a transaction that must be repeated."""
_WAITED_TOO_LONG = ("55P03", "40P01", "57014")
"""A lock's timeout, a deadlock, and a statement's timeout."""
_QUOTE_NO_VALUE = (*_OUTAGES, *_WAITED_TOO_LONG, "23", "3F", "42", "54", "XX001", "XX002")
_ABOUT_ONE_WRITE = (*_WAITED_TOO_LONG, "22", "23", "P0")


class UnknownLock(StoreBusy):
    """A wait for a lock has timed out, and the server has not said that a row's was the one."""


def store_error(url: str, error: Exception) -> StoreError:
    """The error to raise for the store at `url`. It quotes no value and no password."""
    store = f"The store {urls.public(url)}"
    if not isinstance(error, psycopg.Error):
        return StoreError(f"{store} failed: a text is not valid UTF-8.")
    code, problem = error.sqlstate, summary(url, error)
    if code and code.startswith(_WAITED_TOO_LONG):
        is_unknown = isinstance(error, psycopg.errors.LockNotAvailable) and not error.diag.context
        return (UnknownLock if is_unknown else StoreBusy)(f"{store} is unavailable: {problem}.")
    if code.startswith(_OUTAGES) if code else isinstance(error, psycopg.OperationalError):
        return StoreUnavailable(f"{store} is unavailable: {problem}.")
    if isinstance(error, psycopg.errors.InsufficientPrivilege):
        return StoreError(
            f"{store} failed: {problem}. Have its owner apply `sagafsm schema` and let this role "
            "read and write the tables."
        )
    return StoreError(f"{store} failed: {problem}.")


def leaves_session_sound(error: Exception) -> bool:
    """After any other error the session may be the cause, as by a plan that it has kept."""
    return (getattr(error, "sqlstate", None) or "").startswith(_ABOUT_ONE_WRITE)


def is_lack_of_memory(error: Exception) -> bool:
    """Whether libpq has run out of memory in this process. It has no code to say so with."""
    is_libpqs = isinstance(error, psycopg.Error) and error.sqlstate is None
    return is_libpqs and bool(re.search(r"^(?!.*FATAL).*(out of|allocate) memory", str(error)))


def summary(url: str, error: psycopg.Error) -> str:
    """An error's first line if that is sure to hold no value, and else the error's name.

    The detail below the first line can quote a row, and a trigger can put anything anywhere.
    """
    is_from_a_trigger = error.diag.source_function == "exec_stmt_raise"
    if error.sqlstate and (is_from_a_trigger or not error.sqlstate.startswith(_QUOTE_NO_VALUE)):
        source = "a trigger" if is_from_a_trigger else "the server"
        return f"{source} raised {type(error).__name__} ({error.sqlstate}); its log has the rest"
    text = error.diag.message_primary or str(error).strip().partition("\n")[0]
    return urls.scrubbed(re.sub(r"\s+", " ", text), url)
