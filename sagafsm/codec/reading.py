"""The ways to read a typed value from JSON text. They differ in where the text comes from."""

from collections.abc import Collection
from typing import Any

import msgspec

from sagafsm.codec import fast, kinds, loading, read, zones
from sagafsm.codec.records import adapter_of
from sagafsm.errors import BadData


def restore(text: str, kind: Any) -> Any:
    """Read stored data. It was judged when it came in, so a validator that fails is passed over.

    Raises `BadData` if the data does not have the types of `kind`.
    """
    return from_text(text, kind, read.STORED, is_own_text=True)


def decode(text: str, kind: Any = Any) -> Any:
    """Read a payload. Its validators judge it, and fields that `kind` lacks are skipped."""
    return from_text(text, kind, read.JUDGED, is_own_text=False)


def from_text(text: str, kind: Any, mode: read.Mode, *, is_own_text: bool) -> Any:
    """Read by the fastest way. `is_own_text` says that the codec wrote the text."""
    if kind is Any:
        return msgspec.json.decode(zones.without(text))
    quick = fast.decoder(kind, is_own_text)
    if quick and not zones.are_in(text):
        try:
            return quick(text)
        except Exception:
            pass
    return read.reader(kind, mode)(loading.load(text))


def decode_result(text: str, kind: Any, *, judge: bool = True) -> Any:
    """As `decode`, but an object with none of its class's fields is `BadData`."""
    result = decode(text, kind) if judge else restore(text, kind)
    refuse_empty(loading.load(text), result)
    return result


def parse(text: str | bytes, kind: Any = Any, *, strict: bool = True) -> Any:
    """Read JSON from outside: within the limits, with 9.90 exact for a `Decimal`.

    With `strict`, a field that `kind` lacks is an error.
    """
    plain = loading.load_outside(text)
    return plain if kind is Any else structure(plain, kind, strict=strict)


def structure(plain: object, kind: Any, *, strict: bool = True) -> Any:
    """Build a `kind` from plain JSON values. The error names each field that does not fit."""
    return read.reader(kind, read.STRICT if strict else read.JUDGED)(plain)


def refuse_empty(plain: object, built: Any) -> None:
    """Raise if every key was skipped, because `built` then holds only defaults."""
    if not isinstance(plain, dict | list):
        return
    adapter = adapter_of(type(built)) if kinds.is_record(type(built)) else None
    if adapter and adapter.is_root:
        refuse_empty(plain, built.root)
    elif isinstance(plain, list) and isinstance(built, Collection):
        for pair in zip(plain, built, strict=False):
            refuse_empty(*pair)
    elif isinstance(plain, dict) and isinstance(built, dict):
        if plain and not built:
            raise BadData("it has none of the fields of its TypedDict")
        for key in plain.keys() & built.keys():
            refuse_empty(plain[key], built[key])
    elif isinstance(plain, dict) and adapter and adapter.keys and not adapter.has_own_writing:
        found = (adapter.key_in(plain, name) for name in adapter.keys)
        if not any(found):
            names = ", ".join(adapter.keys)
            raise BadData(f"it has none of the fields of {adapter.cls.__name__}: {names}")
