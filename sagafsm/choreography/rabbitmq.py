"""The peers' event bus on RabbitMQ. Its code is with the rest of `transports.rabbitmq`."""

from sagafsm.transports.rabbitmq.bus import RabbitMQBus

__all__ = ["RabbitMQBus"]
