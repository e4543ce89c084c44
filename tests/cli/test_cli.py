"""The commands, as real processes."""

import json
import os
import re
import shlex
import signal
import sqlite3
import textwrap

import pytest

from definitions import loan
from sagafsm import Client
from tests.support.helpers import DEFINITIONS, background, cli, eventually, read_until
from tests.support.sagas import Data, abc

ORDER = DEFINITIONS / "order.py"
INPUT = '{"sku": "A1", "quantity": 1, "amount": 9.90}'
NO_BUS = "nowhere"


def test_help_and_version(tmp_path):
    assert "worker" in cli("--help", cwd=tmp_path).stdout
    assert cli("--version", cwd=tmp_path).stdout.startswith("sagafsm, version 0.")


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("order", []),
        ("booking", []),
        ("trip", []),
        ("delivery", ["--signal", 'driver_found="d-7"']),
        ("loan", ["--signal", "approve"]),
    ],
)
def test_the_examples_run(tmp_path, name, options):
    done = cli("run", DEFINITIONS / f"{name}.py", *options, "--json", cwd=tmp_path)
    assert json.loads(done.stdout)["status"] == "completed"


def test_run_shows_each_step_retry_and_compensation(tmp_path):
    (tmp_path / "app.py").write_text(
        textwrap.dedent("""
            from tests.support.sagas import Data, Recorder, abc, raising
            Saga, sample = abc(), Data()
            participants = {"p": Recorder(b=raising(OSError("\\x1b[2J")))}
        """)
    )
    output = cli("run", "app", cwd=tmp_path, status=1, PYTHONPATH=DEFINITIONS.parent).stdout
    assert [line[10:] for line in output.splitlines()[3:9]] == [
        "b sent",
        r"b is in doubt (error): OSError: \x1b[2J",
        "b sent (attempt 2)",
        r"b is in doubt (error): OSError: \x1b[2J",
        "b failed for good after attempt 2",
        "unwinding (error)",
    ]
    assert "undo: undo_b succeeded" in output


@pytest.mark.parametrize("start", [b"", b"\xef\xbb\xbf"])
def test_input_from_a_file_as_windows_saves_it(tmp_path, start):
    (tmp_path / "my órder.json").write_bytes(start + INPUT.replace(",", ",\r\n").encode())
    done = cli("run", ORDER, "--input", "my órder.json", "--json", cwd=tmp_path)
    assert json.loads(done.stdout)["data"]["amount"] == "9.90"


FILES = {
    "empty.py": b"",
    "broken.py": b"import sagafsm\nraise KeyError('oops')",
    "syntax.py": b"class (",
    "exits.py": b"raise SystemExit(0)",
    "wide.py": ORDER.read_text().encode("utf-16"),
    "lonely.py": ORDER.read_bytes() + b"\ndel participants",
    "lacking.py": ORDER.read_bytes() + b"\ndel Payments.refund_card",
    "wide.json": INPUT.encode("utf-16"),
    "notes.txt": b"Not a database, but long enough to have a header. " * 9,
}


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["check", "nowhere.py"], 2, "no file, folder or module nowhere.py"),
        (["check", "no.such.module"], 2, "no file, folder or module"),
        (["check", "empty.py"], 2, "holds no saga"),
        (["check", "notes.txt"], 2, "not a Python file"),
        (["check", "broken.py"], 2, "broken.py, line 2"),
        (["check", "syntax.py"], 2, "SyntaxError"),
        (["check", "exits.py"], 2, "SystemExit"),
        (["check", "wide.py"], 2, "save it as UTF-8"),
        (["check", f"{ORDER}:Nope"], 2, "it has OrderSaga"),
        (["run", DEFINITIONS], 2, "several apps"),
        (["run", "lonely.py"], 2, "no `participants`"),
        (["run", "lacking.py"], 1, "'payments' has no handler for 'refund_card'"),
        (
            ["worker", "lacking.py", "--store", "s.db"],
            1,
            "'payments' has no handler for 'refund_card'",
        ),
        (["run", ORDER, "--input", INPUT.replace("sku", "skuu")], 2, "did you mean 'sku'"),
        (["run", ORDER, "--input", INPUT.replace("1,", '"one",')], 2, "field 'quantity'"),
        (["run", ORDER, "--input", INPUT.replace("1,", "0,")], 2, "'quantity' must be > 0"),
        (["run", ORDER, "--input", INPUT[:-1]], 2, "truncated"),
        (["run", ORDER, "--input", "[" * 9999], 2, "limit of 64"),
        (["run", ORDER, "--input", "missing.json"], 2, "neither a file nor JSON"),
        (["run", ORDER, "--input", "wide.json"], 2, "save it as UTF-8"),
        (["run", ORDER, "--id", "x" * 201], 2, "1 to 200"),
        (["run", ORDER, "--fail", "shipp"], 2, "did you mean 'ship'"),
        (["run", ORDER, "--store", "notes.txt"], 2, "not a sagafsm store"),
        (["run", ORDER, "--store", "no/folder.db"], 2, "cannot be opened"),
        (["run", ORDER, "--store", "${DATABASE_URL}"], 2, "a variable that no shell expanded"),
        (["worker", ORDER], 2, "add --store sagafsm.db"),
        (["worker", ORDER, "--store", ""], 2, "--store or SAGAFSM_STORE"),
        (["peer", ORDER, "payments", "--bus", NO_BUS], 2, "--store or SAGAFSM_STORE"),
        (["observe", ORDER, "--bus", NO_BUS], 2, "--store or SAGAFSM_STORE"),
        (["signal", "a", "b", "--ttl", "30"], 2, "such as 90s"),
        (["cancel", "a", "--wait", "soon"], 2, "such as 90s"),
        (["list"], 2, "no store at sagafsm.db"),
        (["purge", "--older-than", "30"], 2, "such as 90s"),
    ],
)
def test_bad_input_gets_one_clear_message_and_changes_nothing(tmp_path, arguments, status, message):
    for name, content in FILES.items():
        (tmp_path / name).write_bytes(content)
    done = cli(*arguments, cwd=tmp_path, status=status, PYTHONDONTWRITEBYTECODE=1)
    assert message in done.stderr
    assert {file.name: file.read_bytes() for file in tmp_path.iterdir()} == FILES


def test_another_programs_database_is_not_taken_for_a_store(tmp_path):
    with sqlite3.connect(tmp_path / "app.db") as db:
        db.execute("CREATE TABLE users (name)")
    db.close()
    before = (tmp_path / "app.db").read_bytes()
    assert (
        "schema --apply" in cli("run", ORDER, cwd=tmp_path, status=2, SAGAFSM_STORE="app.db").stderr
    )
    assert (tmp_path / "app.db").read_bytes() == before


def test_operating_a_store_beside_a_live_worker(tmp_path):
    def sagafsm(*arguments, status=0):
        return cli(*arguments, cwd=tmp_path, status=status).stdout

    for id in "abc":
        sagafsm("run", ORDER, "--id", id, "--fail", "ship", "--fail", "refund_card", status=1)
    assert "no runner has judged it yet" in sagafsm("cancel", "a", "--wait", "0.1")
    shown = sagafsm("show", "a")
    for fact in ("is stuck", "refund_card has failed", ".3.undo", "last error", "sagafsm retry a"):
        assert fact in shown
    assert "cancel not yet judged" in shown and "No runner is working" in shown
    first = cli("list", "--status", "stuck", "--limit", "2", "--json", cwd=tmp_path)
    assert [each["id"] for each in json.loads(first.stdout)] == ["c", "b"]
    assert "--after b" in first.stderr
    assert sagafsm("list", "--after", "b").splitlines()[1].startswith("a ")
    assert "No instances" in sagafsm("list", "--older-than", "1h", "--saga", "order")

    # The example's own services are in memory, so a new process would know of no charge to refund.
    (tmp_path / "app.py").write_text(
        textwrap.dedent("""
            from definitions.order import OrderSaga, participants
            handlers = {each.name: lambda order: None for each in OrderSaga.definition.commands()}
            participants = dict.fromkeys(participants, handlers)
        """)
    )
    options = {"cwd": tmp_path, "PYTHONPATH": DEFINITIONS.parent, "SAGAFSM_STORE": "sagafsm.db"}
    with background("worker", "app.py", **options) as worker:
        read_until(worker, "Ready")
        assert "accepted" in sagafsm("abandon", "a", "--note", "refunded by phone")
        assert "accepted" in sagafsm("resolve", "b", "refund_card", "--succeeded")
        assert "refused: it is abandoned, not stuck" in sagafsm("retry", "a", "c", status=1)
        assert "no such wait" in sagafsm("signal", "a", "hello", status=1)
        with Client(tmp_path / "sagafsm.db") as client:
            assert [client.wait(id).status for id in "bc"] == ["compensated"] * 2
        assert "Nothing is stuck" in sagafsm("retry", "--all")
        assert "refunded by phone" in sagafsm("show", "a")
        assert "hello" in sagafsm("list", "--dead-letters")
        assert sagafsm("purge", "--older-than", "0") == "Purged 3 instances.\n"


def test_the_commands_that_show_advises_run_as_printed(tmp_path):
    id = "-x $(false) 'y"
    cli("run", ORDER, f"--id={id}", "--fail", "complete_order", cwd=tmp_path, status=1)
    advice = json.loads(cli("show", "--json", "--", id, cwd=tmp_path).stdout)["advice"]
    assert len(advice) == 3
    for command, _ in advice:
        words = shlex.split(command.replace("--note TEXT", "--note lost"))
        assert f"{id}: " in cli(*words[1:], cwd=tmp_path.parent).stdout


@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
def test_a_suggested_command_leads_to_the_same_store(tmp_path, kind, request):
    store = "sagafsm.db"
    if kind == "postgres":
        store = request.getfixturevalue("postgres_url") + "?password=hush&schema=shop"
    options = {"cwd": tmp_path, "SAGAFSM_STORE": "another.db", "PGUSER": "postgres"}
    failing = ["--id=-x", "--fail", "complete_order", "--store", store]
    ran = cli("run", ORDER, *failing, status=1, **options).stdout
    shown = cli(*shlex.split(ran.split("`")[1])[1:], **options).stdout
    retry = re.search(r"sagafsm (retry .*?) +#", shown)[1]
    assert "retry is stored; no runner" in cli(*shlex.split(retry), **options).stdout
    assert "hush" not in ran + shown and "sagafsm worker APP --store" in shown


def test_run_sends_each_signal_once_and_takes_none_for_another(tmp_path):
    (tmp_path / "app.py").write_text(
        textwrap.dedent("""
            from sagafsm import Saga, State, step, wait
            from tests.support.sagas import Data
            class Gate(Saga[Data]):
                a, b, done = State(initial=True), State(), State(final=True)
                approve = wait(a.to(b), into="n")
                pay = step(b.to(done), at="p", pivot=True)
            sample, participants = Data(), {"p": {"pay": lambda data: print("paid")}}
        """)
    )
    for payload in (1, 1, 2):
        arguments = "run", "app.py", "--id", "x", "--json", "--signal", f"approve={payload}"
        done = cli(*arguments, cwd=tmp_path, PYTHONPATH=DEFINITIONS.parent)
        assert json.loads(done.stdout)["data"]["n"] == 1
    with Client(tmp_path / "sagafsm.db") as client:
        assert len(client.show("x").requests) == 2


@pytest.mark.parametrize("form", ["github", "sarif"])
@pytest.mark.parametrize(
    ("repositories", "workspace"),
    [(["repo"], None), ([], "repo"), (["repo"], "."), (["repo", "repo/billing"], "repo")],
    ids=["a clone", "an archive", "a checkout in a folder", "a submodule"],
)
def test_annotations_have_paths_from_the_repositorys_root(tmp_path, form, repositories, workspace):
    folder = tmp_path / "repo" / "billing"
    folder.mkdir(parents=True)
    for each in repositories:
        (tmp_path / each / ".git").mkdir()
    (folder / "app.py").write_bytes(FILES["lacking.py"])
    workspace = tmp_path / workspace if workspace else ""
    done = cli("check", "app.py", "-f", form, cwd=folder, status=1, GITHUB_WORKSPACE=workspace)
    assert set(re.findall(r"[\w/]*app\.py", done.stdout)) == {"billing/app.py"}


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGINT])
def test_a_worker_drains_when_it_is_told_to_stop(tmp_path, stop):
    (tmp_path / "app.py").write_text(
        textwrap.dedent("""
            from tests.support.sagas import abc
            def a(data):
                print("entered", flush=True)
                open("gate").read()
            Saga = abc()
            participants = {"p": dict.fromkeys(["a", "b", "c", "undo_a", "undo_b", "undo_c"], a)}
        """)
    )
    os.mkfifo(tmp_path / "gate")
    with (
        Client(tmp_path / "sagafsm.db") as client,
        background(
            "worker",
            "app",
            "--drain",
            "60",
            "--store",
            "sagafsm.db",
            cwd=tmp_path,
            PYTHONPATH=DEFINITIONS.parent,
        ) as worker,
    ):
        client.start(abc(), Data(), id="x")
        read_until(worker, "entered")
        worker.send_signal(stop)
        read_until(worker, "Stopping")
        (tmp_path / "gate").write_text("")
        assert worker.wait() == 0
        (call,) = client.show("x").calls
    assert (call.name, call.attempt, call.in_doubt) == ("b", 0, False)


def test_a_loan_survives_a_killed_worker_and_is_paid_out_once(tmp_path):
    (tmp_path / "app.py").write_text(
        textwrap.dedent("""
            from definitions.loan import LoanSaga, participants
            def pay_out(loan):
                with open("payouts", "a") as file:
                    print(loan["amount"], file=file)
            participants["bank"] = {"pay_out": pay_out}
        """)
    )
    options = {"cwd": tmp_path, "PYTHONPATH": DEFINITIONS.parent, "SAGAFSM_STORE": "sagafsm.db"}
    with Client(tmp_path / "sagafsm.db") as client:
        with background("worker", "app.py", **options):
            client.start(loan.LoanSaga, loan.sample, id="loan-1")
            eventually(lambda: client.get("loan-1").state == "in_review")
        with background("worker", "app.py", **options) as worker:
            read_until(worker, "Ready")
            for _ in range(2):
                cli("signal", "loan-1", "approve", "--signal-id", "click-1", cwd=tmp_path)
            assert client.wait("loan-1").state == "paid_out"
    assert (tmp_path / "payouts").read_text() == "25000\n"
