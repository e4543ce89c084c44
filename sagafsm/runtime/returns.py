"""Gives back the instances that the store lists as this runner's, and that are not in memory."""

from collections.abc import Callable, Collection

from sagafsm.runtime.active import ActiveInstances
from sagafsm.stores.protocol import HAS_MAIL

_SET_ASIDE_SECONDS = 3.0
"""An instance that this runner cannot run is offered again after this, perhaps to another."""
_SECONDS_FOR_EACH_SET_ASIDE = 0.002
"""Many of them are offered one after another, or claiming them would keep the runner busy."""
_LONGEST_SET_ASIDE_SECONDS = 60.0
_HANDED_ON_SECONDS = 0.25
"""The pause for one that another release is known to be ready for."""


class Returns:
    """Gathers them until the next poll. Why one is given back decides when it is due again."""

    def __init__(self, now: Callable[[], float], active: ActiveInstances) -> None:
        self._now, self._active = now, active
        self._put_off: set[str] = set()
        self._handed_on: set[str] = set()
        self._set_aside_until = 0.0
        """When the last of the instances that cannot run here is to be offered again."""
        self._may_have_lost_claims = False

    def put_off(self, uid: str) -> None:
        """It was claimed and not taken up, and is to be claimed again at once."""
        self._put_off.add(uid)

    def hand_on(self, uid: str) -> None:
        """It is left to another release that runs now."""
        self._handed_on.add(uid)

    def set_aside(self) -> None:
        """A claimed instance cannot run here."""
        now = self._now()
        until = max(now, self._set_aside_until) + _SECONDS_FOR_EACH_SET_ASIDE
        self._set_aside_until = min(until, now + _LONGEST_SET_ASIDE_SECONDS)
        self._active.has_dropped = True

    def check_for_lost_claims(self) -> None:
        """A claim that seemed to fail can land at any later time, and nobody would run its rows."""
        self._may_have_lost_claims = True

    def take(self, in_memory: Collection[str]) -> list[tuple[Collection[str], float]]:
        """The arguments of each `Store.release` to make, in order: what to keep, and a due time."""
        now, releases = self._now(), list[tuple[Collection[str], float]]()
        if self._active.has_dropped:
            due = max(now + _SET_ASIDE_SECONDS, self._set_aside_until)
            releases.append(({*in_memory, *self._put_off, *self._handed_on}, due))
        if self._handed_on:
            releases.append(({*in_memory, *self._put_off}, now + _HANDED_ON_SECONDS))
        if self._put_off or self._may_have_lost_claims:
            releases.append((in_memory, HAS_MAIL))
        self._put_off, self._handed_on = set(), set()
        self._active.has_dropped = self._may_have_lost_claims = False
        return releases
