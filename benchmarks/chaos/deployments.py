"""The two ways to run the saga: on runners with participants, or on peers."""

import contextlib
import subprocess
from collections.abc import Iterator
from pathlib import Path

import attrs

from benchmarks.chaos import services
from benchmarks.chaos.processes import Process
from benchmarks.chaos.settings import Settings
from sagafsm import Client
from sagafsm.choreography.events import mailbox_of
from sagafsm.transports.rabbitmq import command_queue, prefixed_queue
from tests.support.proxy import Proxy
from tests.support.servers import Postgres, RabbitMQ

_APP = "benchmarks.chaos.app"


@attrs.define
class Deployment:
    """The processes reach their stores and the broker through proxies. All else goes directly."""

    folder: Path
    database: Postgres
    broker: RabbitMQ
    databases: str
    """See `services.database_of`."""
    proxies: dict[str, Proxy]
    """Those in front of the `store` and of the `broker`."""
    runners: list[Process] = attrs.Factory(list)
    participants: dict[str, Process] = attrs.Factory(dict)
    """The process of each service, which without runners is a peer."""
    clients: dict[str, Client] = attrs.Factory(dict)
    """For each service, a client of the store from which its calls are sent."""
    queues: dict[str, str] = attrs.Factory(dict)
    """For each service, the queue from which it gets its work."""

    @property
    def processes(self) -> list[Process]:
        return [*self.runners, *self.participants.values()]

    def tend(self) -> None:
        for process in self.processes:
            process.tend()

    def all_work(self) -> bool:
        return all(process.is_working() for process in self.processes)

    def control_broker(self, *arguments: str) -> str:
        """Run rabbitmqctl on this deployment's broker, and give what it prints."""
        on_loopback = {"RABBITMQ_CTL_ERL_ARGS": "-kernel inet_dist_use_interface {127,0,0,1}"}
        return subprocess.check_output(
            [Path(self.broker.script).with_name("rabbitmqctl"), "--silent", *arguments],
            cwd=self.broker.folder,
            env=self.broker.environment | on_loopback,
            stdin=subprocess.DEVNULL,
            text=True,
            timeout=120,
            **self.broker.as_user,
        )

    def queued(self) -> int:
        """How many messages have yet to be acknowledged, apart from those that were set aside."""
        rows = map(str.split, self.control_broker("list_queues", "name", "messages").splitlines())
        return sum(int(count) for name, count in rows if not name.endswith(".dead"))

    def stop(self, seconds: float) -> list[str]:
        """Let every process finish the calls that it has. Gives the names of those that hang."""
        for process in self.processes:
            process.terminate()
        return [process.name for process in self.processes if not process.ends_within(seconds)]


@contextlib.contextmanager
def deployed(folder: Path, settings: Settings, *, choreography: bool) -> Iterator[Deployment]:
    """Start the servers and the processes, whose logs go to `folder`. All end with the block."""
    with Postgres() as database, RabbitMQ() as broker, contextlib.ExitStack() as stack:
        services.create_databases(databases := database.new_database())
        proxies = {
            "store": stack.enter_context(Proxy(database.port)),
            "broker": stack.enter_context(Proxy(broker.port)),
        }
        deployment = Deployment(folder, database, broker, databases, proxies)
        (_add_peers if choreography else _add_runners_and_participants)(deployment, settings)
        for client in set(deployment.clients.values()):
            stack.enter_context(client)
        for process in deployment.processes:
            stack.callback(process.kill)
            process.start()
        yield deployment


def _add_runners_and_participants(deployment: Deployment, settings: Settings) -> None:
    store, broker = deployment.databases, _broker_url(deployment, settings)
    client, worker = Client(store), ["worker", _APP, *_runner_options(deployment, settings, store)]
    deployment.runners = [_process(deployment, settings, f"runner-{n}", worker) for n in (1, 2)]
    for name in services.TABLES:
        arguments = ["participant", _APP, name, "--transport", broker]
        deployment.participants[name] = _process(deployment, settings, name, arguments)
        deployment.clients[name] = client
        deployment.queues[name] = command_queue(broker, name).name


def _add_peers(deployment: Deployment, settings: Settings) -> None:
    broker = _broker_url(deployment, settings)
    for name in services.TABLES:
        store = services.database_of(deployment.databases, name)
        options = ["--bus", broker, *_runner_options(deployment, settings, store)]
        arguments = ["peer", _APP, name, *options]
        deployment.participants[name] = _process(deployment, settings, name, arguments)
        deployment.clients[name] = Client(store)
        deployment.queues[name] = prefixed_queue(broker, *mailbox_of(name, "order").name).name


def _runner_options(deployment: Deployment, settings: Settings, store: str) -> list[str]:
    proxied = _through(deployment.proxies["store"], store)
    return ["--store", proxied, "--concurrency", str(settings.concurrency)]


def _broker_url(deployment: Deployment, settings: Settings) -> str:
    url = _through(deployment.proxies["broker"], deployment.broker.url)
    return f"{url}?heartbeat={settings.heartbeat}" if settings.heartbeat else url


def _through(proxy: Proxy, url: str) -> str:
    return url.replace(f":{proxy.target}/", f":{proxy.port}/")


def _process(
    deployment: Deployment, settings: Settings, name: str, arguments: list[str]
) -> Process:
    return Process(
        name,
        deployment.folder,
        arguments,
        CHAOS_DATABASES=deployment.databases,
        CHAOS_BROKER=_broker_url(deployment, settings),
        CHAOS_FOLDER=deployment.folder,
        CHAOS_HAS_RUNNERS="" if arguments[0] == "peer" else "yes",
        CHAOS_TIMEOUT=settings.timeout,
        SAGAFSM_LEASE=settings.lease,
    )
