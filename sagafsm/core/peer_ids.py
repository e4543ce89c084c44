"""Among peers: which of two starts with one id runs.

A *start* is an instance that has not begun. Any peer can make one, and no store sees them all. So
before it begins, a start *claims* its id at one or more peers, chosen so that any two starts of a
saga claim at a peer in common. The later one meets the earlier one there, and `contest` decides:

- The start that claimed first runs, and the other is turned away before it has sent anything.
- If the two have the same saga and input, the loser is a mere repeat. It shows the winner's
  progress, so its caller sees no difference.
- If not, the loser ends as `abandoned`, with the reason `ID_IN_USE`.

Each version of a saga has a *first peer*, the first participant that it declares. While all
versions have the same one, a start claims its id there and begins, and that is all. The second
half of this file is for versions whose first peers differ. A start then takes this way:

1. It goes to the first peer of its version, which plans its `Route`.
2. It asks other peers about other versions, if the first peer knows too little of them.
3. It claims its id at each of its `id_keepers`, in the order of their names.
4. It returns to the first peer, and begins.

`Head.peer_revisions` records the claims: a start has one at each peer whose revision is above
`PLACEHOLDER`. `choreography.receiving` carries out what is decided here.
"""

from typing import Literal, NamedTuple

import msgspec
from msgspec.structs import replace

from sagafsm import codec
from sagafsm.core.causes import StoredCause
from sagafsm.core.handover import revision_at
from sagafsm.core.records import ENDED, Head

ID_IN_USE = "id_in_use"
"""The reason with which a start ends if its id belongs to another input or another saga."""

PLACEHOLDER = 0
"""The revision of a copy that only shows a start to whoever made it, and holds no claim."""


# When two instances with one id meet at a peer.


class Contender(NamedTuple):
    """One of two instances that have the same id, at one peer."""

    saga: str
    input: str
    head: Head


Ruling = Literal[
    "turn_away",  # The newcomer never runs. If it is the same start, it follows the resident.
    "displace",  # The newcomer gets the id at this peer.
    "rename",  # The newcomer goes on, and this peer's store lists it under another id.
]


def contest(peer: str, resident: Contender, newcomer: Contender) -> Ruling:
    """Decide between the resident, which has an id in a peer's store, and one that arrives."""
    is_same_saga = resident.saga == newcomer.saga
    if newcomer.head.phase in ENDED:
        # It comes to undo a late success, and its id has been used again since its end.
        return "rename"
    if newcomer.head.phase != "new":
        # It has begun, so it must go on. A resident of its saga is a start that it has beaten, or
        # an old instance whose id was purged at the peer where the newcomer claimed it.
        return "displace" if is_same_saga else "rename"

    # The newcomer is a start.
    if resident.head.phase != "new" or not is_same_saga:
        return "turn_away"

    # Both are starts of one saga, and the first to claim the id here wins.
    if has_lost_its_id(resident.head):
        return "displace"
    if has_claim_at(resident.head, peer):
        return "turn_away"
    # The resident was made here and has no claim here. It keeps the id only if it has yet to set
    # out, and will not meet a claim of the newcomer's on its way.
    resident_has_set_out = bool(resident.head.holder)
    newcomer_has_claims = any((newcomer.head.peer_revisions or {}).values())
    return "displace" if resident_has_set_out or newcomer_has_claims else "turn_away"


def is_same_start(one: Contender, other: Contender) -> bool:
    """Whether one repeats the other. The version may differ, as it does across a deploy."""
    return one.saga == other.saga and codec.same(one.input, other.input)


def has_claim_at(head: Head, peer: str) -> bool:
    return revision_at(head, peer) > PLACEHOLDER


def losers_head(state: str) -> Head:
    """How a start ends that is turned away and is no repeat of the winner."""
    return Head(state, status="abandoned", cause=StoredCause(None, ID_IN_USE))


def has_lost_its_id(head: Head) -> bool:
    has_ended_as_a_start = head.phase == "new" and head.status == "abandoned"
    return has_ended_as_a_start and head.cause is not None and head.cause.reason == ID_IN_USE


def listed_prefix(id: str) -> str:
    """What every `listed_id` of this id starts with."""
    return f"{id} ("


def listed_id(id: str, uid: str) -> str:
    """What a store calls an instance whose id another instance has there."""
    return f"{listed_prefix(id)}{uid})"


def true_id(listed: str, uid: str) -> str:
    """The id with which the instance was started. Handlers and other peers see only this one."""
    return listed.removesuffix(f" ({uid})")


# A start's route ensures that two starts with one id meet at some peer.


class Versions(msgspec.Struct, frozen=True):
    """What a peer, or a start on its way, knows about the versions of one saga."""

    peers: dict[int, list[str]] = {}
    """The peers of each version that has been heard of, even if it is retired."""
    in_use: frozenset[int] = frozenset()
    """The versions that a peer has in its code, and so could start."""
    surveyed: frozenset[int] = frozenset()
    """The versions whose peers have all been asked which other versions they know."""
    aware_of: dict[int, frozenset[int]] = {}
    """For each version whose starts have asked: the versions that all those starts knew of."""


def first_peer(version: int, known: Versions) -> str | None:
    """The peer at which a version begins. None if it is unknown, or calls no participant."""
    return next(iter(known.peers.get(version, ())), None)


def merged(one: Versions, other: Versions) -> Versions:
    """What two sides know together. `one` decides where they differ, and what is surveyed."""
    aware_of = other.aware_of | {
        version: numbers & other.aware_of.get(version, numbers)
        for version, numbers in one.aware_of.items()
    }
    return Versions(other.peers | one.peers, one.in_use | other.in_use, one.surveyed, aware_of)


def rivals(version: int, known: Versions) -> dict[int, list[str]]:
    """The versions, with their peers, that a start of this version has to look out for.

    Of two versions, the newer looks out for the older. The older has to do it only if it was
    deployed later, so that starts of the newer have asked without hearing of it.
    """
    return {
        number: names
        for number, names in known.peers.items()
        if number < version or version not in known.aware_of.get(number, (version,))
    }


class Route(msgspec.Struct, frozen=True):
    """What a start carries from peer to peer until it begins."""

    version: int
    known: Versions
    to_ask: list[str]
    """The peers that it has yet to ask about other versions."""


class Stop(NamedTuple):
    """What a start does at one peer."""

    route: Route | None
    """None until the first peer of its version has planned one."""
    claims: bool
    """It claims its id at this peer."""
    goes_to: str | None
    """None if it stays at this peer."""


def first_stop(peer: str, version: int, known: Versions, head: Head) -> Stop | None:
    """Where a start in this peer's runner has to go first. None if it begins here and now."""
    first = first_peer(version, known)
    if first is None or (first == peer and has_claim_at(head, peer)):
        return None
    if first != peer:
        return Stop(route=None, claims=False, goes_to=first)
    stop = stop_at(peer, plan_route(version, known), known, head)
    return stop if stop.goes_to else None


def plan_route(version: int, known: Versions) -> Route:
    """Decide whom a start must ask before it can know where to claim its id."""
    own = known.peers[version]
    if version > 1 and version not in known.surveyed:
        # A peer that joined with this version cannot tell where the ones before it began.
        has_gaps = sum(number < version for number in known.peers) < version - 1
        if has_gaps or any(names[0] != own[0] for names in known.peers.values()):
            return Route(version, replace(known, surveyed=known.surveyed | {version}), own)
    # A peer of both versions can tell whether the other one is retired, or can still be started.
    witnesses = {
        witness
        for number, names in rivals(version, known).items()
        if names[0] not in own and number not in known.in_use
        for witness in _first_in_common(names, own)
    }
    return Route(version, known, sorted(witnesses))


def id_keepers(route: Route) -> list[str]:
    """The peers at which a start claims its id.

    They are the first peers of its own version and of its `rivals`. The first peer of a retired
    version may be gone, so the earliest peer that both versions share stands in for it.
    All starts claim in the same order, so two of them can never each give way to the other.
    """
    known = route.known
    own = known.peers[route.version]
    keepers = {own[0]}
    for number, names in rivals(route.version, known).items():
        keepers.update(_first_in_common(names, own))
        if number in known.in_use:
            keepers.add(names[0])
    return sorted(keepers)


def _first_in_common(theirs: list[str], own: list[str]) -> list[str]:
    return [name for name in theirs if name in own][:1]


def stop_at(peer: str, route: Route, known_here: Versions, head: Head) -> Stop:
    """Take a start through one peer of its route."""
    if route.to_ask:
        # A peer of release 0.1.0 cannot answer. It keeps a copy, which serves as a claim.
        to_ask = [name for name in route.to_ask if name != peer and not has_claim_at(head, name)]
        route = Route(route.version, merged(route.known, known_here), to_ask)
        if to_ask:
            return Stop(route, claims=False, goes_to=to_ask[0])
    first = route.known.peers[route.version][0]
    way = [name for name in id_keepers(route) if not has_claim_at(head, name)]
    if not way or way[-1] != first:  # It ends where it is to begin.
        way.append(first)
    if way[0] != peer:
        return Stop(route, claims=False, goes_to=way[0])
    return Stop(route, claims=True, goes_to=way[1] if len(way) > 1 else None)


def learnt_from(peer: str, route: Route) -> Versions:
    """What a peer may remember from a start that passes through it."""
    version, peers = route.version, route.known.peers
    if version not in route.known.surveyed:
        return Versions(peers)
    is_survey_complete = not route.to_ask and first_peer(version, route.known) == peer
    surveyed = frozenset([version] if is_survey_complete else [])
    return Versions(peers, surveyed=surveyed, aware_of={version: frozenset(peers)})


def never_meets(version: int, names: list[str], known: Versions) -> int | None:
    """A newer version that could run the same id as this one, which is about to be deployed.

    Version 1 asks nobody, so it is safe only if the newer knew of it, or asked its first peer.
    """
    if version > 1 or version in known.peers:
        return None
    for number, their_peers in rivals(version, known).items():
        if names[0] not in their_peers:
            return number
    return None
