"""Queues and exchanges as plain values, and the rules for their names."""

import re
from typing import NamedTuple
from urllib.parse import parse_qs, urlsplit

from sagafsm.errors import DefinitionError

_LONGEST_NAME = 250
"""AMQP allows 255 bytes, and the queues beside a queue add `.dead` or `.solo`."""


class Queue(NamedTuple):
    """A durable queue. `bindings` are (topic exchange, pattern) pairs."""

    name: str
    bindings: tuple[tuple[str, str], ...] = ()


class Exchange(NamedTuple):
    """A durable topic exchange."""

    name: str


class Delivery(NamedTuple):
    """A message that was taken from a queue."""

    body: bytes
    redelivered: bool
    reply_to: str | None


def queue_name(*words: str) -> str:
    """Words joined by dots. Any other byte than a letter, digit, _ or - is written as +XX."""
    escaped = (
        re.sub(rb"[^\w-]", lambda byte: b"+%02X" % ord(byte[0]), word.encode()) for word in words
    )
    if len(name := b".".join(escaped).decode()) > _LONGEST_NAME:
        raise DefinitionError(f"The name {'.'.join(words)!r} is too long for a queue; shorten it.")
    return name


def prefixed_queue(url: str, *words: str) -> Queue:
    """The queue with this name under the URL's `?prefix=`, which keeps deployments apart."""
    prefix = parse_qs(urlsplit(url).query).get("prefix", ["sagafsm"])[0]
    return Queue(queue_name(prefix, *words))


def command_queue(url: str, participant: str) -> Queue:
    return prefixed_queue(url, "commands", participant)


def dead_letter_queue(queue: Queue) -> Queue:
    return Queue(f"{queue.name}.dead")


def solo_queue(queue: Queue) -> Queue:
    """Where commands wait that are to run alone, because one of them may kill its process."""
    return Queue(f"{queue.name}.solo")
