"""Typed values to JSON text and back, exactly or not at all.

Validators judge what comes in: an input, a result or a signal. They do not judge stored data again,
because time or a new release may have changed their verdict, and an undo must still run.

    Text                          Read with          Unknown fields   A validator that fails
    ---------------------------   ----------------   --------------   ----------------------
    an input, a signal            `parse`            are an error     is an error
    a payload                     `decode`           are skipped      is an error
    a result                      `decode_result`    are skipped      is an error
    an instance's data            `restore`          are skipped      is passed over

Where things are done
---------------------

    kinds               Questions about annotations
    records, models     One adapter for each kind of record, and `bounds` for their constant bounds
    write, loading      From values to text, and from text to plain values; `zones` for both
    read, scalars       From plain values to typed ones; `misfit` says why that failed
    fast                The same for the common cases, with msgspec
    reading             The four ways to read that are listed above
    editing             The text of an input, and of data with one field changed
    compare             Whether a value survives JSON; `schema` asks that of a type
    releases, shapes    Data and types that another release wrote
"""

from typing import Any

from sagafsm.codec import write
from sagafsm.codec.compare import require_stable, same
from sagafsm.codec.editing import as_input, with_field, with_field_as_in
from sagafsm.codec.kinds import is_record
from sagafsm.codec.loading import Verbatim
from sagafsm.codec.reading import decode, decode_result, parse, restore, structure
from sagafsm.codec.records import adapter_of
from sagafsm.codec.releases import same_input, with_defaults, with_unknown_fields
from sagafsm.codec.zones import without as without_zones

__all__ = [
    "Verbatim",
    "as_input",
    "decode",
    "decode_result",
    "encode",
    "field_types",
    "is_record",
    "parse",
    "require_stable",
    "restore",
    "same",
    "same_input",
    "stored_name",
    "structure",
    "with_defaults",
    "with_field",
    "with_field_as_in",
    "with_unknown_fields",
    "without_zones",
]


def encode(value: object, *, with_zones: bool = False) -> str:
    """The JSON text of a value. Raises `BadData` if there is none within the limits.

    `with_zones` keeps the names of time zones. It is for text that goes into an instance's data.
    """
    text = str(value).strip() if type(value) is Verbatim else write.to_text(value)
    return text if with_zones else without_zones(text)


def field_types(kind: Any) -> dict[str, Any]:
    """The fields of a record type. Raises `NameError` for an annotation that cannot be found."""
    return {name: field.kind for name, field in adapter_of(kind).fields.items()}


def stored_name(kind: Any, field: str) -> str:
    """The key that a record's field has in its JSON."""
    return adapter_of(kind).keys[field]
