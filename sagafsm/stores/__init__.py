"""Stores, and choosing one by its address."""

import os
import re

from sagafsm.errors import StoreError
from sagafsm.stores.protocol import Store
from sagafsm.support import urls

__all__ = ["Store", "StoreAddress", "open_store"]

StoreAddress = str | os.PathLike[str]
POSTGRES_SCHEMES = (
    "postgres://",
    *(f"postgresql{driver}://" for driver in ("", "+psycopg", "+psycopg2", "+asyncpg")),
)
# A mistyped URL must neither become a file nor show its password as that file's name.
_MEANT_FOR_A_SERVER = re.compile(r"://|^[\w+.-]{2,}:.*@|(^|[\s?&;])(host|dbname|password)\s*=")
# As in a container's command, where no shell runs. A file of that name would vanish with it.
_UNEXPANDED = re.compile(r"\$\w+|\$\{.+\}|\$\(.+\)|%\w+%")


def open_store(
    address: StoreAddress, *, create: bool = True, share: bool = True, read_only: bool = False
) -> Store:
    """Open a path, ":memory:", `sqlite:///path` or `postgresql://...`, and migrate it.

    With `read_only` it must exist at this release's schema, and every write is refused.
    """
    text = os.fspath(address) if isinstance(address, str | os.PathLike) else ""
    if not text:
        raise StoreError('Give store= a path, a postgresql:// URL, ":memory:" or a Store.')
    if text.startswith(POSTGRES_SCHEMES):
        from sagafsm.stores.postgres.store import PostgresStore

        url = "postgresql://" + text.partition("://")[2]
        return PostgresStore(url, create=create, read_only=read_only)
    text = text.removeprefix("sqlite:///")
    if _MEANT_FOR_A_SERVER.search(text):
        shown = urls.public(text) if "://" in text else "that connection string"
        raise StoreError(f"No store fits {shown}; use a path, sqlite:///path or postgresql://...")
    if _UNEXPANDED.fullmatch(text) and not os.path.exists(text):
        raise StoreError(f"The store {text} is a variable that no shell expanded; give its value.")
    from sagafsm.stores.sqlite import SqliteStore

    return SqliteStore(text, create=create, share=share, read_only=read_only)
