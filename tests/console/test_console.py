"""What the console's pages show over HTTP, and the command that serves them."""

import asyncio
import re
import shlex
import signal
import socket
import subprocess
import sys
from datetime import UTC, datetime

import httpx
import pytest
from click.testing import CliRunner

from definitions import loan, order
from sagafsm import BlockingRunner, Client, Saga, State, move, render
from sagafsm.cli.show import show_command
from sagafsm.console.links import link
from sagafsm.console.wording import relative
from sagafsm.definition.serialization import from_json
from sagafsm.stores import open_store
from sagafsm.stores.protocol import DeadLetter, Effects
from tests.console.browsing import (
    EVERY_PAGE,
    commands_of,
    following,
    ids_in,
    pages_of,
    section,
    visiting,
    words,
)
from tests.support.console_store import (
    CHILD,
    MARKUP,
    Payroll,
    PayrollSaga,
    console_address,
    fill,
    run_transfers,
    runner_on,
)
from tests.support.helpers import background, cli, environment

STUCK = [MARKUP, CHILD, "payroll-12", "transfer-7", "order-1043"]


@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
def test_the_overview_counts_by_saga_and_status_with_the_stuck_first(kind, request):
    if kind == "sqlite":
        address = request.getfixturevalue("store")
    else:
        address = request.getfixturevalue("postgres_url").replace("postgres@", "postgres:hunter2@")
        asyncio.run(fill(address))
    with visiting(address) as web:
        overview = web.get("/")
        assert "<title>(5 stuck) Overview" in overview.text
        totals = "5 stuck 0 compensating 3 running 9 completed 2 compensated 1 abandoned"
        assert totals in words(overview.text)
        assert ids_in(section(overview, "stuck")) == STUCK
        assert "All transfer v1 3 0 1 7 0 1 12 order v1 1 0 0 1 1 0 3 payroll v1 1" in words(
            section(overview, "sagas")
        )
        for page in EVERY_PAGE:
            assert "hunter2" not in web.get(page).raise_for_status().text
        assert ids_in(web.get("/instances?q=order-&saga=order&version=1").text) == [
            "order-1043",
            "order-1042",
            "order-1041",
        ]


def test_an_empty_store_says_so(tmp_path):
    open_store(tmp_path / "empty.db").close()
    with visiting(tmp_path / "empty.db") as web:
        overview = words(web.get("/").text)
        assert "Nothing is stuck." in overview
        assert "no instances yet" in overview
        assert "No runner" not in overview
        assert "No instance matches." in web.get("/instances").text
        assert "No dead letters." in web.get("/dead-letters").text


def test_it_warns_while_no_runner_is_working(web, store):
    assert "No runner is working on this store" in web.get("/").text
    with Client(store) as client:
        client.store.heartbeat("a runner", 600, reap=False)
    assert "No runner is working on this store" not in web.get("/").text


@pytest.mark.parametrize("stuck_count", [0, 3, 5, 6])
def test_paging_lists_each_instance_once_and_the_stuck_first(tmp_path, monkeypatch, stuck_count):
    monkeypatch.setattr("sagafsm.console.pages.PAGE_SIZE", 5)
    accounts = {f"t-{n}": "closed" if n % 2 and n < 2 * stuck_count else "ok" for n in range(12)}
    run_transfers(tmp_path / "s.db", accounts)
    with visiting(tmp_path / "s.db") as web:
        pages = [ids_in(page.text) for page in pages_of(web, "/instances")]
        assert list(map(len, pages)) == [5, 5, 2]
        newest_first = reversed(accounts)
        expected = sorted(newest_first, key=lambda id: accounts[id] != "closed")
        assert [id for page in pages for id in page] == expected
        for status, ids in [
            ("stuck", expected[:stuck_count]),
            ("completed", expected[stuck_count:]),
        ]:
            listed = pages_of(web, f"/instances?status={status}")
            assert [id for page in listed for id in ids_in(page.text)] == ids


def test_dead_letters_are_paged_newest_first_and_long_bodies_are_cut(web, store):
    letters = [DeadLetter(1e9, "message", f"reason {n}.", "x" * 10_000) for n in range(70)]
    with Client(store) as client:
        client.store.commit("nobody", [], Effects(dead_letters=letters))
    first, second = pages_of(web, "/dead-letters")
    numbers = re.findall(r"reason (\d+)\.", first.text + second.text)
    assert numbers == [str(n) for n in reversed(range(70))]
    assert "(6,000 more characters)" in first.text
    assert "signal driver_found its payload does not fit" in words(second.text)


@pytest.mark.parametrize(
    ("text", "place"),
    [
        ("order-1043", "instance?id=order-1043"),
        ("  order-1043 ", "instance?id=order-1043"),
        (" two  spaces ", "instance?id=%20two%20%20spaces%20"),
        ("order-104", "instances?q=order-104"),
        ("", "instances"),
        ('"order-1043"\t', "instance?id=order-1043"),
        ("\ufeff'order-104',\r\n", "instances?q=order-104"),
    ],
)
def test_a_search_leads_to_the_instance_or_to_those_that_start_so(shared, text, place):
    response = shared.get("/search", params={"q": text}, follow_redirects=False)
    assert (response.status_code, response.headers["location"]) == (303, place)


def test_a_search_finds_and_marks_a_call_by_its_key_however_it_was_copied(shared, filled):
    with Client(filled) as client:
        key = client.show(CHILD).calls[0].key
        count = sum(event.key == key for event in client.history(CHILD))
    for copied in ("{}", '"{}"', "{}\t", 'Idempotency-Key: "{}"\n', '\\"{}\\",', "“{}”"):
        page = shared.get("/search", params={"q": copied.format(key)})
        assert dict(page.url.params) == {"id": CHILD, "call": key}
    assert section(page, "timeline").count(' found"') == count > 2
    assert section(page, "calls").count(' found"') == page.text.count('id="found"') == 1
    for never in (key.replace(".1.undo", ".9"), key.replace(".1.", ".2.")):
        assert "No instance matches." in shared.get("/search", params={"q": never}).text


@pytest.mark.parametrize("start", ["%", "_", "' OR 1=1 --", "ORDER"])
def test_a_search_has_no_wildcards(shared, start):
    assert "No instance matches." in shared.get("/instances", params={"q": start}).text


def test_a_stuck_instance_shows_why_its_calls_and_its_timeline(shared):
    page = shared.get("/instance?id=transfer-7")
    assert "refund failed (error)" in words(section(page, "blocker"))
    assert "ConnectionResetError" in words(section(page, "blocker"))
    assert "credit failed (account_closed)" in words(section(page, "cause"))
    calls = words(section(page, "calls"))
    assert re.search(r"refund has failed.* ledger Key \w+\.1\.undo Attempts 2 in doubt", calls)
    timeline = words(section(page, "timeline"))
    assert re.search("debit succeeded.*credit was rejected.*refund is in doubt.*stuck in", timeline)
    assert '"amount": "120.00"' in words(section(page, "data"))


def test_a_waiting_instance_shows_its_signals_timers_and_requests(web, store):
    waiting = words(section(web.get("/instance?id=loan-88"), "waiting"))
    assert re.search(r"Waits for approve, deny Timer nudge at .* \(in 23 h\)", waiting)
    signal_command = commands_of(web, "delivery-301")[0]
    assert signal_command.startswith("sagafsm signal delivery-301 driver_found --payload JSON")
    assert "debit waits for a reply" in words(section(web.get("/instance?id=transfer-8"), "calls"))
    assert "cancel was refused: it is completed" in words(web.get("/instance?id=order-1041").text)
    with Client(store) as client:
        client.signal("loan-88", "approve")
    requests = section(web.get("/instance?id=loan-88"), "requests")
    assert "signal has not yet been judged" in words(requests)


def test_parents_and_children_link_to_each_other(web, store):
    run_transfers(store, {"payroll-12#no relation": "ok"})
    children = ids_in(section(web.get("/instance?id=payroll-12"), "children"))
    assert children == [CHILD, "payroll-12#pay_staff.3", "payroll-12#pay_staff.1"]
    assert "Parent payroll-12 stuck" in words(web.get(link("/instance", id=CHILD)).text)


def test_many_children_come_before_all_else_and_the_unfinished_first(tmp_path):
    async def run():
        async with runner_on(tmp_path / "s.db") as runner:
            await runner.run(PayrollSaga, Payroll(("slow", "closed", *["ok"] * 12)), id="p")
            for number in range(3, 15):
                await runner.wait(f"p#pay_staff.{number}")

    asyncio.run(run())
    with visiting(tmp_path / "s.db") as web:
        page = web.get("/instance?id=p")
    assert ids_in(section(page, "children"))[0] == "p#pay_staff.2"
    assert "p#pay_staff.1" in ids_in(section(page, "children"))
    assert re.findall(r'<section id="(\w+)"', page.text)[:4] == [
        "blocker",
        "commands",
        "children",
        "timeline",
    ]


def test_the_undo_of_a_child_is_worded_as_an_undo(tmp_path):
    async def run():
        async with runner_on(tmp_path / "s.db", mended=True) as runner:
            await runner.run(PayrollSaga, Payroll(("ok", "closed")), id="p")

    asyncio.run(run())
    with visiting(tmp_path / "s.db") as web:
        timeline = words(section(web.get("/instance?id=p"), "timeline"))
    for text in (
        timeline,
        CliRunner().invoke(show_command, ["p", "--store", tmp_path / "s.db"]).output,
    ):
        assert text.count("pay_staff succeeded") == 2
        assert text.count("the undo of pay_staff succeeded") == 1


def test_an_abandoned_instance_says_at_the_top_who_did_it_and_why(shared):
    ending = words(section(shared.get("/instance?id=transfer-6"), "ending"))
    assert re.fullmatch(r"Abandoned by on-call , .* ago Paid back by bank transfer\.", ending)


def test_a_long_timeline_is_paged_and_many_children_are_a_link_away(tmp_path):
    async def run():
        async with runner_on(tmp_path / "s.db") as runner:
            await runner.run(PayrollSaga, Payroll(("ok",) * 210), id="big")
            return len(await runner.history("big"))

    count, seen, url = asyncio.run(run()), [], "/instance?id=big"
    with visiting(tmp_path / "s.db") as web:
        while url:
            page = web.get(url)
            seen.insert(0, list(map(int, re.findall(r'id="event-(\d+)"', page.text))))
            url = following(page, "earlier")
        assert list(map(len, seen)) == [count - 400, 200, 200]
        assert [index for part in seen for index in part] == list(range(count))
        assert f'id="event-{count - 400}"' in web.get(following(page, "later")).text
        assert len(ids_in(section(page, "children"))) == 10
        assert 'href="instances?q=big%23">All children' in page.text


@pytest.mark.parametrize(
    ("id", "verb"),
    [("-x", "signal"), (MARKUP + "2", "cancel"), ("$(exit 3) `exit 4`; a\u202e'b", "signal")],
)
def test_a_shell_in_any_folder_runs_the_commands_as_they_are_shown(store, monkeypatch, id, verb):
    async def start():
        async with runner_on(store) as runner:
            await runner.start(loan.LoanSaga, loan.sample, id=id)
            while (await runner.get(id)).state != "in_review":
                await asyncio.sleep(0.005)

    asyncio.run(start())
    monkeypatch.chdir(store.parent)
    with visiting(store.name) as web:
        commands = commands_of(web, id)
    assert [shlex.split(each)[1] for each in commands] == ["signal", "signal", "cancel"]
    command = next(each for each in commands if each.startswith(f"sagafsm {verb}"))
    elsewhere = environment() | {"SAGAFSM_STORE": "another.db"}
    subprocess.run(["bash", "-c", command], env=elsewhere, cwd=store.parent.parent, check=True)
    with Client(store) as client:
        assert [request.kind for request in client.show(id).requests] == [verb]


def test_an_instance_that_no_runner_has_seen_has_a_page(tmp_path):
    with Client(tmp_path / "s.db") as client, visiting(client.store) as web:
        client.start(order.OrderSaga, order.sample, id="new")
        page = web.get("/instance?id=new")
        assert "No runner has taken it up yet" in section(page, "timeline")
        assert "no definition of order v1 yet" in section(page, "diagram")


@pytest.mark.parametrize("view", ["flow", "states"])
def test_the_diagram_is_the_instances_own(web, store, view):
    with Client(store) as client:
        history = client.history("order-1043")
        definition = from_json(client.store.definitions()["order", 1])
    picture = web.get(f"/diagram.svg?id=order-1043&view={view}")
    assert picture.headers["content-type"] == "image/svg+xml"
    assert picture.text == render(definition, "svg", view=view, history=history)
    assert picture.text != web.get(f"/diagram.svg?id=order-1041&view={view}").text


@pytest.mark.parametrize("view", ["flow", "states"])
def test_an_instance_is_drawn_though_its_definition_was_edited_since(web, store, view):
    with Client(store) as client:
        edited = client.store.definitions()["order", 1].replace("charge_card", "take_money")
        client.store.save_definition(("order", 1), edited.replace("reserved", "held"))
    assert "take_money" in web.get(f"/diagram.svg?id=order-1042&view={view}").text


def test_a_renderer_that_fails_costs_only_the_diagram(web, monkeypatch, caplog):
    monkeypatch.setattr("sagafsm.console.pictures.render", lambda *_, **__: 1 / 0)
    page = web.get("/instance?id=order-1043")
    assert "could not be drawn" in section(page, "diagram")
    assert "refund_card was rejected" in section(page, "timeline")
    assert "ZeroDivisionError" in caplog.text


def test_without_graphviz_the_page_says_what_to_install(web, monkeypatch):
    monkeypatch.setitem(sys.modules, "pygraphviz", None)
    monkeypatch.setenv("PATH", "")
    page = web.get("/instance?id=order-1043")
    assert "needs the 'images' extra" in words(section(page, "diagram"))
    assert "refund_card was rejected" in section(page, "timeline")


@pytest.mark.parametrize(
    ("seconds", "text"),
    [(0.4, "0 s ago"), (-119, "119 s ago"), (-7199, "119 min ago"), (7200, "in 2 h")],
)
def test_times_are_told_from_now(seconds, text):
    assert relative(datetime.fromtimestamp(1e9 + seconds, UTC), 1e9) == text


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_the_command_serves_on_loopback_without_the_apps_code(store, stop):
    arguments = "ui", "--port", 0, "--allow-host", "ops.example"
    with background(*arguments, cwd=store.parent, SAGAFSM_STORE=store) as process:
        url, token = console_address(process).split("?")
        with httpx.Client(base_url=url, trust_env=False, timeout=60) as web:
            assert "<img" in section(web.get(f"instance?id=order-1043&{token}"), "diagram")
            assert web.get(f"act?id=order-1043&action=retry&{token}").status_code == 403
            assert web.get(f"?{token}", headers={"Host": "ops.example"}).status_code == 200
            assert web.get(f"?{token}", headers={"Host": "other.example"}).status_code == 400
            process.send_signal(stop)
            assert process.wait(60) in (0, -signal.SIGTERM)
        assert "Traceback" not in process.stdout.read()


def test_the_command_answers_only_to_the_token_of_this_start(store):
    arguments = "ui", "--port", 0, "--store", store
    with (
        background(*arguments, cwd=store.parent) as process,
        background(*arguments, cwd=store.parent) as other,
    ):
        url, token = console_address(process).split("?token=")
        stale = console_address(other).split("?token=")[1]
        with httpx.Client(base_url=url, trust_env=False, timeout=60) as web:
            for page in [*EVERY_PAGE, "/console.js", "/nowhere"]:
                start = f"{page}{'&' if '?' in page else '?'}token="
                assert web.get(start + token).status_code != 403
                for address in (page, start, start + stale, start + token[:-1], f"{start}é%ff"):
                    refused = web.get(address)
                    assert refused.status_code == 403 and "sagafsm ui" in refused.text
        process.terminate()
        assert token not in process.stdout.read()


def test_a_timer_at_the_end_of_time_is_shown(tmp_path):
    class Patient(Saga[Payroll]):
        open, lapsed = State(initial=True), State(final=True)
        lapse = move(open.to(lapsed), after=lambda _: datetime.max.replace(tzinfo=UTC))

    with BlockingRunner([Patient], {}, tmp_path / "s.db") as runner:
        runner.start(Patient, Payroll(()), "x")
    with visiting(tmp_path / "s.db") as web:
        assert "lapse at 9999-12-31 23:59:59" in words(
            section(web.get("/instance?id=x"), "waiting")
        )


def test_the_command_names_what_is_wrong(store, tmp_path):
    (tmp_path / "empty").mkdir()
    assert "There is no store at sagafsm.db" in cli("ui", cwd=tmp_path / "empty", status=2).stderr
    assert not list((tmp_path / "empty").iterdir())
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        done = cli("ui", "--store", store, "--port", port, cwd=tmp_path, status=2)
    assert f"Port {port} cannot be used (address already in use)" in done.stderr


@pytest.mark.parametrize("library", ["starlette", "uvicorn"])
def test_the_command_names_its_extra(store, tmp_path, library):
    (tmp_path / f"{library}.py").write_text("raise ImportError")
    done = cli("ui", "--store", store, cwd=tmp_path, status=2, PYTHONPATH=tmp_path)
    assert "needs the 'ui' extra" in done.stderr
