"""Throwaway PostgreSQL, PgBouncer and RabbitMQ on free loopback ports, from Debian's packages."""

import contextlib
import glob
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
import uuid
from pathlib import Path

import pytest


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def program(name, package, pattern=""):
    found = [*sorted(glob.glob(f"{pattern}/{name}"), reverse=True), shutil.which(name)][0]
    if not found:
        pytest.skip(f"{name} is missing: apt-get install {package}")
    return found


class Server:
    """A process with a folder of its own. As root it runs as `account`, as these servers demand."""

    account = ""
    stop_signal = signal.SIGTERM

    def __init__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="sagafsm-test-"))
        self.port, self.process, self.as_user = free_port(), None, {}
        if os.geteuid() == 0:
            shutil.chown(self.folder, self.account, self.account)
            self.as_user = {"user": self.account, "group": self.account, "extra_groups": []}

    def spawn(self, command, **options):
        with open(self.folder / "output.log", "ab") as log:
            return subprocess.Popen(
                command,
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                **self.as_user,
                **options,
            )

    def is_ready(self):
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def start(self):
        self.process = self.launch()
        deadline = time.monotonic() + 120
        while not self.is_ready():
            if self.process.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError((self.folder / "output.log").read_text()[-3000:])
            time.sleep(0.05)  # Another program gives no event to wait for.

    def stop(self):
        if self.process:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(self.process.pid, self.stop_signal)
            self.process.wait(60)
            self.process = None

    def restart(self):
        self.stop()
        self.start()

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder, ignore_errors=True)


class Postgres(Server):
    """`stop` is an immediate shutdown, so a restart goes through crash recovery."""

    account = "postgres"
    stop_signal = signal.SIGQUIT

    def __init__(self, **settings):
        self.bin = Path(program("initdb", "postgresql", "/usr/lib/postgresql/*/bin")).parent
        super().__init__()
        self.settings = [f"--{name}={value}" for name, value in settings.items()]
        options = ["-U", "postgres", "-A", "trust", "-E", "UTF8", "--locale=C", "--no-sync"]
        assert self.spawn([self.bin / "initdb", "-D", "data", *options]).wait() == 0

    def launch(self):
        options = ["-h", "127.0.0.1", "-p", str(self.port), "-k", "", "-N", "300"]
        return self.spawn([self.bin / "postgres", "-D", "data", *options, *self.settings])

    def url(self, database="postgres"):
        return f"postgresql://postgres@127.0.0.1:{self.port}/{database}"

    def is_ready(self):
        import psycopg

        try:
            psycopg.connect(self.url()).close()
        except psycopg.OperationalError:
            return False
        return True

    def new_database(self):
        import psycopg

        name = f"test_{uuid.uuid4().hex}"
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)


class PgBouncer(Server):
    """Pools transactions on one session for each database, so all of its clients share that."""

    account = "postgres"

    def __init__(self, postgres):
        self.program = program("pgbouncer", "pgbouncer", "/usr/sbin")
        super().__init__()
        self.behind = postgres.port
        (self.folder / "pgbouncer.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={postgres.port} user=postgres\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {self.port}\nunix_socket_dir =\n"
            "auth_type = any\npool_mode = transaction\ndefault_pool_size = 1\n"
        )

    def launch(self):
        return self.spawn([self.program, "pgbouncer.ini"])

    def in_front_of(self, url):
        return url.replace(f":{self.behind}/", f":{self.port}/")


class RabbitMQ(Server):
    """`stop` is a kill -9. It has a port mapper of its own, so nothing outlives it."""

    account = "rabbitmq"
    stop_signal = signal.SIGKILL

    def __init__(self, settings=""):
        self.script = program("rabbitmq-server", "rabbitmq-server", "/usr/lib/rabbitmq/bin")
        super().__init__()
        self.url = f"amqp://guest:guest@127.0.0.1:{self.port}/"
        (self.folder / "plugins").write_text("[].")
        (self.folder / "rabbitmq.conf").write_text(
            f"listeners.tcp.1 = 127.0.0.1:{self.port}\n"
            "distribution.listener.interface = 127.0.0.1\nlog.console = true\n"
            f"{settings}\n"
        )
        self.environment = {
            "PATH": os.environ["PATH"],
            "LANG": "C.UTF-8",
            "HOME": str(self.folder),
            "ERL_EPMD_ADDRESS": "127.0.0.1",
            "ERL_EPMD_PORT": str(free_port()),
            "RABBITMQ_NODENAME": "test@localhost",
            "RABBITMQ_DIST_PORT": str(free_port()),
            "RABBITMQ_CONF_ENV_FILE": str(self.folder / "none"),
            "RABBITMQ_CONFIG_FILE": str(self.folder / "rabbitmq.conf"),
            "RABBITMQ_ENABLED_PLUGINS_FILE": str(self.folder / "plugins"),
            "RABBITMQ_MNESIA_BASE": str(self.folder / "data"),
            "RABBITMQ_LOG_BASE": str(self.folder / "log"),
        }
        self.mapper = self.spawn([program("epmd", "rabbitmq-server")], env=self.environment)

    def launch(self):
        return self.spawn([self.script], env=self.environment)

    def control(self, *arguments):
        """Run rabbitmqctl on this broker."""
        command = [Path(self.script).with_name("rabbitmqctl"), *arguments]
        status = self.spawn(command, env=self.environment).wait(60)
        assert status == 0, (self.folder / "output.log").read_text()[-3000:]

    def set_memory_alarm(self, is_on):
        self.control("set_vm_memory_high_watermark", "0" if is_on else "0.4")

    def __exit__(self, *_):
        super().__exit__()
        self.mapper.kill()
        self.mapper.wait()


@pytest.fixture(scope="session")
def postgres():
    """No test stops this server, so it need not reach the disk. One that does starts its own.

    It ends up with hundreds of databases, each of which autovacuum would visit every minute.
    """
    with Postgres(fsync="off", full_page_writes="off", autovacuum="off") as server:
        yield server


@pytest.fixture
def postgres_url(postgres):
    """An empty database."""
    return postgres.new_database()


@pytest.fixture(scope="session")
def rabbitmq():
    with RabbitMQ() as server:
        yield server


@pytest.fixture
def rabbitmq_url(rabbitmq):
    """The broker is shared, so give each test's participants names of their own."""
    return rabbitmq.url
