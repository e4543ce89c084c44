"""What the console refuses, what it escapes, and that it leaves the store alone."""

import asyncio
import contextlib
import html
import re
import sqlite3

import httpx
import pytest

from definitions import order
from sagafsm import ANYONE, BlockingRunner, Client, Rejected, Saga, State, step
from sagafsm.console import Console
from sagafsm.console.links import link
from sagafsm.stores.protocol import DeadLetter, Effects
from tests.console.browsing import (
    EVERY_PAGE,
    commands_of,
    form_at,
    ids_in,
    pages_of,
    visiting,
    words,
)
from tests.runtime.test_sharing import PlainStore
from tests.support.console_store import (
    Payroll,
    run_transfers,
)
from tests.support.secrets import KEY, MARKER, paying, plant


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
        ("/saga?name=nope", 400, "nope"),
        ("/saga", 400, "saga name has 0 characters"),
        ("/saga?name=order&since=ever", 400, "use one of 1h, 24h"),
        ("/heat.svg?name=order&version=0", 400, "version="),
        ("/stuck?start=x", 400, "start= takes a whole number"),
        ("/search?q=a%00b", 400, "holds a control character"),
        ("/base.html", 404, "no page at this address"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_bad_address_gets_a_page_that_says_why(shared, url, status, message):
    response = shared.get(url)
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
async def test_a_foreign_host_is_refused(filled, host, allowed, status):
    with contextlib.closing(Console(filled, authorize=ANYONE, hosts=allowed)) as console:
        async with httpx.AsyncClient(transport=httpx.ASGITransport(console)) as web:
            response = await web.get("http://localhost/", headers={"Host": host})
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
    starts += ["/stuck?", "/saga?name=order&", "/waiting?", "/stuck?saga=transfer&"]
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


def test_no_page_or_form_shows_a_secret(tmp_path):
    async def run():
        async with paying(tmp_path / "s.db", encryption_keys=[KEY]) as runner:
            await plant(runner)

    asyncio.run(run())
    options = {"encryption_keys": [KEY], "can_act": lambda _: True}
    with Client(tmp_path / "s.db", encryption_keys=[KEY]) as client:
        client.signal("nobody", "approve", MARKER)
        client.reply(ref="unknown", result=MARKER)
    with visiting(tmp_path / "s.db", **options) as web:
        seen, to_visit = set(), {"./", "instances?q=nobody", "instances?q=s", "instance?id=nobody"}
        while to_visit:
            seen.add(address := to_visit.pop())
            page = web.get(address)
            assert page.status_code < 500 and MARKER not in page.text.lower(), address
            links = map(html.unescape, re.findall(r'(?:href|src)="([^#"]+)', page.text))
            to_visit |= {each for each in links if not re.search("status=|since=", each)} - seen
    pages = {address.partition("?")[0] for address in seen}
    assert pages >= {"act", "retry-group", "stuck", "saga", "heat.svg", "waiting", "dead-letters"}


def test_a_store_of_a_users_own_has_its_pages_and_says_what_it_lacks(store):
    with Client(store) as client:
        own = PlainStore(client.store.inner)
        with visiting(own, can_act=lambda _: True) as web:
            for page in EVERY_PAGE:
                assert web.get(page).status_code == (503 if "name=order" in page else 200), page
            assert "cannot list its locks" in web.get("/waiting").text
            assert commands_of(web, "order-1043")[0] == "sagafsm retry order-1043 --store STORE"
            group = "/retry-group?saga=order&step=refund_card&reason=card_expired"
            web.post(group, data=form_at(web, group))
        assert [each.kind for each in client.show("order-1043").requests] == ["retry"]
