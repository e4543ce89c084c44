"""What the console refuses, what it escapes, and that it leaves the store alone."""

import contextlib
import re
import sqlite3

import pytest

from definitions import order
from sagafsm import BlockingRunner, Client, Rejected, Saga, State, step
from sagafsm.console.links import link
from sagafsm.stores.protocol import DeadLetter, Effects
from tests.console.browsing import EVERY_PAGE, ids_in, pages_of, visiting, words
from tests.support.console_store import (
    Payroll,
    run_transfers,
)


@pytest.mark.parametrize(
    ("url", "status", "message"),
    [
        ("/instance?id=nope", 404, "The store has no instance 'nope'"),
        ("/instance", 400, "instance id has 0 characters"),
        ("/instance?id=a%00b", 400, "holds a control character"),
        ("/instance?id=%ff", 404, "The store has no instance"),
        ("/instance?id=loan-88&view=side", 400, "use one of flow, states"),
        ("/instance?id=loan-88&upto=-1", 400, "upto= takes a whole number"),
        ("/instances?status=lost", 400, "'lost' is no status"),
        ("/instances?after=purged", 404, "go back to the first page"),
        ("/instances?version=" + "9" * 30, 400, "version= takes a whole number"),
        ("/search?q=" + "x" * 2001, 400, "use 1 to 2000"),
        ("/dead-letters?before=x", 400, "before= takes a whole number"),
        ("/diagram.svg?id=nope", 404, "The store has no instance"),
        ("/base.html", 404, "no page at this address"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_bad_address_gets_a_page_that_says_why(web, url, status, message):
    response = web.get(url)
    assert response.status_code == status
    assert message in words(response.text)


@pytest.mark.parametrize(
    ("host", "allowed", "status"),
    [
        ("localhost:8642", (), 200),
        ("LOCALHOST", (), 200),
        ("127.0.0.1:1", (), 200),
        ("[::1]:8642", (), 200),
        ("other.example", (), 400),
        ("localhost.other.example", (), 400),
        ("localhost:80@other.example", (), 400),
        ("*", (), 400),
        ("", (), 400),
        ("ops.example:443", ["Ops.Example"], 200),
        ("ops.example", "ops.example", 200),
        ("other.example", ["ops.example"], 400),
        ("other.example", ["*"], 200),
    ],
)
def test_a_foreign_host_is_refused(store, host, allowed, status):
    with visiting(store, hosts=allowed) as web:
        response = web.get("/", headers={"Host": host})
    assert response.status_code == status
    assert ("order-1043" in response.text) == (status == 200)
    assert ("--allow-host" in response.text) == (status == 400)


@pytest.mark.parametrize("journal", ["WAL", "DELETE"])
def test_it_never_writes_to_the_store(store, journal):
    with contextlib.closing(sqlite3.connect(store)) as connection:
        connection.execute(f"PRAGMA journal_mode = {journal}")
    before = store.read_bytes()
    with visiting(store) as web:
        for page in EVERY_PAGE:
            assert web.get(page).status_code == 200
            for method in ("POST", "PUT", "PATCH", "DELETE"):
                assert web.request(method, page).status_code == 405
    assert store.read_bytes() == before


def test_it_creates_no_store_and_serves_one_that_turns_up(tmp_path):
    with visiting(tmp_path / "later.db") as web:
        response = web.get("/")
        assert (response.status_code, list(tmp_path.iterdir())) == (503, [])
        assert "There is no store at" in response.text
        run_transfers(tmp_path / "later.db", {"t-1": "closed"})
        assert ids_in(web.get("/").text) == ["t-1"]


def test_a_store_that_was_passed_in_stays_open():
    with Client(":memory:") as client:
        client.start(order.OrderSaga, order.sample, id="kept")
        with visiting(client.store) as web:
            assert ids_in(web.get("/instances").text) == ["kept"]
        assert client.get("kept").status == "running"


def test_every_link_passes_the_token_on(web, store):
    run_transfers(store, {f"t-{n}": "ok" for n in range(60)})
    with Client(store) as client:
        letters = [DeadLetter(1e9, "message", "why", "body")] * 60
        client.store.commit("nobody", [], Effects(dead_letters=letters))
    starts = ["/?", "/instances?", "/dead-letters?", "/search?q=payroll-12&", "/a/b?", "/instance?"]
    for start in starts:
        for page in pages_of(web, f"{start}token=a%26b"):
            links = re.findall(r'(?:href|src)="([^#].*?)"', page.text)
            assert links and [each for each in links if "token=a%26b" not in each] == []
            assert page.text.count('name="token" value="a&amp;b"') == page.text.count("<form")
            assert page.headers["Referrer-Policy"] == "no-referrer"


def test_control_characters_are_spelt_out_wherever_they_come_from(web, store):
    odd, id = "a\u202eb\u2066c\x9bd", "t\u202e1"

    def credit(_):
        raise Rejected(odd, {"why": odd})

    class Odd(Saga[Payroll]):
        new, done = State(initial=True), State(final=True)
        pay = step(new.to(done), at="bank", pivot=True)

    with BlockingRunner([Odd], {"bank": {"pay": credit}}, store) as runner:
        runner.run(Odd, Payroll((odd,)), id)
    with Client(store) as client:
        client.store.commit("nobody", [], Effects(dead_letters=[DeadLetter(1e9, "x", odd, odd)]))
    for page in (
        "/instances",
        "/dead-letters",
        link("/instance", id=id),
        link("/instance", id=id * 2),
    ):
        text = web.get(page).text
        assert "\\u202e" in text and not re.search("[\u202e\u2066\x9b]", text), page
