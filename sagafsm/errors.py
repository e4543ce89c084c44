"""The errors that sagafsm raises, and those that handlers and transports raise."""

from datetime import timedelta
from typing import Any


class SagaError(Exception):
    """Base of sagafsm's own errors. The message is complete without a traceback."""


class DefinitionError(SagaError):
    """A saga, or the participants given for it, cannot be run."""


class BadData(SagaError, ValueError):
    """A value does not fit its type, or is past a limit."""


class UnknownInstance(SagaError, LookupError):
    """The store has no instance with this id."""


class IdInUse(SagaError):
    """An instance with this id exists, with another saga or another input."""


class Refused(SagaError):
    """A runner judged a request, such as a cancel, and turned it down."""


class StoreError(SagaError):
    """The store cannot be used as it is."""


class StoreUnavailable(StoreError):
    """The store is locked, full or out of reach. The same call may work later."""


class MissingExtra(SagaError, ImportError):
    """A feature needs a library that is not installed."""

    def __init__(self, feature: str, extra: str) -> None:
        # The name alone would fetch whatever a package index has under it, which is not ours.
        super().__init__(
            f"{feature} needs the '{extra}' extra. Install it from a clone of sagafsm, with "
            f'`pip install ".[{extra}]"`, or from its git URL, with '
            f'`pip install "sagafsm[{extra}] @ git+URL"`.'
        )


class Rejected(Exception):
    """Raised by a handler: the answer is no, and nothing was changed. Not retried.

    `reason` is a short code, which `otherwise` can match and which is logged. `details` is any
    JSON value; it is stored and never logged.

    `final=True` also promises that no attempt up to this one had an effect, or ever will. That
    clears the doubt which an earlier timeout or crash left.
    """

    # A subclass with an `__init__` of its own, such as a dataclass, may not set this.
    final: bool = False

    def __init__(
        self, reason: str = "rejected", details: Any = None, *, final: bool = False
    ) -> None:
        super().__init__(reason)
        self.reason = reason
        self.details = details
        self.final = final


class Unavailable(Exception):
    """Raised by a handler: it could not try, and nothing was changed. Retried.

    `retry_after` puts the next attempt off by at least so many seconds, or by this `timedelta`.
    """

    retry_after: float | timedelta | None = None

    def __init__(self, *arguments: object, retry_after: float | timedelta | None = None) -> None:
        super().__init__(*arguments)
        self.retry_after = retry_after


class NoCapacity(Exception):
    """Raised by a transport: this process lacks a thread or a socket, and nothing was sent.

    The call keeps its attempt, and waits for its turn again. The message names what is lacking.
    """
