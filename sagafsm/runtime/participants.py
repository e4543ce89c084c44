"""Chooses the transport for each of a runner's participants."""

from collections.abc import Mapping
from typing import NamedTuple, cast

from sagafsm.definition.throttle import Throttle, unthrottled
from sagafsm.handlers import Handlers
from sagafsm.participant.local import LocalTransport
from sagafsm.transports import transport_for_url
from sagafsm.transports.protocol import Transport, is_remote


class Route(NamedTuple):
    """How a runner reaches one participant."""

    transport: Transport
    throttle: Throttle | None
    is_in_process: bool
    """Its handlers run in this process."""


def routes_to(participants: Mapping[str, object]) -> dict[str, Route]:
    """Participants behind one URL share one transport."""
    by_url: dict[str, Transport] = {}
    routes = {}
    for name, given in participants.items():
        throttle, source = given if isinstance(given, Throttle) else None, unthrottled(given)
        if isinstance(source, str):
            if source not in by_url:
                by_url[source] = transport_for_url(name, source)
            routes[name] = Route(by_url[source], throttle, is_in_process=False)
        elif is_remote(source):
            routes[name] = Route(cast(Transport, source), throttle, is_in_process=False)
        else:
            routes[name] = Route(
                LocalTransport(Handlers(name, source)), throttle, is_in_process=True
            )
    return routes


def transports_of(routes: Mapping[str, Route]) -> list[Transport]:
    """Each transport once."""
    return list({id(route.transport): route.transport for route in routes.values()}.values())
