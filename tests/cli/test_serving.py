"""What a platform needs of the commands that serve: resources, probes, variables and JSON logs."""

import json
import os
import signal
import socket
import threading
import uuid
from unittest import mock
from urllib.parse import urlsplit

import click
import pytest
from click.testing import CliRunner

from sagafsm import BlockingRunner, Client
from sagafsm.cli import serving
from sagafsm.cli.main import main
from sagafsm.cli.probes import address as parsed_address
from tests.support.helpers import ROOT, background, cli, eventually, read_until
from tests.support.probing import Probes
from tests.support.proxy import Proxy
from tests.support.sagas import Data, abc
from tests.support.servers import free_port

SAGA = abc()
SECRET = "4111-1111"
APP = """
import contextlib, contextvars, os

from sagafsm import Rejected
from tests.support.sagas import Data, abc

saga, sample = abc(), Data()
pool = contextvars.ContextVar("pool")

def note(text):
    with open("notes", "a") as file:
        print(text, file=file)

def wait_for(gate):
    if os.path.exists(gate):
        note(f"at {gate}")
        open(gate).read()

class P:
    def a(self, data: Data):
        wait_for("call-gate")
        note(pool.get())

    def b(self, data: Data):
        if data.n:
            raise Rejected("no", data.receipt)

    c = undo_a = undo_b = undo_c = b

@contextlib.asynccontextmanager
async def participants():
    note("opened")
    wait_for("start-gate")
    pool.set("pool")
    yield {"p": P()}
    note("closed")
"""


@pytest.fixture
def app(tmp_path, monkeypatch):
    """Writes app.py, with more code at its end if a test gives some."""
    monkeypatch.setenv("PYTHONPATH", str(ROOT))

    def write(more=""):
        (tmp_path / "app.py").write_text(APP + more)

    write()
    return write


@pytest.fixture
def notes(tmp_path):
    (tmp_path / "notes").touch()
    return lambda: (tmp_path / "notes").read_text().splitlines()


def worker(tmp_path, *more, **env):
    return background("worker", "app.py", "--store", "sagas.db", *more, cwd=tmp_path, **env)


def stop(process, status=0):
    process.send_signal(signal.SIGTERM)
    output = process.stdout.read()
    assert process.wait() == status, output
    return output


def test_a_worker_is_live_throughout_and_ready_between_its_start_and_its_drain(
    app, notes, tmp_path
):
    probes = Probes()
    for gate in ("start-gate", "call-gate"):
        os.mkfifo(tmp_path / gate)
    with worker(tmp_path, "--listen", probes.address, "--drain", "60") as process:
        eventually(lambda: "at start-gate" in notes())  # It blocks the event loop there.
        assert probes.get("/healthz") == (200, "ok\n")
        assert probes.get("/readyz") == (503, "The runner is starting.\n")
        assert probes.value("sagafsm_ready") == 0
        (tmp_path / "start-gate").write_text("")
        eventually(lambda: probes.status("/readyz") == 200)
        assert probes.status("/other") == 404

        with Client(tmp_path / "sagas.db") as client:
            client.start(SAGA, Data(), id="x")
            eventually(lambda: "at call-gate" in notes())
            process.send_signal(signal.SIGTERM)
            eventually(lambda: probes.get("/readyz") == (503, "The runner is draining.\n"))
            assert probes.status("/healthz") == 200
            (tmp_path / "call-gate").write_text("")
            assert process.wait() == 0
            assert client.get("x").state == "after_a"
    assert notes() == ["opened", "at start-gate", "at call-gate", "pool", "closed"]


IMPATIENT = """
from sagafsm.runtime import stopping
stopping.UNHEEDED_SECONDS = 0
"""


def test_a_second_signal_ends_a_start_that_blocks(app, notes, tmp_path):
    app(IMPATIENT)
    os.mkfifo(tmp_path / "start-gate")
    with worker(tmp_path) as process:
        eventually(lambda: "at start-gate" in notes())

        def signal_has_ended_it():
            process.send_signal(signal.SIGTERM)  # Two that come together count as one.
            return process.poll() is not None

        eventually(signal_has_ended_it, 20)
        assert process.returncode == 1
        assert "sync code blocks its event loop" in process.stdout.read()


def test_a_slow_start_is_logged_until_it_is_ready(monkeypatch, caplog):
    monkeypatch.setattr(serving, "SLOW_START_SECONDS", 0.01)
    process = serving.Process(mock.Mock())
    with process.watching_the_start():
        eventually(lambda: caplog.text.count("It is not ready after") >= 2)
        process.say_ready("to test")
        eventually(lambda: "sagafsm-start" not in {each.name for each in threading.enumerate()})


def test_metrics_have_outcomes_stuck_sagas_pauses_and_the_backlog_but_no_ids(app, tmp_path):
    probes = Probes()
    with worker(tmp_path, SAGAFSM_LISTEN=probes.address), Client(tmp_path / "sagas.db") as client:
        client.start(SAGA, Data(), id="id-1")
        client.start(SAGA, Data(n=1, receipt=SECRET), id="id-2")
        client.start(abc(name="unserved"), Data(), id="id-3")
        client.pause("shipping")
        expected = [
            (1, "sagafsm_saga_outcomes_total", {"saga": "abc", "status": "completed"}),
            (1, "sagafsm_saga_outcomes_total", {"saga": "abc", "status": "stuck"}),
            (1, "sagafsm_saga_duration_seconds_count", {"saga": "abc"}),
            (2, "sagafsm_attempt_duration_seconds_count", {"step": "a", "outcome": "succeeded"}),
            (1, "sagafsm_saga_stuck", {"saga": "abc"}),
            (0, "sagafsm_backlog", {"saga": "abc"}),
            (1, "sagafsm_backlog", {"saga": "unserved", "participant": ""}),
            (1, "sagafsm_participant_paused", {"participant": "shipping"}),
            (1, "sagafsm_ready", {}),
        ]
        for value, name, labels in expected:
            eventually(lambda: probes.value(name, **labels) == value, 20)  # noqa: B023
        assert 0 < probes.value("sagafsm_backlog_age_seconds", saga="unserved") < 120
        text = probes.get("/metrics")[1]
        assert SECRET not in text
        assert "id-" not in text


def behind(proxy, url):
    return url.replace(f":{proxy.target}", f":{proxy.port}")


def test_probes_answer_while_the_store_is_silent(app, tmp_path, postgres_url):
    app("\nfrom sagafsm.telemetry import prometheus\nprometheus.STALE_SECONDS = 0\n")
    probes = Probes()
    with Proxy(urlsplit(postgres_url).port) as proxy:
        store = behind(proxy, postgres_url).replace("postgres@", "postgres:hunter2@")
        with worker(tmp_path, "--store", store, "--listen", probes.address, "--lease", "1"):
            eventually(lambda: probes.status("/readyz") == 200)
            eventually(lambda: probes.value("sagafsm_saga_stuck") == 0)
            proxy.silence(new_ones_too=True)
            eventually(lambda: probes.value("sagafsm_saga_stuck") is None)
            assert probes.status("/healthz") == 200

            eventually(lambda: probes.status("/readyz") == 503, 20)
            reason = probes.get("/readyz")[1]
            assert "store" in reason
            assert "hunter2" not in reason
            assert probes.status("/healthz") == 200

            proxy.heal()
            proxy.close_links()
            eventually(lambda: probes.status("/readyz") == 200)
            eventually(lambda: probes.value("sagafsm_saga_stuck") == 0)


def test_a_served_participant_has_resources_probes_and_metrics(app, notes, tmp_path):
    probes, url = Probes(), f"http://127.0.0.1:{free_port()}"
    variables = {
        "SAGAFSM_TRANSPORT": f"{url}\n",
        "SAGAFSM_NO_AUTH": "true",
        "SAGAFSM_COMMAND": "a,b c",
        "SAGAFSM_LISTEN": probes.address,
    }
    with background("participant", "app.py", "p", cwd=tmp_path, **variables) as process:
        read_until(process, "Ready to serve p: a, b, c.")
        assert probes.status("/readyz") == 200
        with BlockingRunner([SAGA], {"p": url}, ":memory:") as runner:
            assert runner.run(SAGA, Data()).status == "completed"
        assert probes.value("sagafsm_command_duration_seconds_count", outcome="succeeded") == 3
        stop(process)
    assert notes() == ["opened", "pool", "closed"]


HANGS = """
import asyncio
async def a(self, data):
    note("called")
    try:
        await asyncio.Event().wait()
    finally:
        note("cancelled")
P.a = a
"""


def test_a_handler_that_outlasts_a_participants_drain_ends_before_the_resources(
    app, notes, tmp_path
):
    app(HANGS)
    url = f"http://127.0.0.1:{free_port()}"
    arguments = "app.py", "p", "--transport", url, "--no-auth", "--drain", "0"
    with background("participant", *arguments, cwd=tmp_path) as process:
        read_until(process, "Ready")
        with BlockingRunner([SAGA], {"p": url}, ":memory:", drain=0) as runner:
            runner.start(SAGA, Data())
            eventually(lambda: "called" in notes())
            output = stop(process)
    assert "Traceback" not in output
    assert "The drain has ended. Calls that were cut off: 1." in output
    assert notes() == ["opened", "called", "cancelled", "closed"]


def test_a_participant_in_a_mapping_needs_no_resources(app, notes, tmp_path):
    app("\nhandlers = {'p': P()}\n")
    arguments = "app.py", "p", "--transport", f"http://127.0.0.1:{free_port()}", "--no-auth"
    with background("participant", *arguments, cwd=tmp_path) as process:
        read_until(process, "Ready")
        stop(process)
    assert notes() == []


def test_a_participant_that_the_function_lacks_is_explained(app, notes, tmp_path):
    arguments = "app.py", "q", "--transport", f"http://127.0.0.1:{free_port()}", "--no-auth"
    assert (
        "no participant 'q'; it has p"
        in cli("participant", *arguments, cwd=tmp_path, status=2).stderr
    )
    assert notes() == ["opened", "closed"]


@pytest.mark.parametrize(
    ("command", "expected_notes"),
    [
        ("peer app.py p --store s.db --bus", ["opened", "closed"]),
        ("participant app.py p --transport", ["opened", "closed"]),
        ("observe app.py --store s.db --bus", []),
    ],
)
def test_it_is_not_ready_while_its_broker_is_out_of_reach(
    app, notes, tmp_path, rabbitmq_url, command, expected_notes
):
    probes = Probes()
    with Proxy(urlsplit(rabbitmq_url).port) as proxy:
        url = f"{behind(proxy, rabbitmq_url)}?prefix={uuid.uuid4().hex}"
        with background(*command.split(), url, "--listen", probes.address, cwd=tmp_path) as process:
            eventually(lambda: probes.status("/readyz") == 200)
            proxy.target = free_port()
            proxy.close_links()
            eventually(lambda: probes.status("/readyz") == 503, 20)
            assert "guest" not in probes.get("/readyz")[1]
            assert probes.status("/healthz") == 200
            proxy.target = urlsplit(rabbitmq_url).port
            eventually(lambda: probes.status("/readyz") == 200)
            stop(process)
    assert notes() == expected_notes


def test_run_enters_the_resources_and_check_and_render_do_not(app, notes, tmp_path):
    cli("check", ".", cwd=tmp_path)
    cli("render", "app.py", cwd=tmp_path)
    assert notes() == []
    assert "is compensated" in cli("run", "app.py", "--fail", "c", cwd=tmp_path, status=1).stdout
    assert notes() == ["opened", "pool", "closed"]


@pytest.mark.parametrize("name", ["worker", "participant", "peer", "observe"])
def test_help_shows_a_variable_for_each_option_and_none_is_one_that_kubernetes_sets(name):
    shown = CliRunner().invoke(main, [name, "--help"]).output.replace(";", " ").replace("]", " ")
    options = [each for each in main.get_command(None, name).params if type(each) is click.Option]
    assert len(options) > 4
    for option in options:
        assert option.envvar == f"SAGAFSM_{option.opts[0][2:].upper().replace('-', '_')}"
        assert option.envvar in shown.split()
        assert not {"PORT", "SERVICE"} & set(option.envvar.split("_"))


@pytest.mark.parametrize("address", ["9464", "localhost", "tcp://10.0.0.1:80", "a:70000", "::1:80"])
def test_a_wrong_address_is_explained(address):
    done = CliRunner().invoke(main, ["worker", "app.py", "--store", "s", "--listen", address])
    assert done.exit_code == 2
    assert "give a host and a port" in done.output


def test_an_address_without_a_host_is_every_ipv4_address():
    assert parsed_address(":9464") == ("0.0.0.0", 9464)


def json_lines(text):
    lines = [json.loads(line) for line in text.splitlines()]
    assert all({"time", "level", "logger", "message"} <= line.keys() for line in lines)
    return lines


NOISY = """
import asyncio, logging, sys, threading, warnings

logging.basicConfig(level=logging.INFO)
logging.info("imported")
print("printed", "at import")
library = logging.getLogger("library")
library.propagate = False
library.addHandler(logging.StreamHandler(sys.stdout))

def fail(data):
    raise ValueError(data.receipt)

async def leave():
    sys.exit(0)

async def a(self, data: Data):
    logging.getLogger("app").info("two\\nlines", extra={"card": data.receipt})
    logging.getLogger("app").info("%d does not fit", data.receipt)
    warnings.warn("warned")
    try:
        fail(data)
    except ValueError:
        library.exception("caught")
    (thread := threading.Thread(target=fail, args=[data])).start()
    thread.join()
    asyncio.get_running_loop().call_soon(fail, data)
    await asyncio.wait([asyncio.create_task(leave())])

P.a = a
"""


def test_every_line_is_json_and_has_no_payload(app, tmp_path):
    app(NOISY)
    variables = {
        **dict.fromkeys(("SAGAFSM_LISTEN", "SAGAFSM_RETAIN", "SAGAFSM_ALLOW_PLAINTEXT"), ""),
        "SAGAFSM_CONCURRENCY": " ",
        "SAGAFSM_PORT": "tcp://10.0.0.1:9464",
        "SAGAFSM_LOG_FORMAT": "json",
    }
    with Client(tmp_path / "sagas.db") as client:
        client.start(SAGA, Data(receipt=SECRET), id="x")
    with worker(tmp_path, **variables) as process:
        output = read_until(process, '"completed"') + stop(process)
    assert SECRET not in output
    lines = json_lines(output)
    by_message = {line["message"]: line for line in lines}
    assert {"INFO:root:imported", "printed at import", "%d does not fit"} <= by_message.keys()
    assert by_message["two\nlines"].items() >= {("level", "INFO"), ("logger", "app")}
    failures = {line["logger"] for line in lines if line.get("exception") == "ValueError"}
    assert failures == {"library", "sagafsm.cli", "asyncio"}
    assert "in fail" in by_message["caught"]["frames"]
    assert "py.warnings" in {line["logger"] for line in lines}
    assert [line["saga_id"] for line in lines if line.get("saga_event") == "completed"] == ["x"]


def test_a_handlers_error_has_its_saga_and_its_type_as_fields(app, tmp_path):
    app("\ndef a(self, data: Data):\n    raise KeyError(data.receipt)\nP.a = a\n")
    with Client(tmp_path / "sagas.db") as client:
        client.start(SAGA, Data(receipt=SECRET), id="x")
    with worker(tmp_path, "--log-format", "json") as process:
        output = read_until(process, "p.a raised KeyError")
    fields = {"saga": "abc", "saga_id": "x", "exception": "KeyError"}
    assert json_lines(output)[-1].items() >= fields.items()
    assert SECRET not in output


NO_DATABASE = """
def participants():
    raise OSError("no way to postgresql://me:hunter2@db/shop or host=db password=hunter2")
"""


@pytest.mark.parametrize(
    ("more", "arguments", "status", "advice"),
    [
        ("", ["--nonsense"], 2, "No such option"),
        ("", ["--drain", "soon"], 2, "not a duration"),
        ("import missing_module", [], 2, "cannot be imported"),
        ("del P.undo_b", [], 1, "no handler for 'undo_b'"),
        (NO_DATABASE, [], 1, "participants() failed: OSError: no way to postgresql://***@db/shop"),
    ],
)
def test_a_failure_at_the_start_is_json_too(app, tmp_path, more, arguments, status, advice):
    app(more)
    options = *arguments, "--store", "sagas.db", "--log-format", "json"
    done = cli("worker", "app.py", *options, cwd=tmp_path, status=status)
    [line] = json_lines(done.stdout + done.stderr)
    assert line["level"] == "CRITICAL"
    assert advice in line["message"]
    assert "hunter2" not in line["message"]


def test_probes_without_their_extra_say_what_to_install(app, tmp_path):
    (tmp_path / "prometheus_client.py").write_text("raise ImportError")
    options = "--store", "sagas.db", "--listen", "127.0.0.1:0"
    assert "'prometheus' extra" in cli("worker", "app.py", *options, cwd=tmp_path, status=2).stderr


def test_metrics_need_no_opentelemetry(app, tmp_path):
    (tmp_path / "opentelemetry.py").write_text("raise ImportError")
    probes = Probes()
    with worker(tmp_path, "--listen", probes.address), Client(tmp_path / "sagas.db") as client:
        client.start(SAGA, Data())
        eventually(lambda: probes.value("sagafsm_saga_outcomes_total") == 1)


def test_a_port_that_is_taken_is_explained(app, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        options = "--store", "sagas.db", "--listen", f"127.0.0.1:{taken.getsockname()[1]}"
        assert (
            "Cannot listen at" in cli("worker", "app.py", *options, cwd=tmp_path, status=2).stderr
        )


DEATHS = {
    "a fault": """
from sagafsm.runtime.poller import Poller
async def poll(self):
    raise KeyError("4111" + "-1111")
Poller.poll = poll
""",
    "a handler that cancels every task": """
import asyncio
async def a(self, data: Data):
    for task in asyncio.all_tasks():
        task.cancel()
P.a = a
""",
}


@pytest.mark.parametrize("death", DEATHS)
def test_a_worker_whose_runner_dies_leaves_its_resources_and_fails(app, notes, tmp_path, death):
    app(DEATHS[death])
    with Client(tmp_path / "sagas.db") as client:
        client.start(SAGA, Data())
    with worker(tmp_path) as process:
        output = process.stdout.read()
        assert process.wait() > 0
    assert "has stopped" in output
    assert SECRET not in output
    assert "Traceback" not in output
    assert notes() == ["opened", "closed"]


def test_a_worker_whose_store_is_deleted_fails(app, notes, tmp_path):
    with worker(tmp_path, "--lease", "0.5") as process:
        read_until(process, "Ready")
        for file in tmp_path.glob("sagas.db*"):
            file.unlink()
        assert process.wait(30) > 0
        assert "Traceback" not in process.stdout.read()
    assert notes() == ["opened", "closed"]
