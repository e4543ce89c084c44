"""Encryption keys, and the form that encrypted text has in a store.

The cipher is AES-256-SIV (RFC 5297). It needs no nonce, so a key can write any number of texts,
and the same text in the same place always gives the same ciphertext. A store relies on that: it
recognises a repeated commit by its page.
"""

import base64
import binascii
import hmac
import os
import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

from sagafsm.errors import MissingExtra, SagaError, StoreError

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.ciphers.aead import AESSIV

VARIABLE = "SAGAFSM_ENCRYPTION_KEYS"
Keys = str | bytes | Iterable[str | bytes]
"""Keys as users give them: a list, or one text with commas between them."""

_KEY_BYTES = 32
_KEY = re.compile(r"[\w+/-]{43}=?", re.ASCII)
# Encrypted text is this prefix, its key's id and the ciphertext in base64. No JSON text and no
# reason starts with a control character, so plain text is never taken for it.
PREFIX = "\x1eenc1:"
_ID_LENGTH = 8
_HEADER_LENGTH = len(PREFIX) + _ID_LENGTH
_WHOLE_TEXT = re.compile(PREFIX + r"[0-9a-f]{8}[A-Za-z0-9+/]+={0,2}")


class MissingKey(StoreError):
    """The store holds text that none of this process's keys can read."""


class Damaged(StoreError):
    """Encrypted text was changed, or moved to another place, after it was written."""


def new_key() -> str:
    return base64.urlsafe_b64encode(os.urandom(_KEY_BYTES)).decode()


class Keyring:
    """The first key encrypts, and all of them decrypt. Without a key, text stays as it is.

    A `place` says where a text is kept. It is authenticated with the text, which therefore cannot
    be passed off as another instance's.
    """

    def __init__(self, keys: Keys | None) -> None:
        """With None, the keys are those in the environment."""
        source = VARIABLE if keys is None else "encryption_keys="
        secrets = _parsed(os.environ.get(VARIABLE, "") if keys is None else keys, source)
        self.ids = [hmac.digest(each, b"id", "sha256").hex()[:_ID_LENGTH] for each in secrets]
        """Tells keys apart in a store and in a message. It gives nothing of a key away."""
        self._ciphers = {}
        if secrets:
            try:
                from cryptography.exceptions import InvalidTag
                from cryptography.hazmat.primitives.ciphers.aead import AESSIV
            except ImportError:
                raise MissingExtra("Encryption", "encryption") from None
            for id, secret in zip(self.ids, secrets, strict=True):
                self._ciphers[PREFIX + id] = AESSIV(hmac.digest(secret, b"aes-siv", "sha512"))
            self._header, self._invalid = PREFIX + self.ids[0], InvalidTag

    def encrypt(self, text: str, place: str) -> str:
        if not (text and self._ciphers):
            return text
        raw = self._ciphers[self._header].encrypt(text.encode(), [place.encode()])
        return self._header + binascii.b2a_base64(raw, newline=False).decode()

    def decrypt(self, text: str, place: str) -> str:
        """Plain text is returned as it is. Raises `MissingKey` or `Damaged`."""
        if not text.startswith(PREFIX):
            return text
        cipher = self._ciphers.get(text[:_HEADER_LENGTH])
        if cipher is not None and (plain := self._opened(cipher, text, place)) is not None:
            return plain
        if cipher is None and self._is_another_keys(text, place):
            raise self.missing(text[len(PREFIX) : _HEADER_LENGTH])
        raise Damaged(
            f"The store's encrypted {place} was changed after it was written; restore it "
            "from a backup."
        )

    def _opened(self, cipher: "AESSIV", text: str, place: str) -> str | None:
        try:
            raw = binascii.a2b_base64(text[_HEADER_LENGTH:])
            return cipher.decrypt(raw, [place.encode()]).decode()
        except (ValueError, self._invalid):
            return None

    def _is_another_keys(self, text: str, place: str) -> bool:
        """A missing key stops the whole process, so a damaged id must not pass for one."""
        return _WHOLE_TEXT.fullmatch(text) is not None and all(
            self._opened(cipher, text, place) is None for cipher in self._ciphers.values()
        )

    def missing(self, id: str) -> MissingKey:
        given = f"this process has only {', '.join(self.ids)}" if self.ids else "no key is given"
        return MissingKey(
            f"The store is encrypted with a key whose id is {id}, and {given}. Add that key to "
            f"{VARIABLE} or to encryption_keys=, and start this process again."
        )


def _parsed(keys: Keys, source: str) -> list[bytes]:
    """An error says which key is wrong by its position, because even a wrong one is a secret."""
    if isinstance(keys, bytes):
        keys = keys.decode(errors="replace")
    if isinstance(keys, str):
        keys = keys.split(",") if keys.strip() else []
    secrets = []
    for position, key in enumerate(keys if isinstance(keys, Iterable) else [keys], 1):
        text = (key.decode(errors="replace") if isinstance(key, bytes) else str(key)).strip()
        if not _KEY.fullmatch(text):
            raise SagaError(
                f"Key {position} in {source} is not a key: that is 44 characters of base64, as "
                "`sagafsm keygen` prints them. Put commas between keys."
            )
        secrets.append(base64.urlsafe_b64decode(text + "="))
    return secrets
