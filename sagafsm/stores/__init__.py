"""Where instances are kept, and `open_store`, which chooses a store by its address.

`protocol` says what a store must do. `sqlite` and `postgres` do it, mostly with the SQL in `sql`.
"""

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
# A variable stays unexpanded where no shell runs, as in a container's command. A file with that
# name would vanish with the container, and the sagas with it.
_UNEXPANDED = re.compile(r"\$\w+|\$\{.+\}|\$\(.+\)|%\w+%")


def open_store(
    address: StoreAddress, *, create: bool = True, share: bool = True, read_only: bool = False
) -> Store:
    """Open a path, ":memory:", `sqlite:///path` or `postgresql://...`.

    Without `create`, the store must exist. Without `share`, a SQLite file that holds only other
    programs' tables is refused. With `read_only`, the store must exist, and every write is
    refused. A store with an older schema is migrated by the first write.
    """
    text = os.fspath(address) if isinstance(address, str | os.PathLike) else ""
    if not text:
        raise StoreError('Give store= a path, a postgresql:// URL, ":memory:" or a Store.')
    if text.startswith(POSTGRES_SCHEMES):
        from sagafsm.stores.postgres.store import PostgresStore

        url = "postgresql://" + text.partition("://")[2]
        return PostgresStore(url, create=create, read_only=read_only)
    text = text.removeprefix("sqlite:///")
    _require_a_path(text)
    from sagafsm.stores.sqlite import SqliteStore

    return SqliteStore(text, create=create, share=share, read_only=read_only)


def _require_a_path(text: str) -> None:
    """Refuse an address that could name a file, but is almost surely a mistake."""
    if _MEANT_FOR_A_SERVER.search(text):
        shown = urls.public(text) if "://" in text else "that connection string"
        raise StoreError(f"No store fits {shown}; use a path, sqlite:///path or postgresql://...")
    if _UNEXPANDED.fullmatch(text) and not os.path.exists(text):
        raise StoreError(f"The store {text} is a variable that no shell expanded; give its value.")
