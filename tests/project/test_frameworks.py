"""The recipes in docs/frameworks.md, behind real servers."""

import contextlib
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import httpx
import psycopg
import pytest

from sagafsm import Client
from tests.project.test_docs import BLOCK
from tests.support.helpers import ROOT, background, environment, eventually
from tests.support.servers import free_port


@pytest.fixture
def project(tmp_path, postgres_url):
    for _, _, title, body in BLOCK.findall((ROOT / "docs/frameworks.md").read_text()):
        if title:
            (tmp_path / title).parent.mkdir(exist_ok=True)
            (tmp_path / title).write_text(body.replace("postgresql://localhost/shop", postgres_url))
    return tmp_path


@contextlib.contextmanager
def serving(folder, command):
    def is_listening():
        assert server.poll() is None
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    port = free_port()
    command = [sys.executable, "-m", *command.format(port=port).split()]
    with subprocess.Popen(command, cwd=folder, env=environment()) as server:
        try:
            eventually(is_listening)
            url = f"http://127.0.0.1:{port}/orders/"
            with httpx.Client(base_url=url, timeout=60, trust_env=False) as http:
                yield http
        finally:
            server.terminate()


def place_orders(http):
    def place(id, cents):
        return http.put(id, params={"cents": cents}).status_code

    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(place, ["good"] * 4, [990] * 4)) == [202] * 4
    assert [place("good", 5), place("large", 90_000), place("bad", -1)] == [409, 202, 422]
    assert [place("huge", 10**12), place("nul%00", 5), place("x" * 300, 5)] == [422] * 3
    assert http.get("bad").status_code == 404


def check_outcome(http, url, table):
    with Client(url) as client:
        assert [client.wait(id, 60).status for id in ("good", "large")] == [
            "completed",
            "compensated",
        ]
        assert len(client.find()) == 2
        assert http.get("good").json() == {"status": "completed"}
        client.purge(0)
        repeats = [http.put("good", params={"cents": cents}).status_code for cents in (990, 5)]
        assert (repeats, client.find()) == ([202, 409], [])
    with psycopg.connect(url) as db:
        found = db.execute(f"SELECT id, paid, confirmed FROM {table} ORDER BY id").fetchall()
    assert found == [("good", 990, True), ("large", 0, False)]


def test_fastapi(project, postgres_url):
    with serving(project, "uvicorn api:app --port {port}") as http:
        place_orders(http)
    with serving(project, "uvicorn api:app --port {port}") as http:
        check_outcome(http, postgres_url, "orders")


def test_django(project, postgres_url):
    migrate = [sys.executable, "-m", "django", "migrate", "--run-syncdb", "--settings", "settings"]
    subprocess.run(migrate, cwd=project, check=True)
    server = "django runserver 127.0.0.1:{port} --noreload --settings settings"
    with serving(project, server) as http:
        place_orders(http)
        assert http.get("good").json() == {"status": "running"}
        with background("worker", "worker.py", "--store", postgres_url, cwd=project):
            check_outcome(http, postgres_url, "shop_order")
