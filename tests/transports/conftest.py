"""Fixtures for the tests over RabbitMQ. The broker is shared, so each test has its own `name`."""

import pytest

from tests.support.remote import Bank, Cable, admin_of, new_name


@pytest.fixture
def url(rabbitmq_url):
    return rabbitmq_url


@pytest.fixture
def name():
    return new_name()


@pytest.fixture
def queue(name):
    return f"sagafsm.commands.{name}"


@pytest.fixture
async def admin(url):
    async with admin_of(url) as admin:
        yield admin


@pytest.fixture
async def cable(url):
    async with Cable(url) as cable:
        yield cable


@pytest.fixture
async def bank():
    return Bank()
