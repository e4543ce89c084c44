"""`authorize=`, by which `HTTPParticipant` and `Console` decide whom to let in."""

import inspect
import logging
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Final, TypeAlias

from sagafsm.errors import SagaError
from sagafsm.messages import frames_of

if TYPE_CHECKING:
    from starlette.requests import Request

log = logging.getLogger("sagafsm.participant.authorization")

Authorize: TypeAlias = Callable[["Request"], str | Awaitable[str | None] | None]
"""Gives the name of a request's caller, or None to refuse the request."""


async def _anyone(_: "Request") -> str:
    return "anyone"


ANYONE: Final[Authorize] = _anyone
"""As `authorize=`, lets in every request, for an app that checks callers by itself."""


class Authorizer:
    """Asks an `authorize` function. Anything but a name from it keeps the caller out."""

    def __init__(self, owner: str, authorize: Authorize | None) -> None:
        if not callable(authorize):
            raise SagaError(
                f"{owner} needs authorize=: a function that takes the request and returns the "
                "caller's name, or None to refuse it. If the app around it checks callers "
                "already, pass authorize=ANYONE (from sagafsm import ANYONE)."
            )
        self._owner, self._authorize = owner, authorize
        self._is_async = inspect.iscoroutinefunction(authorize)

    async def caller_of(self, request: "Request") -> str | None:
        """The caller's name, or None if the request must be refused."""
        from starlette.concurrency import run_in_threadpool

        name: object
        try:
            if self._is_async:
                name = self._authorize(request)
            else:  # It may block, as a look-up in a database does.
                name = await run_in_threadpool(self._authorize, request)
            if inspect.isawaitable(name):
                name = await name
        except Exception as error:
            # The exception's message is left out, because it may quote a credential.
            message = "%s refused a request, because authorize= raised %s\n%s"
            log.error(message, self._owner, type(error).__name__, frames_of(error))
            return None
        if isinstance(name, str) and name.strip():
            return name
        if name is not None:
            log.error(
                "%s refused a request, because authorize= returned %s; return the caller's name "
                "as a str, or None.",
                self._owner,
                "an empty name" if isinstance(name, str) else f"a {type(name).__name__}",
            )
        return None
