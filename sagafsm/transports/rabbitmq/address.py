"""What an amqp:// or amqps:// URL says about how to connect."""

import ssl
from urllib.parse import parse_qsl, unquote

from sagafsm import limits
from sagafsm.errors import DefinitionError
from sagafsm.support import urls
from sagafsm.transports.drivers import split_url
from sagafsm.transports.rabbitmq.adapter import pika
from sagafsm.transports.rabbitmq.failures import BrokerRefused

_HEARTBEAT_SECONDS = 10
"""The broker takes up to three of these to give a silent consumer's messages to another."""
_LONGEST_HEARTBEAT = 65535


class Address:
    """A broker's URL, checked. `public` is the URL without its secrets."""

    def __init__(self, url: str, tls: ssl.SSLContext | None = None) -> None:
        self._parts, self._tls = split_url(url, ("amqp", "amqps")), tls
        self._query = dict(parse_qsl(self._parts.query))
        self._is_secure = self._parts.scheme == "amqps"
        self.public = urls.public(self._parts.geturl())
        self.host = self._parts.hostname or ""
        self.port = self._parts.port or (5671 if self._is_secure else 5672)
        if tls and not self._is_secure:
            raise DefinitionError(f"tls= has no effect on {self.public}; use amqps://.")
        heartbeat = self._query.get("heartbeat", str(_HEARTBEAT_SECONDS))
        if not heartbeat.isdecimal() or float(heartbeat) > _LONGEST_HEARTBEAT:
            raise DefinitionError(
                f"The URL {self.public!r} cannot be used; "
                f"give ?heartbeat= in whole seconds, up to {_LONGEST_HEARTBEAT}."
            )
        self._heartbeat = int(heartbeat)

    def parameters(self, connection_name: str) -> pika.ConnectionParameters:
        parameters = pika.ConnectionParameters(
            host=self.host,
            port=self.port,
            virtual_host=unquote(self._parts.path[1:]) or "/",
            heartbeat=self._heartbeat,
            client_properties={"connection_name": connection_name},
        )
        if self._query.get("auth", "").lower() == "external":
            parameters.credentials = pika.credentials.ExternalCredentials()
        else:
            user, password = self._parts.username or "guest", self._parts.password or "guest"
            parameters.credentials = pika.PlainCredentials(unquote(user), unquote(password))
        # pika hangs up over a larger message, which would then block its queue for good.
        parameters.max_inbound_message_body_size = parameters.MAX_INBOUND_MESSAGE_BODY_SIZE_LIMIT
        return parameters

    def tls(self) -> ssl.SSLContext | None:
        """The files are read for each connection, so a renewed certificate needs no restart."""
        if self._tls or not self._is_secure:
            return self._tls
        files, option = self._query, "?cafile="
        try:
            context = ssl.create_default_context(
                cafile=files.get("cafile"), capath=files.get("capath")
            )
            if "certfile" in files:
                option = "?certfile= or ?keyfile="
                context.load_cert_chain(files["certfile"], files.get("keyfile"), password="")
        except (FileNotFoundError, IsADirectoryError, PermissionError, ssl.SSLError) as error:
            raise BrokerRefused(f"the file in {option} cannot be read ({error})") from None
        return context

    def describe(self, error: object) -> str:
        """An error as short text, without the URL's secrets."""
        text = str(error or "")
        if not text:
            text = "timed out" if isinstance(error, TimeoutError) else "closed"
        return limits.printable(urls.scrubbed(text, self._parts.geturl()))[:400]
