"""The table of URL schemes, from which runners, served participants and peers all choose.

A package adds a scheme with an entry point in the group `sagafsm.transports`. The entry point's
name is the scheme, and its value is a `Scheme`. A built-in scheme cannot be replaced.
"""

import functools
import pkgutil
from collections.abc import Callable, Coroutine
from typing import Any

import attrs

from sagafsm.errors import DefinitionError, SagaError
from sagafsm.support import urls
from sagafsm.transports.bus import Bus
from sagafsm.transports.drivers import shown_url, split_url
from sagafsm.transports.protocol import Transport
from sagafsm.transports.serving import Served, ServeOptions

Serve = Callable[[Served, str, ServeOptions], Coroutine[Any, Any, None]]


@attrs.frozen
class Scheme:
    """What can be done with one kind of URL. Each function is given the whole URL."""

    transport: Callable[[str], Transport]
    """Makes a runner's transport."""
    serve: Serve | None = None
    """Serves a participant until it is cancelled, for `sagafsm participant`."""
    bus: Callable[[str], Bus] | None = None
    """Makes the event bus of peers."""
    listens: bool = False
    """Whether `serve` listens on a port, and so heeds `certfile`, `keyfile` and `no_auth`."""


def _imported_when_called(name: str) -> Callable[..., Any]:
    """A function of this package that needs a driver, which the user may not have installed."""
    return lambda *arguments: pkgutil.resolve_name(f"{__package__}.{name}")(*arguments)


_RABBITMQ = Scheme(
    transport=_imported_when_called("rabbitmq.transport:RabbitMQTransport"),
    serve=_imported_when_called("rabbitmq.serving:serve"),
    bus=_imported_when_called("rabbitmq.bus:RabbitMQBus"),
)
_HTTP = Scheme(
    transport=_imported_when_called("http.transport:HTTPTransport"),
    serve=_imported_when_called("http.server:serve"),
    listens=True,
)
_BUILT_IN = {"amqp": _RABBITMQ, "amqps": _RABBITMQ, "http": _HTTP, "https": _HTTP}


def transport_for_url(name: str, url: str) -> Transport:
    """A new transport to participant `name`."""
    if scheme := _scheme_of(url):
        return scheme.transport(url)
    *others, last = (f"{each}://" for each in _names())
    raise DefinitionError(
        f"No transport fits {shown_url(url)!r} for participant '{name}'; give an "
        f"{', '.join(others)} or {last} URL, an object with handlers, or a Transport."
    )


def bus_for_url(url: str) -> Bus:
    scheme = _scheme_of(url)
    if scheme and scheme.bus:
        return scheme.bus(url)
    shown = repr(urls.public(url)) if "://" in url else "that address"
    raise DefinitionError(f"No bus fits {shown}; use amqp://..., or a MemoryBus.")


def server_for_url(url: str, *, has_listening_options: bool) -> Serve:
    """The function that serves a participant at this URL. Raises `SagaError` for a wrong use."""
    if _name_of(url) in _BUILT_IN or _name_of(url) not in _plug_ins():
        try:
            split_url(url, _names())  # A plug-in checks its own URLs, which may have no host.
        except DefinitionError as error:
            raise SagaError(str(error)) from None
    scheme = _scheme_of(url)
    if not (scheme and scheme.serve):
        raise SagaError(
            f"The transport for {shown_url(url)!r} cannot serve a participant; use another URL."
        )
    if has_listening_options and not scheme.listens:
        raise SagaError(
            "--certfile, --keyfile and --no-auth are for HTTP. For a broker, put ?cafile=, "
            "certfile= and keyfile= in its amqps:// URL."
        )
    return scheme.serve


def _scheme_of(url: str) -> Scheme | None:
    name = _name_of(url)
    if name in _BUILT_IN:
        return _BUILT_IN[name]
    if name not in _plug_ins():
        return None
    try:
        scheme = _plug_ins()[name]()
    except (ImportError, AttributeError) as error:
        raise SagaError(
            f"The plug-in for {name}:// cannot be loaded ({error}); install its package again."
        ) from error
    if not isinstance(scheme, Scheme):
        raise SagaError(f"The plug-in for {name}:// must be a sagafsm.transports.Scheme.")
    return scheme


def _name_of(url: str) -> str:
    return url.strip().partition("://")[0].lower()


def _names() -> list[str]:
    return [*_BUILT_IN, *sorted(_plug_ins().keys() - _BUILT_IN.keys())]


@functools.cache
def _plug_ins() -> dict[str, Callable[[], object]]:
    """The function that loads each installed scheme. Only a scheme that is used is loaded."""
    from importlib.metadata import entry_points

    return {point.name.lower(): point.load for point in entry_points(group="sagafsm.transports")}
