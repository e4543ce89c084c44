"""The Celery recipe in docs/adopting.md, with a real worker whose tasks fail in each way."""

import contextlib
import importlib
import sqlite3
import subprocess
import sys
import uuid

import pytest

from sagafsm import BlockingRunner
from tests.project.test_docs import BLOCK
from tests.support.helpers import ROOT, environment, eventually

# The worker's module. An order's id says how its charge or its refund goes wrong.
FAULTY = """
import os, signal
import tasks
from checkout import app

execute = tasks.execute

def faulty(sql, id, *values):
    name = f"{'refund' if 'UPDATE' in sql else 'charge'} {id}"
    with open("calls.log", "a+") as log:
        log.seek(0)
        is_first = name not in log.read().splitlines()
        print(name, file=log)
    if is_first and name == "charge retries":
        raise ConnectionError
    if is_first and name == "refund refund-fails":
        raise ValueError
    execute(sql, id, *values)
    if name == "charge always-fails" or (is_first and name == "charge fails-once"):
        raise ValueError
    if is_first and name == "charge loses-its-worker":
        os.kill(os.getpid(), signal.SIGKILL)

tasks.execute = faulty
"""
# Each order's cents and address, then its status and its row at the end.
ORDERS = {
    "good": (990, "Oslo", "completed", (990, 0)),
    "declined": (90_000, "Oslo", "compensated", None),
    "unshippable": (990, "", "compensated", (990, 1)),
    "retries": (990, "Oslo", "completed", (990, 0)),
    "fails-once": (990, "Oslo", "completed", (990, 0)),
    "always-fails": (990, "Oslo", "compensated", (990, 1)),
    "loses-its-worker": (990, "Oslo", "completed", (990, 0)),
    "refund-fails": (990, "", "compensated", (990, 1)),
}


@pytest.fixture
def project(tmp_path, rabbitmq_url):
    changes = {
        '"amqp://localhost/"': f'"{rabbitmq_url}", task_default_queue="{uuid.uuid4().hex}"',
        "timeout=60": "timeout=3",
        "Retry(3)": "Retry(2, 0)",
    }
    for _, _, title, body in BLOCK.findall((ROOT / "docs/adopting.md").read_text()):
        for old, new in changes.items():
            body = body.replace(old, new)
        if title:
            (tmp_path / title).write_text(body)
    (tmp_path / "faulty.py").write_text(FAULTY)
    return tmp_path


@pytest.fixture
def checkout(project, monkeypatch):
    monkeypatch.chdir(project)
    monkeypatch.syspath_prepend(project)
    module = importlib.import_module("checkout")
    del sys.modules["checkout"], sys.modules["tasks"]
    with module.app:
        yield module


@contextlib.contextmanager
def celery_worker(folder):
    options = "-m celery -A faulty worker --concurrency 3 --without-mingle --loglevel INFO"
    log = folder / "celery.log"
    with (
        log.open("w") as output,
        subprocess.Popen(
            [sys.executable, *options.split()], cwd=folder, env=environment(), stderr=output
        ) as worker,
    ):
        try:
            eventually(lambda: "ready." in log.read_text())
            yield
        finally:
            worker.terminate()


def test_each_failure_ends_with_the_money_right(project, checkout):
    with (
        BlockingRunner([checkout.Checkout], checkout.participants, checkout.STORE) as runner,
        contextlib.ExitStack() as stack,
    ):

        def kinds_of(id):
            return [event.kind for event in runner.history(id)]

        # With no worker, both attempts of this charge wait in the queue until it is given up.
        runner.start(checkout.Checkout, {"id": "queued", "cents": 990, "address": "Oslo"}, "queued")
        eventually(lambda: "gave_up" in kinds_of("queued"))
        stack.enter_context(celery_worker(project))
        assert runner.wait("queued", 60).status == "compensated"

        for id, (cents, address, *_) in ORDERS.items():
            runner.start(checkout.Checkout, {"id": id, "cents": cents, "address": address}, id)
        ended = {id: runner.wait(id, 60) for id in ORDERS}
        in_doubt = {id for id in ORDERS if "doubt" in kinds_of(id)}
    with contextlib.closing(sqlite3.connect(project / "shop.db")) as db:
        rows = {
            id: (cents, refunded) for id, cents, refunded in db.execute("SELECT * FROM charges")
        }
    assert {id: (ended[id].status, rows.get(id)) for id in ORDERS} == {
        id: order[2:] for id, order in ORDERS.items()
    }
    assert rows["queued"][1] == 1
    assert ended["good"].data.receipt == "receipt-good"
    assert ended["declined"].cause.reason == "insufficient_funds"
    assert in_doubt == {"fails-once", "always-fails", "loses-its-worker", "refund-fails"}
    assert (project / "calls.log").read_text().count("charge retries") == 2
