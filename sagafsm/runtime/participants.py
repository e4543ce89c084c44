"""Chooses the transport for each of a runner's participants."""

from collections.abc import Mapping
from typing import cast

from sagafsm.definition.throttle import Throttle, unthrottled
from sagafsm.handlers import Handlers
from sagafsm.participant.local import LocalTransport
from sagafsm.transports import transport_for_url
from sagafsm.transports.protocol import Transport, is_remote


class Transports(dict[str, Transport]):
    """Each participant's transport, by name."""

    def __init__(self) -> None:
        self.throttles: dict[str, Throttle] = {}
        self.in_process: set[str] = set()
        """The participants whose handlers run in this process."""


def transports_for(participants: Mapping[str, object]) -> Transports:
    """Participants behind one URL share one transport."""
    by_url: dict[str, Transport] = {}
    transports = Transports()
    for name, given in participants.items():
        if isinstance(given, Throttle):
            transports.throttles[name] = given
        source = unthrottled(given)
        if isinstance(source, str):
            if source not in by_url:
                by_url[source] = transport_for_url(name, source)
            transports[name] = by_url[source]
        elif is_remote(source):
            transports[name] = cast(Transport, source)
        else:
            transports[name] = LocalTransport(Handlers(name, source))
            transports.in_process.add(name)
    return transports
