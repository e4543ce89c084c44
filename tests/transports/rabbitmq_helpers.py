"""What the tests over RabbitMQ share."""

from urllib.parse import urlsplit

from sagafsm.participant.rabbitmq import RabbitMQParticipant
from tests.support.remote import pay_saga, until

QUORUM = {"x-queue-type": "quorum", "x-delivery-limit": 20}
"""What RabbitMQ 4 makes of a queue where quorum queues are the default."""
FULL = {"x-max-length": 0, "x-overflow": "reject-publish"}


def serving(name, handlers, url, **options):
    return RabbitMQParticipant(name, handlers, url, sagas=[pay_saga(name)], **options)


def replies_of(runner):
    return f"sagafsm.replies.{runner.client.store.identity}"


def through(proxy, url):
    return url.replace(f":{urlsplit(url).port}", f":{proxy.port}")


async def is_troubled(*parts):
    async def all_are():
        return all(each.trouble for each in parts)

    await until(all_are)


async def is_well(*parts):
    async def all_are():
        return not any(each.trouble for each in parts)

    await until(all_are)
