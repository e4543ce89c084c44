"""Among peers: who has an instance.

Exactly one peer has an instance at any time, and only that peer may decide anything about it. It
can call only its own participant. When the next call is another's, it hands the instance over,
and keeps a *copy*, whose `Head.holder` names the peer that has it. `Head.peer_revisions` has the
revision of each peer's copy, so that a handover need carry only the pages that are new there.

`peer_ids` has the way that a start takes before it begins.
"""

from sagafsm.core.machine import Machine
from sagafsm.core.records import Head
from sagafsm.definition import Definition


def peers(definition: Definition) -> list[str]:
    """The participants in the order of their declarations. An instance begins at the first."""
    return list(dict.fromkeys(spec.at for spec in definition.commands()))


def next_holder(machine: Machine, next_participant: str | None) -> str | None:
    """The peer that gets the instance now, if any. It leaves only when nothing is in flight."""
    return None if machine.sent_count else next_participant


def revision_at(head: Head, peer: str) -> int:
    """The revision of a peer's copy. It is 0 if the peer has none, or only a placeholder."""
    return (head.peer_revisions or {}).get(peer, 0)


def note_copy(head: Head, peer: str, revision: int) -> None:
    """Record that a peer has a copy at this revision."""
    head.peer_revisions = (head.peer_revisions or {}) | {peer: revision}
