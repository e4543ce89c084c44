"""The text of an instance's data after one of the saga's own functions has changed it."""

from typing import Any

from sagafsm.codec import compare, fast, loading, read, reading, releases, write
from sagafsm.codec.records import adapter_of
from sagafsm.codec.schema import describe_type
from sagafsm.errors import BadData


def updated_text(new: object, old: object, old_text: str, kind: Any) -> str:
    """The JSON of `new`, which was made from `old`. Raises `BadData` if it is no exact `kind`.

    It keeps the fields that another release has stored in `old_text`.
    """
    if type(new) is not adapter_of(kind).cls:
        got = "None" if new is None else f"a {type(new).__name__}"
        raise BadData(f"it gave {got}, and must return the new {describe_type(kind)}")
    text = write.to_text(new)
    compare.require_stable(new, text, kind, read.STORED)
    if fast.has_just_its_fields(old_text, kind):
        return text
    # A record that is unchanged keeps its unknown fields wherever it has gone. A changed copy is
    # known only by its place, and a place in a list may have become another record's.
    [completed] = releases.with_unknown_fields([new], old, old_text, kind)
    plain = loading.load(write.to_text(completed))
    unchanged = reading.restore(old_text, kind)
    releases.keep_unknown_fields(unchanged, _without_items(loading.load(old_text), plain), plain)
    return write.to_text(plain)


def _without_items(old: Any, new: Any) -> Any:
    """`old` with an empty list in place of each list that `new` has too."""
    if type(old) is type(new) is dict:
        return {key: _without_items(item, new.get(key)) for key, item in old.items()}
    return [] if type(old) is type(new) is list else old
