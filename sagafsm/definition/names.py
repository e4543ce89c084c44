"""Checks names that a user gives for parts of a saga."""

import difflib
from collections.abc import Collection, Iterable
from typing import Protocol

from sagafsm.errors import SagaError


class Named(Protocol):
    """A saga, or several that are tested together."""

    @property
    def name(self) -> str: ...


def require_known(names: Iterable[str], known: Collection[str], saga: Named, what: str) -> None:
    """Raise for a name that is not in `known`, and suggest the nearest.

    A misspelt name would otherwise make a test pass without its fault.
    """
    for name in names:
        if name not in known:
            close = difflib.get_close_matches(str(name), known, n=1)
            listed = ", ".join(sorted(known)) or "none"
            hint = f"did you mean '{close[0]}'?" if close else f"it has {listed}."
            raise SagaError(f"Saga '{saga.name}' has no {what} '{name}'; {hint}")
