"""Editions: the different definitions that one version of a saga has had in a store.

Two releases of an application can share a store. Each learns from the editions what the other one
has, and whether it still runs.
"""

import hashlib
from collections.abc import Collection
from typing import Protocol, runtime_checkable

import msgspec


class Edition(msgspec.Struct, frozen=True):
    saga: str
    version: int
    fingerprint: str
    """Tells the editions of all sagas apart: `fingerprint_of(body)`."""
    body: str
    """The definition's JSON."""
    live_until: float
    """A runner that has this edition may have worked until then, on the store's clock."""


@runtime_checkable
class KeepsEditions(Protocol):
    """An ability that a store may have. Without it, a store knows only the latest definition."""

    def editions(self, known: Collection[str] = ()) -> list[Edition]:
        """All of them, in the order added. Those with a `known` fingerprint have an empty body."""

    def add_edition(self, edition: Edition) -> None:
        """Add an edition. If the store has it already, only put off its `live_until`."""

    def renew_editions(self, fingerprints: Collection[str], until: float) -> None:
        """Put off `live_until` of these editions. It never moves back."""


def fingerprint_of(body: str) -> str:
    return hashlib.sha256(body.encode()).hexdigest()[:32]
