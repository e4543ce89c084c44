"""`Event`: what a user sees of one line of an instance's history."""

from datetime import datetime
from typing import Any

import attrs

from sagafsm.core.keys import call_key, is_compensation_key
from sagafsm.core.records import NO_CALL, Entry, EntryKind
from sagafsm.views.states import state_of
from sagafsm.views.times import moment


@attrs.frozen
class Event:
    """One line of an instance's history. It holds no payload."""

    id: str
    saga: str
    version: int
    at: datetime
    kind: EntryKind
    state: str
    """The state after the event."""
    name: str | None = None
    """The step, compensation, move, wait or signal."""
    key: str | None = None
    attempt: int = 0
    reason: str | None = None
    details: Any = attrs.field(default=None, repr=False)
    """An error's text or an operator's note. It can quote a payload, so it is never logged."""
    by: str | None = None
    final: bool = False
    """A final rejection, which cleared any doubt about the call."""

    @property
    def is_compensation(self) -> bool:
        return self.key is not None and is_compensation_key(self.key)


def event_view(id: str, uid: str, saga: str, version: int, entry: Entry) -> Event:
    """An entry of the journal, with the instance named and the call's number turned into a key."""
    return Event(
        id=id,
        saga=saga,
        version=version,
        at=moment(entry.at),
        kind=entry.kind,
        state=state_of(saga, entry.state),
        name=entry.name,
        key=None if entry.call == NO_CALL else call_key(uid, entry.call),
        attempt=entry.attempt,
        reason=entry.reason,
        details=entry.details,
        by=entry.by,
        final=entry.final,
    )
