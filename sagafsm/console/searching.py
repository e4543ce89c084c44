"""The search box: what a text is the id, the key or the reference of."""

import re
from typing import NamedTuple

from sagafsm import limits
from sagafsm.console.instances import Snapshots
from sagafsm.core import keys
from sagafsm.errors import BadData
from sagafsm.stores import Store
from sagafsm.stores.references import KeepsReferences

# What comes along with a value that is copied from a log, a header, JSON or a spreadsheet.
_WRAPPING = re.compile(
    r"""[\s\u200b\ufeff]*(?:idempotency-key:\s*)?(?:\\?["'`“”‘’])*"""
    r"""(.*?)(?:\\?["'`“”‘’])*[,;]?[\s\u200b\ufeff]*""",
    re.IGNORECASE | re.DOTALL,
)


class Match(NamedTuple):
    id: str
    call: str | None = None
    """The key of the call that was looked for."""


def unwrapped(text: str) -> str:
    if len(text) > limits.CHILD_ID_LENGTH:
        raise BadData(f"The search is too long; use 1 to {limits.CHILD_ID_LENGTH} characters.")
    match = _WRAPPING.fullmatch(text)
    return match[1] if match else text


def exact_match(store: Store, snapshots: Snapshots, text: str) -> Match | None:
    """An id may have spaces or quotes round it, so the text is tried as it is first."""
    bare = unwrapped(text)
    for id in dict.fromkeys((text, text.strip(), bare)):
        if id and id == limits.storable(id) and store.rows([id]):
            return Match(id)
    if (key := keys.split_key(bare)) and (owner := store.ids([key.uid]).get(key.uid)):
        return Match(owner, bare) if snapshots.of(owner).has_call(bare) else None
    if bare == limits.storable(bare) and isinstance(store, KeepsReferences):
        call = store.call_with(bare)
        return call and Match(*call)
    return None
