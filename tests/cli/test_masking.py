"""Commands and the console mask sensitive data, without the app's code."""

import asyncio
import contextlib
import hashlib
import json
import sqlite3

import pydantic
import pytest
from click.testing import CliRunner

from sagafsm import BlockingRunner, Client, Saga, State, step, subsaga
from sagafsm.cli.main import main
from sagafsm.client.blocking import Receipt
from sagafsm.codec.sensitive import MASK
from sagafsm.definition.serialization import to_json
from sagafsm.storage.keyring import VARIABLE
from tests.console.browsing import visiting
from tests.support.helpers import ROOT, cli
from tests.support.secrets import KEY, MARKER, OTHER_KEY, Bank, Pay, Payment, paying, plant


@pytest.fixture
def store(tmp_path):
    return str(tmp_path / "s.db")


@pytest.fixture
def planted(store):
    async def fill():
        async with paying(store, encryption_keys=[KEY]) as runner:
            await plant(runner)

    asyncio.run(fill())
    return store


def printed(store, command, status=0):
    done = CliRunner().invoke(main, [*command.split(), "--store", store], env={VARIABLE: KEY})
    assert done.exit_code == status, done.output
    return done.output.lower()


def data_of(store, id):
    return json.loads(printed(store, f"show {id} --json"))["instance"]["data"]


def saga_of(kind, name="one"):
    class One(Saga[kind], name=name):
        new, done = State(initial=True), State(final=True)
        work = step(new.to(done), at="p", undo=False)

    return One


def running(saga, store):
    return BlockingRunner([saga], {"p": {"work": lambda data: None}}, store, encryption_keys=KEY)


Plain = pydantic.create_model("Order", shop=(str, ...), card=(str, ...))
Marked = pydantic.create_model("Order", shop=(str, ...), card=(pydantic.SecretStr, ...))
ORDER, SHOWN = {"shop": "s", "card": MARKER}, {"shop": "s", "card": MASK}


def test_commands_show_a_secret_only_with_reveal(planted):
    shows = [
        f"show {id}{json}" for id in ("good", "broken", "gone", "slow") for json in ("", " --json")
    ]
    for command in (*shows, "list --json", "list --dead-letters", "list --dead-letters --json"):
        assert MARKER not in printed(planted, command), command
        assert MARKER in printed(planted, f"{command} --reveal"), command
    assert data_of(planted, "good") == {"shop": "good", "card": MASK, "token": MASK, "code": MASK}
    assert "declined" in printed(planted, "show broken")
    assert MARKER not in printed(planted, "show broken -f mermaid")


def test_no_repr_shows_a_secret(planted):
    for sagas in ([], [Pay]):
        with Client(planted, sagas, encryption_keys=KEY) as client:
            shown = [client.show(each.id) for each in client.find()]
            receipts = [
                client.verdict(Receipt("broken", each.number, "pending"))
                for each in client.store.requests("broken")
            ]
            text = repr((shown, receipts, client.dead_letters())).lower()
        assert MARKER not in text and "declined" in text


def test_a_dead_letter_stays_hidden_when_another_saga_takes_its_id(planted):
    with Client(planted, encryption_keys=KEY) as client:
        client.start(saga_of(Plain), ORDER, "nobody")
    assert MARKER not in printed(planted, "list --dead-letters --json")


def test_a_signals_id_hides_its_payload_and_a_new_key_repeats_none(store, tmp_path, monkeypatch):
    app = tmp_path / "paying_app.py"
    app.write_text("from tests.support.secrets import Bank, Pay\nparticipants = {'bank': Bank()}")
    command = ["run", f"{app}:Pay", "--id", "x", "--signal", 'confirm="1234"', "--store", store]
    command += ["--input", json.dumps({"shop": "good", "card": MARKER})]
    for keys in (KEY, KEY, f"{OTHER_KEY},{KEY}"):
        monkeypatch.setenv(VARIABLE, keys)
        assert "is completed" in cli(*command, cwd=ROOT).stdout
    with contextlib.closing(sqlite3.connect(store)) as db:
        [(signal_id,)] = db.execute("SELECT token FROM sagafsm_requests").fetchall()
    assert hashlib.sha256(b'confirm="1234"').hexdigest()[:32] not in signal_id


def test_a_refusal_that_quotes_the_data_is_hidden(store):
    with BlockingRunner([Pay], {"bank": Bank()}, store, encryption_keys=KEY) as runner:
        runner.start(Pay, Payment("good", MARKER), "x")
        assert MARKER not in printed(store, 'signal x confirm --payload "bad"', 1)
        assert MARKER in printed(store, 'signal x confirm --payload "bad" --reveal', 1)


def test_the_console_shows_a_secret_only_with_reveal(planted):
    pages = ["/", "/dead-letters", "/instance?id=broken", "/instance?id=slow"]
    with visiting(planted, encryption_keys=[KEY]) as web:
        for page in (*pages, "/instances", "/diagram.svg?id=broken"):
            assert MARKER not in web.get(page).raise_for_status().text.lower(), page
    with visiting(planted, encryption_keys=[KEY], reveal=True) as web:
        assert all(MARKER in web.get(page).text.lower() for page in pages)
    with visiting(planted) as web:
        assert web.get("/").status_code == 503 and "is encrypted" in web.get("/").text


def test_a_field_is_masked_before_any_runner_has_seen_its_mark(store):
    with running(saga_of(Plain), store):
        pass
    with Client(store, encryption_keys=KEY) as client:
        client.start(saga_of(Marked), ORDER, "x")
        client.start(saga_of(Marked, "other"), ORDER, "y")
        client.start(saga_of(Plain, "plain"), ORDER, "z")
    assert [data_of(store, id) for id in "xyz"] == [SHOWN, SHOWN, ORDER]


@pytest.mark.parametrize("kinds", [(Plain, Marked), (Marked, Plain)], ids=["later", "earlier"])
def test_a_mark_in_another_edition_holds(kinds, store):
    for id, saga in zip("xy", map(saga_of, kinds), strict=True):
        with running(saga, store) as runner:
            runner.run(saga, ORDER, id)
    assert data_of(store, "x") == data_of(store, "y") == SHOWN


def test_a_secret_type_is_masked_by_a_definition_that_has_no_paths(store):
    plain = json.loads(to_json(saga_of(Marked).definition))
    plain["data"] = {key: plain["data"][key] for key in ("name", "fields")}
    with Client(store) as client:
        client.start(saga_of(Plain), ORDER, "x")
        client.store.save_definition(("one", 1), json.dumps(plain))
    assert data_of(store, "x") == SHOWN


@pytest.mark.parametrize(
    ("of_parent", "of_child", "send", "shown"),
    [
        (Plain, Marked, None, SHOWN),
        (Marked, Plain, None, SHOWN),
        (Marked, Plain, lambda order: ORDER, MASK),
    ],
)
def test_a_secret_is_masked_in_the_whole_family(of_parent, of_child, send, shown, store):
    class Parent(Saga[of_parent], name="parent"):
        new, done = State(initial=True), State(final=True)
        call = subsaga(new.to(done), saga_of(of_child), send=send, undo=False)

    with running(Parent, store) as runner:
        runner.run(Parent, ORDER, "x")
    child, parent = json.loads(printed(store, "list --json"))
    assert (parent["data"], child["data"]) == (SHOWN, shown)
