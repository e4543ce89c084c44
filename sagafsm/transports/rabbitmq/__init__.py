"""Everything that sagafsm does over RabbitMQ.

transport     The runner's side: it publishes commands, and takes their replies
serving       The participant's side: it takes commands, and publishes their replies
suspects      Finds the command that kills its participant; `gate` lets one run alone
bus           The event bus of peers
broker        Confirmed publishes and late acknowledgements, on which those are built
publisher     Sends a message until it is confirmed or refused
subscription  Reads one queue, and starts again whenever the broker stops that
link          A connection that is opened again whenever it is lost
connection    One connection, with a bound on every wait; `channel` is one of its channels
adapter       Runs pika, the AMQP library, on asyncio
address       What a URL says
queues        What queues are called
failures      How a request can fail, and `reporting` is how the log tells of that
"""

from sagafsm.transports.rabbitmq.queues import command_queue, prefixed_queue
from sagafsm.transports.rabbitmq.transport import RabbitMQTransport

__all__ = ["RabbitMQTransport", "command_queue", "prefixed_queue"]
