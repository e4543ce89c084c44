"""What the remote transports share in handling a URL and a driver."""

import contextlib
import contextvars
import logging
from collections.abc import Collection, Iterator
from urllib.parse import SplitResult, urlsplit

from sagafsm.errors import DefinitionError
from sagafsm.support import urls

_is_ours = contextvars.ContextVar("sagafsm_driver", default=False)
"""Whether a driver is running for us, inside `unlogged`, and not for the user's own code."""


def split_url(url: str, schemes: Collection[str]) -> SplitResult:
    """A URL's parts, or a `DefinitionError` that shows none of its secrets.

    A driver would quote a URL that it cannot read, or take half of its password for the host.
    """
    try:
        parts = urlsplit(url.strip())
        if parts.scheme not in schemes:
            problem = f"start it with {' or '.join(f'{scheme}://' for scheme in schemes)}"
        elif "@" in parts.path + parts.query + parts.fragment:
            problem = "percent-encode the password (/ as %2F, ? as %3F, # as %23) and any later @"
        elif not parts.hostname or parts.port == 0:
            problem = "give it a host, and a port above 0 if any"
        else:
            return parts
    except ValueError:
        problem = "check its host and port, and percent-encode the password"
    raise DefinitionError(f"The URL {shown_url(url)!r} cannot be used; {problem}.")


def shown_url(url: str) -> str:
    """`urls.public`, also for a URL that has lost its scheme."""
    return urls.public(url) if "://" in url else urls.public(f"://{url}").removeprefix("://")


def causes_of(error: BaseException) -> list[BaseException]:
    """An error and all those that it wraps, outermost first. Drivers wrap them in many ways."""
    found = [error]
    for each in found:  # The list grows as it is read.
        members = each.exceptions if isinstance(each, BaseExceptionGroup) else each.args
        for inner in (each.__cause__, each.__context__, *members):
            if isinstance(inner, BaseException) and inner not in found:
                found.append(inner)
    return found


def _is_not_ours(_: logging.LogRecord) -> bool:
    return not _is_ours.get()


@contextlib.contextmanager
def unlogged(*loggers: str) -> Iterator[None]:
    """Silence these loggers in this block and in the tasks that it starts, and nowhere else.

    Drivers log URLs with their tokens, whole payloads, and a traceback for each lost connection.
    """
    for name in loggers:
        logging.getLogger(name).addFilter(_is_not_ours)
    token = _is_ours.set(True)
    try:
        yield
    finally:
        _is_ours.reset(token)
