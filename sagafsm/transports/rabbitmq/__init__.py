"""Everything that sagafsm does over RabbitMQ.

transport   The runner's side: it publishes commands, and takes their replies
serving     The participant's side: it takes commands, and publishes their replies
bus         The event bus of peers
broker      Confirmed publishes and late acknowledgements, on which those three are built
link        A connection that is opened again whenever it is lost
queues      What queues are called
driver      The only module that uses the AMQP library
"""

from sagafsm.transports.rabbitmq.queues import command_queue, prefixed_queue
from sagafsm.transports.rabbitmq.transport import RabbitMQTransport

__all__ = ["RabbitMQTransport", "command_queue", "prefixed_queue"]
