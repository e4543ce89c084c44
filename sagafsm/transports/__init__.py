"""Transports, and choosing one for each participant."""

from collections.abc import Mapping
from typing import cast

from sagafsm.errors import DefinitionError
from sagafsm.participant.handlers import Handlers
from sagafsm.participant.local import LocalTransport
from sagafsm.transports.drivers import shown_url
from sagafsm.transports.protocol import Inbox, Transport, is_remote

__all__ = ["Inbox", "Transport", "transports_for"]


def transports_for(participants: Mapping[str, object]) -> dict[str, Transport]:
    """Participants behind one URL share one transport."""
    by_url: dict[str, Transport] = {}
    transports: dict[str, Transport] = {}
    for name, source in participants.items():
        if isinstance(source, str):
            transports[name] = by_url[source] = by_url.get(source) or _remote(name, source)
        elif is_remote(source):
            transports[name] = cast(Transport, source)
        else:
            transports[name] = LocalTransport(Handlers(name, source))
    return transports


def _remote(name: str, url: str) -> Transport:
    scheme = url.strip().partition("://")[0].lower()
    if scheme in ("amqp", "amqps"):
        from sagafsm.transports.rabbitmq import RabbitMQTransport

        return RabbitMQTransport(url)
    if scheme in ("http", "https"):
        from sagafsm.transports.http import HTTPTransport

        return HTTPTransport(url)
    raise DefinitionError(
        f"No transport fits {shown_url(url)!r} for participant '{name}'; give an amqp://, "
        "amqps://, http:// or https:// URL, an object with handlers, or a Transport."
    )
