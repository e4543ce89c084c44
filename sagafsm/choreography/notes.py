"""What a peer remembers beside its instances."""

import msgspec

from sagafsm.choreography.events import Progress
from sagafsm.core.peer_ids import Versions
from sagafsm.storage.notes import Notes


class Follower(msgspec.Struct):
    """A repeated start that this peer turned away. It shows the progress of the one that runs."""

    uid: str
    peers: list[str]
    """The peers that have a copy of it."""
    told_through: int = msgspec.field(name="told")
    """The sequence of the latest news that they were sent."""


OVERHEARD = Notes("overheard", Progress)
"""By a start's uid: news of other instances with its id, kept until the start has its verdict."""
FOLLOWERS = Notes("followers", Follower)
"""By an instance's uid: the repeated starts that wait to hear how it ends."""
VERSIONS = Notes("versions", Versions)
"""By a saga's name: what this peer has learnt about its versions."""
