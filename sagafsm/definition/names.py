"""Checks names that a user gives for parts of a saga."""

import difflib
from collections.abc import Collection, Iterable

from sagafsm.definition import Definition
from sagafsm.errors import SagaError


def require_known(
    names: Iterable[str], known: Collection[str], definition: Definition, what: str
) -> None:
    """Raise for a name that is not in `known`, and suggest the nearest.

    A misspelt name would otherwise make a test pass without its fault.
    """
    for name in names:
        if name not in known:
            close = difflib.get_close_matches(str(name), known, n=1)
            listed = ", ".join(sorted(known)) or "none"
            hint = f"did you mean '{close[0]}'?" if close else f"it has {listed}."
            raise SagaError(f"Saga '{definition.name}' has no {what} '{name}'; {hint}")
