"""The manifest and the alerts of docs/production.md fit the real worker."""

import json
import re
import signal

import psycopg
import pytest
import yaml

from sagafsm import Client
from sagafsm.cli.durations import duration
from sagafsm.runtime.loop import LAST_COMMIT_SECONDS
from sagafsm.telemetry import gauges, metrics
from tests.project.test_docs import BLOCK
from tests.support.helpers import ROOT, background, cli, eventually
from tests.support.probing import Probes

PAGE = (ROOT / "docs" / "production.md").read_text()
FILES = {title: body for _, _, title, body in BLOCK.findall(PAGE) if title}
POD = yaml.safe_load(FILES["worker.yaml"])["spec"]["template"]["spec"]
[CONTAINER] = POD["containers"]
VARIABLES = {each["name"]: each.get("value") for each in CONTAINER["env"]}
RULES = yaml.safe_load(FILES["alerts.yaml"])["groups"][0]["rules"]


def test_the_grace_period_covers_the_drain_the_last_commit_and_closing_the_store():
    drain = duration(VARIABLES["SAGAFSM_DRAIN"])
    assert POD["terminationGracePeriodSeconds"] > drain + 2 * LAST_COMMIT_SECONDS


def test_the_probes_ask_the_port_that_it_listens_on():
    ports = {each["name"]: each["containerPort"] for each in CONTAINER["ports"]}
    for probe in ("livenessProbe", "readinessProbe"):
        assert (
            VARIABLES["SAGAFSM_LISTEN"] == f"0.0.0.0:{ports[CONTAINER[probe]['httpGet']['port']]}"
        )


@pytest.fixture
def database(postgres_url):
    with psycopg.connect(postgres_url, autocommit=True) as db:
        db.execute("CREATE TABLE entries (account TEXT, cents BIGINT)")
        yield db


def test_the_manifests_command_moves_money_and_serves_what_the_alerts_ask_for(
    tmp_path, postgres_url, database
):
    (tmp_path / "shop.py").write_text(FILES["shop.py"])
    exec(FILES["shop.py"], app := {"__name__": __name__})
    probes = Probes()
    variables = {name: value or postgres_url for name, value in VARIABLES.items()}
    variables["SAGAFSM_LISTEN"] = probes.address
    program, *arguments = CONTAINER["command"]
    assert program == "sagafsm"

    with background(*arguments, cwd=tmp_path, **variables) as process:
        for probe in ("livenessProbe", "readinessProbe"):
            path = CONTAINER[probe]["httpGet"]["path"]
            eventually(lambda path=path: probes.status(path) == 200)
        with Client(postgres_url) as client:
            for _ in range(50):
                client.start(app["TransferSaga"], {"source": "ann", "target": "bob", "cents": 2})
        eventually(lambda: probes.value("sagafsm_saga_outcomes_total", status="completed") == 50)
        cli("pause", "ledger", cwd=tmp_path, **variables)
        eventually(lambda: probes.value("sagafsm_participant_paused") == 1)
        with Client(postgres_url) as client:
            client.start(app["TransferSaga"], {"source": "ann", "target": "bob", "cents": 2})
        eventually(lambda: probes.value("sagafsm_backlog", participant="ledger") == 1)
        served = {each.name: each.labels.keys() for each in probes.samples()}
        process.send_signal(signal.SIGTERM)
        lines = [json.loads(line) for line in process.stdout]
        worse = [each["message"] for each in lines if each["level"] != "INFO"]
        assert [message for message in worse if "paused" not in message] == []
        assert process.wait() == 0

    balances = database.execute("SELECT account, sum(cents) FROM entries GROUP BY 1").fetchall()
    assert dict(balances) == {"ann": -100, "bob": 100}
    for rule in RULES:
        names = re.findall(r"sagafsm_\w+", rule["expr"])
        grouped = " ".join(re.findall(r"by \((.*?)\)", rule["expr"]))
        labels = {*re.findall(r"\w+", grouped), *re.findall(r'(\w+)=~?"', rule["expr"])}
        assert names
        assert all(labels <= served[name] for name in names), rule


def test_the_table_has_every_metric_with_its_labels():
    rows = re.findall(r"^\| `(sagafsm_\w+?)(?:_total|_seconds)?` \|(.*?)\|", PAGE, re.MULTILINE)
    listed = {name: tuple(re.findall(r"\w+", labels)) for name, labels in rows}
    defined = {
        each.name.replace(".", "_"): each.labels for each in (*metrics.RECORDED, *gauges.ALL)
    }
    assert listed == defined | {"sagafsm_ready": ()}
