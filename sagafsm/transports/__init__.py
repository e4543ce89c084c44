"""Transports, and choosing one for each participant."""

from sagafsm.errors import DefinitionError
from sagafsm.transports.drivers import shown_url
from sagafsm.transports.protocol import Inbox, Transport

__all__ = ["Inbox", "Transport", "transport_for_url"]


def transport_for_url(name: str, url: str) -> Transport:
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
