"""The ways in which a request to RabbitMQ can fail."""

from sagafsm.errors import SagaError


class BrokerRefused(SagaError):
    """The broker refuses a request, or the link was closed. Waiting will not help."""


class Interrupted(ConnectionError):
    """A channel or its connection ended. `code` is the broker's reply code, if it gave one."""

    def __init__(self, reason: str, code: int | None = None) -> None:
        super().__init__(reason)
        self.code = code


class Unanswered(Interrupted):
    """The broker kept the connection alive, but gave no answer in time."""


class Unconfirmed(SagaError):
    """The broker has not taken a message. Unless `maybe_sent`, it is surely in no queue."""

    def __init__(self, reason: str, maybe_sent: bool) -> None:
        super().__init__(reason)
        self.maybe_sent = maybe_sent


class Unroutable(Unconfirmed):
    """The broker returned the message, because there is no queue for it."""


class QueueFull(Unconfirmed):
    """A queue refused the message. Behind an exchange, the other queues have taken it."""


class TooLarge(Unconfirmed):
    """The message is over the broker's `max_message_size`."""
