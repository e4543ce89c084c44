"""Keeps a process that lacks one of a store's keys from using that store."""

import time

from sagafsm.storage.keyring import PREFIX, Keyring, MissingKey
from sagafsm.storage.settings import prepare_beside, set_beside
from sagafsm.stores.protocol import Store
from sagafsm.stores.settings import KeepsSettings
from sagafsm.stores.sql.store import SqlStore

_SETTING = "encryption_key_ids"
"""The ids of the keys that have written to the store, oldest first, with spaces between them."""
_SECONDS_BETWEEN_CHECKS = 1.0
_ENCRYPTED_COLUMNS = {
    "instances": ("head", "input", "data"),
    "inputs": ("body",),
    "journal": ("page",),
    "requests": ("body", "reason"),
    "dead_letters": ("body", "reason"),
    "outbox": ("body",),
    "kept_events": ("body",),
    "parts": ("body",),
    "progress": ("body",),
}


class KeyCheck:
    """Compares a keyring with the store's list of keys, which every writer adds its own to.

    Another process can begin to encrypt at any time, so the check is repeated before writes.
    """

    def __init__(self, store: Store, keyring: Keyring) -> None:
        self._store, self._keyring = store, keyring
        self._settings = store if isinstance(store, KeepsSettings) else None
        self._good_until = 0.0
        self._retired: set[str] = set()
        self.refusal: str | None = None
        """Once a key was found missing, nothing more is written, as keys come only with a start."""

    def require_keys(self) -> list[str]:
        """Raises `MissingKey`. Returns the store's list, without the keys that are retired."""
        stored = self._settings.setting(_SETTING) if self._settings else None
        listed, ours = (stored or "").split(), self._keyring.ids
        for position, id in enumerate(listed):
            if id not in ours and id not in self._retired:
                is_replaced = bool(ours) and ours[0] in listed[position:]
                if not is_replaced or self._is_in_use(id):
                    raise self._keyring.missing(id)
                self._retired.add(id)
        return [id for id in listed if id in ours]

    def before_write(self, connection: object = None) -> None:
        """Raises `MissingKey`. It reads the store at most once a second.

        With the caller's `connection`, `after_joined_write` has to follow the write.
        """
        if self.refusal:
            raise MissingKey(self.refusal)
        if time.monotonic() < self._good_until:
            return
        listed, writer = self.require_keys(), self._keyring.ids[:1]
        if self._settings and writer and (writer[0] not in listed or self._retired):
            if connection is not None:
                prepare_beside(self._store, connection, "encrypted data")
                return
            wanted = " ".join(dict.fromkeys(listed + writer))
            # Of two processes that bring different keys to a new store, only the first may write.
            if self._settings.set_setting(_SETTING, wanted, replace=bool(listed)) != wanted:
                self.before_write()
                return
            self._retired.clear()
        self._good_until = time.monotonic() + _SECONDS_BETWEEN_CHECKS

    def after_joined_write(self, connection: object) -> None:
        """List the writing key, now that the write has shown the connection to be the store's."""
        is_unchecked = connection is not None and time.monotonic() >= self._good_until
        if is_unchecked and self._settings and self._keyring.ids:
            listed, writer = self.require_keys(), self._keyring.ids[0]
            if writer not in listed:
                set_beside(self._settings, _SETTING, " ".join([*listed, writer]), connection)

    def _is_in_use(self, id: str) -> bool:
        """Whether any text is encrypted with this key. It may read the whole store."""
        if not isinstance(self._store, SqlStore):
            return True
        header = PREFIX + id
        with self._store.reading() as session:
            for table, columns in _ENCRYPTED_COLUMNS.items():
                starts = ", ".join(f"substr({column}, 1, {len(header)})" for column in columns)
                if session.run(f"SELECT 1 FROM {{t}}{table} WHERE ? IN ({starts}) LIMIT 1", header):
                    return True
        return False
