"""Surveys: counting a saga's instances and picking some of them at random, for `stats`."""

from collections.abc import Mapping
from typing import NamedTuple, Protocol, runtime_checkable

LONG_REVISION = 50
"""An instance is long from this revision on, as a large batch or a loop of many turns is."""


class Scope(NamedTuple):
    """The instances of a saga, and the start of the period that is asked about."""

    saga: str
    version: int | None = None
    since: float | None = None


class Group(NamedTuple):
    """Instances that changed in the period, and are alike enough for one to stand for others."""

    status: str
    is_long: bool


class Survey(NamedTuple):
    """What a store had at one moment. Nothing that is empty or 0 is listed."""

    counts: dict[tuple[str, str], int]
    """By status and state. Those that have ended have no state, and count only if they changed."""
    sizes: dict[Group, int]
    picked: dict[Group, dict[str, int]]
    """Each picked instance's revision, by its uid."""
    purged_through: float | None = None
    """The last change of any instance of the saga that was purged, if one was."""
    role: str | None = None
    """The peer or observer whose store this is, if any."""


@runtime_checkable
class TakesSurveys(Protocol):
    """An ability that a store may have. Without it, `stats` is refused."""

    def survey(self, scope: Scope, shares: Mapping[Group, float]) -> Survey:
        """Pick about this share of each of these groups, and the whole of any other.

        An instance is as likely as another of its group, and the same shares pick the same ones.
        """
