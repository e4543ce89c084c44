"""In choreography: which peer has an instance, and which of several starts of one id runs.

Only the peer that has an instance may decide anything about it.

No store sees every start, so a start claims its id at a few peers before it begins. Any two
versions of a saga claim at a peer that they have in common, and so the later start meets the
earlier one there. A start takes this way:

1. It goes to the first peer of its version, which plans its `Route`.
2. It asks other peers about other versions, if the first peer knows too little of them.
3. It claims its id at each of its `id_keepers`, in the order of their names.
4. It returns to the first peer, and begins.

While all versions have the same first peer, there is nothing to ask and that peer is the only
keeper, so the start begins there at once.

`Head.seen` records the claims. A peer that is in it with revision 0 has only a placeholder, which
shows the start to whoever made it and holds no claim.
"""

from collections.abc import Mapping
from typing import Literal, NamedTuple

import msgspec
from msgspec.structs import replace

from sagafsm import codec
from sagafsm.core.machine import Machine
from sagafsm.core.records import ENDED, Head
from sagafsm.definition import Definition

ID_IN_USE = "id_in_use"
"""The reason with which a start ends if its id belongs to another input or another saga."""


def peers(definition: Definition) -> list[str]:
    """The participants in the order of their declarations. An instance begins at the first."""
    return list(dict.fromkeys(rules.at for rules in definition.commands()))


def next_holder(machine: Machine, elsewhere: str | None) -> str | None:
    """A call waits for another peer. The instance goes there once nothing is in flight here."""
    return None if machine.sent_count else elsewhere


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


def merged(one: Versions, other: Versions) -> Versions:
    """What two sides know together. `one` decides where they differ, and what is surveyed."""
    aware_of = other.aware_of | {
        version: numbers & other.aware_of.get(version, numbers)
        for version, numbers in one.aware_of.items()
    }
    return Versions(other.peers | one.peers, one.in_use | other.in_use, one.surveyed, aware_of)


def rivals(version: int, known: Versions) -> dict[int, list[str]]:
    """The versions, with their peers, that a start of this version has to look out for.

    That is the duty of the newer of two versions, unless it asked before the older was deployed.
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


class Stop(NamedTuple):
    """What a start does at one peer."""

    route: Route | None
    """None until the first peer of its version has planned one."""
    claims: bool
    goes_to: str | None
    """None if it stays at this peer."""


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


def stop_at(peer: str, route: Route, known_here: Versions, seen: Mapping[str, int]) -> Stop:
    """Take a start through one peer of its route."""
    if route.to_ask:
        # A peer of release 0.1.0 cannot answer. It keeps a copy, which serves as a claim.
        to_ask = [name for name in route.to_ask if name != peer and not seen.get(name)]
        route = Route(route.version, merged(route.known, known_here), to_ask)
        if to_ask:
            return Stop(route, claims=False, goes_to=to_ask[0])
    first = route.known.peers[route.version][0]
    way = [name for name in id_keepers(route) if not seen.get(name)]
    if way[-1:] != [first]:
        way.append(first)
    if way[0] != peer:
        return Stop(route, claims=False, goes_to=way[0])
    return Stop(route, claims=True, goes_to=way[1] if len(way) > 1 else None)


class Contender(NamedTuple):
    """One of two instances that have the same id, at one peer."""

    saga: str
    input: str
    head: Head


def is_same_start(one: Contender, other: Contender) -> bool:
    """The version may differ: a start that is repeated across a deploy is still the same."""
    return one.saga == other.saga and codec.same(one.input, other.input)


def has_lost_its_id(head: Head) -> bool:
    return head.phase == "new" and head.status == "abandoned" and _reason(head) == ID_IN_USE


def _reason(head: Head) -> str | None:
    return head.cause.reason if head.cause else None


Ruling = Literal[
    "turn_away",  # The newcomer never runs. If it is the same start, it follows the resident.
    "displace",  # The newcomer gets the id at this peer.
    "lodge",  # The newcomer goes on, and this peer's store lists it under another id.
]


def contest(peer: str, resident: Contender, newcomer: Contender) -> Ruling:
    """Decide between the instance that has an id in a peer's store and one that arrives with it."""
    is_same_saga = resident.saga == newcomer.saga
    if newcomer.head.phase != "new":
        # It has begun, so it must go on. A resident of its saga is a start that it has beaten,
        # or an instance whose id was purged where it was claimed. A repair after the end is itself
        # the older one.
        return "displace" if is_same_saga and newcomer.head.phase not in ENDED else "lodge"
    if resident.head.phase != "new" or not is_same_saga:
        return "turn_away"
    if has_lost_its_id(resident.head):
        return "displace"
    if (resident.head.peer_revisions or {}).get(peer):
        return "turn_away"
    # The resident has no claim here. It can only be preferred if it has yet to set out, and if it
    # will not meet a claim of the newcomer's on its way.
    has_claims = any((newcomer.head.peer_revisions or {}).values())
    return "displace" if resident.head.holder or has_claims else "turn_away"


def listed_id(id: str, uid: str) -> str:
    """What a store calls an instance whose id another instance has there."""
    return f"{id} ({uid})"


def true_id(listed: str, uid: str) -> str:
    """The id with which the instance was started. Handlers and other peers see only this one."""
    return listed.removesuffix(f" ({uid})")


def never_meets(version: int, names: list[str], known: Versions) -> int | None:
    """A newer version that could run the same id as this one, which is about to be deployed.

    Version 1 asks nobody, so it is safe only if the newer knew of it, or asked its first peer.
    """
    if version > 1 or version in known.peers:
        return None
    return next((n for n, theirs in rivals(version, known).items() if names[0] not in theirs), None)
