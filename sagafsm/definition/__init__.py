"""The frozen model of a saga, and the questions that can be asked of it without running it."""

from sagafsm.definition.model import (
    DEFAULT_ATTEMPTS,
    DEFAULT_LIMIT,
    DEFAULT_TIMEOUT,
    PATIENT_ATTEMPTS,
    Compensation,
    Definition,
    Duration,
    Flaw,
    Function,
    Kind,
    Node,
    Retry,
    Transition,
    seconds,
)
from sagafsm.definition.terms import Terms

__all__ = [
    "DEFAULT_ATTEMPTS",
    "DEFAULT_LIMIT",
    "DEFAULT_TIMEOUT",
    "PATIENT_ATTEMPTS",
    "Compensation",
    "Definition",
    "Duration",
    "Flaw",
    "Function",
    "Kind",
    "Node",
    "Retry",
    "Terms",
    "Transition",
    "seconds",
]
