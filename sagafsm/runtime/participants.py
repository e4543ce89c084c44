"""Chooses the transport for each of a runner's participants."""

from collections.abc import Mapping
from typing import cast

from sagafsm.handlers import Handlers
from sagafsm.participant.local import LocalTransport
from sagafsm.transports import transport_for_url
from sagafsm.transports.protocol import Transport, is_remote


def transports_for(participants: Mapping[str, object]) -> dict[str, Transport]:
    """Participants behind one URL share one transport."""
    by_url: dict[str, Transport] = {}
    transports: dict[str, Transport] = {}
    for name, source in participants.items():
        if isinstance(source, str):
            if source not in by_url:
                by_url[source] = transport_for_url(name, source)
            transports[name] = by_url[source]
        elif is_remote(source):
            transports[name] = cast(Transport, source)
        else:
            transports[name] = LocalTransport(Handlers(name, source))
    return transports
