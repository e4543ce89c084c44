"""Two kinds of store error that a runner treats in their own ways. Users see only their bases."""

from sagafsm.errors import StoreError, StoreUnavailable


class StoreBusy(StoreUnavailable):
    """Another transaction holds a row that this write needs. Writes of other rows can go on."""


class StoreGone(StoreError):
    """The store was deleted or replaced while it was open. Waiting cannot bring it back."""
