"""How commands, replies and events travel between processes. A transport knows no saga rules.

protocol, serving, bus   What a runner, a served participant and a peer need from a transport
schemes                  Which transport a URL stands for, and how a package adds one
wire, cloudevents        Commands and replies as bytes
late, drivers            What several transports share
http, rabbitmq           The built-in transports
"""

from sagafsm.transports.protocol import Inbox, Transport
from sagafsm.transports.schemes import Scheme, transport_for_url

__all__ = ["Inbox", "Scheme", "Transport", "transport_for_url"]
