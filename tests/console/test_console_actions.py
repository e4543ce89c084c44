"""The console's buttons: who may press them, what each does, and that none acts twice."""

import contextlib
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor

import pytest

from sagafsm import (
    ANYONE,
    PENDING,
    BlockingRunner,
    Client,
    Rejected,
    Saga,
    SagaError,
    State,
    compensation,
    step,
    subsaga,
    wait,
)
from sagafsm.console import Console
from sagafsm.console.links import link
from sagafsm.stores.news import WORK
from sagafsm.views.narration import narrate
from tests.console.browsing import buttons_in, form_at, section, visiting, words
from tests.storage.test_encryption import own_store
from tests.support.console_store import CHILD, MARKUP, run_aside, run_transfers, runner_on
from tests.support.helpers import ROOT, eventually
from tests.support.sagas import Data, Recorder, abc, raising

RETRY = "/act?id=order-1043&action=retry"
GROUP = "/retry-group?saga=transfer&step=refund&reason=error"


def by_header(request):
    return request.headers.get("x-user")


@contextlib.contextmanager
def acting(store, **options):
    """A console on which ann, who is logged in, and bob may act. Others may only look."""
    options = {"can_act": lambda name: name in ("ann", "bob")} | options
    with visiting(store, by_header, **options) as web:
        web.headers["x-user"] = "ann"
        yield web


def dump(store):
    with contextlib.closing(sqlite3.connect(store)) as connection:
        return list(connection.iterdump())


def pending(store, id):
    with Client(store) as client:
        return [
            (each.kind, each.by) for each in client.show(id).requests if each.status == "pending"
        ]


def buttons(web, id):
    return buttons_in(section(web.get(link("/instance", id=id)), "commands"))


def press(web, id, label, **typed):
    address = buttons(web, id)[label]
    return web.post(address, data=form_at(web, address) | typed)


def test_a_request_without_the_right_or_from_elsewhere_changes_nothing(store):
    with (
        acting(store, hosts=["ops.example", "proxy.example:8080"]) as web,
        visiting(store) as plain,
    ):
        form_at(web, RETRY)  # The first form stores the secret.
        before = dump(store)
        for address, other in [(RETRY, RETRY.replace("order-1043", "transfer-7")), (GROUP, RETRY)]:
            form, own = form_at(web, address), str(web.base_url).rstrip("/")
            refused = [
                plain.get(address),
                plain.post(address, data=form),
                web.get(address, headers={"x-user": "eve"}),
                web.post(address),
                web.post(address, data=form | {"proof": "é"}),
                web.post(address, data=form | {"occasion": "9" + form["occasion"]}),
                web.post(other, data=form),
            ]
            for headers in (
                *({"x-user": name} for name in ("", "eve", "bob")),
                *({"Sec-Fetch-Site": site} for site in ("cross-site", "same-site", "none")),
                {"Sec-Fetch-Site": "cross-site", "Origin": own},
                *({"Origin": origin} for origin in ("null", "", f"{own}0", "http://localhost")),
                *({"Origin": f"http://{name}"} for name in ("other.example", "ops.example:81")),
            ):
                refused.append(web.post(address, data=form, headers=headers))
            assert [each.status_code for each in refused] == [403] * len(refused)
            assert web.get(address, params=web.get(address).url.params.merge(form)).is_success
            assert web.post(address, content=b"proof=%ff").status_code == 400
        assert dump(store) == before
        for page in ("/", "/stuck", "/instance?id=order-1043"):
            assert buttons_in(web.get(page).text)
            assert not buttons_in(
                web.get(page, headers={"x-user": "eve"}).text + plain.get(page).text
            )


def test_a_proof_cannot_be_made_from_the_identity_that_participants_are_sent(store, tmp_path):
    twin, before = shutil.copy(store, tmp_path / "same identity.db"), dump(store)
    with visiting(store) as read_only, acting(store) as web, acting(twin) as other:
        assert read_only.get(RETRY).status_code == 403
        assert web.get(RETRY, headers={"x-user": "eve"}).status_code == 403
        assert web.get("/instance?id=order-1043").is_success
        assert dump(store) == before
        assert web.post(RETRY, data=form_at(other, RETRY)).status_code == 403
        assert web.post(RETRY, data=form_at(web, RETRY)).is_success


def test_a_form_holds_at_another_worker_on_a_store_without_settings():
    store, no = own_store(), raising(Rejected("no"))
    with BlockingRunner([Abc := abc()], {"p": Recorder(c=no, undo_b=no)}, store) as runner:
        runner.run(Abc, Data(), "x")
    with acting(store) as one, acting(store) as another:
        address = buttons(one, "x")["Retry"]
        assert another.post(address, data=form_at(one, address)).is_success
    assert pending(store, "x") == [("retry", "ann")]


def test_a_look_at_a_form_does_not_migrate_the_store(tmp_path):
    with contextlib.closing(sqlite3.connect(store := tmp_path / "old.db")) as db:
        db.executescript((ROOT / "tests/stored/0.1.0.sql").read_text(encoding="utf-8"))
    before, address = dump(store), "/act?id=pending&action=cancel"
    with acting(store) as web:
        form = form_at(web, address)
        assert dump(store) == before
        assert web.post(address, data=form).is_success
    assert ("cancel", "ann") in pending(store, "pending")


def test_a_form_holds_at_another_worker_and_behind_a_proxy_and_acts_once(store):
    with acting(store) as one, acting(store, hosts=["proxy.example:8080"]) as another:
        form = form_at(one, RETRY)
        ways = [
            {"Origin": "http://proxy.example:8080"},
            {"Origin": "https://ops.example", "Sec-Fetch-Site": "same-origin"},
            {"Origin": str(another.base_url).rstrip("/")},
        ]
        with ThreadPoolExecutor() as pool:
            done = list(pool.map(lambda way: another.post(RETRY, data=form, headers=way), ways))
        for page in (*done, one.post(RETRY, data=form)):
            assert "The retry by ann is stored, and waits for a runner." in words(page.text)
        assert pending(store, "order-1043") == [("retry", "ann")]

        one.headers["x-user"] = "bob"
        rival = press(one, "order-1043", "Abandon", note="lost")
        assert rival.status_code == 409 and "was stored first" in rival.text
        assert pending(store, "order-1043") == [("retry", "ann")]


def test_no_page_with_a_button_can_be_framed(store):
    with acting(store) as web:
        for page in (RETRY, GROUP, "/instance?id=order-1043"):
            headers = web.get(page).headers
            assert headers["Content-Security-Policy"].endswith("frame-ancestors 'none'")
            assert headers["X-Frame-Options"] == "DENY"


async def no(_):
    return False


async def yes(_):
    return True


@pytest.mark.parametrize(
    ("can_act", "status"),
    [(yes, 200), (no, 403), (lambda _: "viewer", 403), (lambda _: 1 / 0, 403)],
)
def test_only_true_from_can_act_counts(store, can_act, status):
    with acting(store, can_act=can_act) as web:
        assert (web.get(RETRY).status_code, web.get("/").status_code) == (status, 200)


def test_can_act_must_be_a_function():
    with pytest.raises(SagaError, match="function of the caller's name"):
        Console("s.db", authorize=ANYONE, can_act=True)


def test_the_buttons_are_the_instances_actions(store):
    with acting(store) as web, Client(store) as client:
        for each in client.find():
            shown = section(web.get(link("/instance", id=each.id)), "commands")
            assert shown.count('class="button act"') == len(client.show(each.id).actions)
        assert set(buttons(web, "loan-88")) == {"Send approve", "Send deny", "Cancel the saga"}
        first, _, _ = section(web.get("/instance?id=payroll-12"), "commands").partition("<details")
        assert list(buttons_in(first)) == ["Retry"]
        assert web.get("/act?id=order-1041&action=retry").status_code == 409


class Loop(Saga[Data]):
    idle, asked, paid, done = State(initial=True), State(), State(), State(final=True)
    go = wait(idle.to(asked), into="n")
    pay = step(asked.to(paid), at="p", into="receipt", timeout=3600)
    again = wait(paid.to(idle))
    ship = wait(paid.to(done))
    refund = compensation(pay)


async def later(payload, call):
    return PENDING


@pytest.fixture(params=["sqlite", "postgres"])
def running(request, tmp_path):
    """A runner whose `x` waits for `go`, and a console on its store."""
    store = tmp_path / "s.db"
    if request.param == "postgres":
        store = request.getfixturevalue("postgres_url")
    participant = Recorder(pay=later, refund=raising(Rejected("no")))
    with BlockingRunner([Loop], {"p": participant}, store) as runner, acting(store) as web:
        runner.start(Loop, Data(), "x")
        eventually(lambda: "Send go" in buttons(web, "x"))
        yield runner, web


def test_each_action_is_recorded_with_its_name_and_an_old_form_does_nothing(running):
    runner, web = running
    used = []

    def do(label, *, until, **typed):
        """Every form that was used before is stale by then, though its button may be back."""
        address = buttons(web, "x")[label]
        used.append((address, form_at(web, address) | typed))
        web.post(address, data=used[-1][1]).raise_for_status()
        eventually(lambda: until(runner.show("x")))
        count = len(runner.show("x").requests)
        assert {web.post(old, data=form).status_code for old, form in used} == {409}
        assert len(runner.show("x").requests) == count

    def is_pending(shown):
        return [call.state for call in shown.calls] == ["pending"]

    def stuck_times(count):
        return lambda shown: sum(each.kind == "stuck" for each in shown.history) == count

    do("Send go", payload="7", until=is_pending)
    do("Reply: succeeded", result='"r-1"', until=lambda shown: shown.instance.state == "paid")
    assert (runner.get("x").data.n, runner.get("x").data.receipt) == (7, "r-1")
    do("Send again", until=lambda shown: shown.instance.state == "idle")
    do("Send go", payload="8", until=is_pending)
    do("Reply: rejected", rejected="declined", until=stuck_times(1))
    do("Retry", until=stuck_times(2))
    assert "Your retry for 'x' was sent already" in words(
        web.post(used[-1][0], data=used[-1][1]).text
    )
    do("Resolve: succeeded", note="by hand", until=lambda shown: shown.instance.status != "stuck")
    assert [narrate(each) for each in runner.history("x") if each.by] == [
        "signal go arrived from ann",
        "pay succeeded, says ann",
        "signal again arrived from ann",
        "signal go arrived from ann",
        "pay was rejected (declined), says ann",
        "retry requested by ann",
        "refund resolved as succeeded by ann",
    ]


@pytest.mark.parametrize("running", ["sqlite"], indirect=True)
def test_a_mistake_brings_the_form_back_with_what_was_typed(running, monkeypatch, tmp_path):
    runner, web = running
    monkeypatch.setattr("sagafsm.console.acting._VERDICT_SECONDS", 60)
    (tmp_path / "1").write_text("1")
    for typed, message in [
        (" ", "Give the payload"),
        ('{"a": 1', "truncated at line 1"),
        (str(tmp_path / "1"), "is not valid"),
        ('"<seven>"', "A runner refused it: its payload does not fit 'n'"),
    ]:
        page = press(web, "x", "Send go", payload=typed)
        assert page.status_code == 422 and message in words(page.text)
        assert typed.strip() in words(page.text)
    assert "The signal by ann was accepted" in words(press(web, "x", "Send go", payload="7").text)

    eventually(lambda: runner.show("x").calls[0].state == "pending")
    assert "Give the result" in press(web, "x", "Reply: succeeded").text
    press(web, "x", "Cancel the saga", reason="changed her mind")
    press(web, "x", "Reply: succeeded", result="null")
    assert runner.wait("x", 30).cause.details == "changed her mind"
    for note in ("", "TEXT"):
        assert "Write a real note" in press(web, "x", "Abandon", note=note).text
    ending = section(press(web, "x", "Abandon", note="Refunded by phone."), "ending")
    assert "Abandoned by ann" in words(ending) and "Refunded by phone." in ending


def test_a_form_for_a_purged_instance_does_not_reach_the_next_with_its_id(store):
    async def abandon():
        async with runner_on(store) as runner:
            await runner.abandon("transfer-7", "lost", wait=30)
            assert await runner.purge(ids=["transfer-7"]) == 1

    with acting(store) as web:
        address = buttons(web, "transfer-7")["Retry"]
        form = form_at(web, address)
        run_aside(abandon())
        run_transfers(store, {"transfer-7": "closed"})
        assert web.post(address, data=form).status_code == 409
        assert pending(store, "transfer-7") == []


def test_a_group_is_retried_once_and_only_as_it_was_shown(store):
    async def judge():
        async with runner_on(store) as runner:
            for id in group:
                while sum(each.kind == "stuck" for each in await runner.history(id)) < 2:
                    await runner.wait(id)

    group = [MARKUP, CHILD, "transfer-7"]
    with acting(store) as web:
        assert buttons_in(section(web.get("/stuck"), "groups"))["Retry all"] == GROUP[1:]
        assert "Retry 3 instances?" in web.get(GROUP).text
        form = form_at(web, GROUP)
        run_transfers(store, {"newcomer": "closed"})
        for _ in range(2):
            assert "A retry was stored for 3 instances." in web.post(GROUP, data=form).text
        assert [pending(store, id) for id in group] == [[("retry", "ann")]] * 3
        assert pending(store, "newcomer") == pending(store, "order-1043") == []

        run_aside(judge())
        assert "Nothing was retried" in web.post(GROUP, data=form).text
        assert [pending(store, id) for id in group] == [[]] * 3
        assert web.get(GROUP + "x").status_code == 409


def test_a_group_is_retried_where_the_core_accepts_it_and_abandon_warns_of_children(tmp_path):
    class Batch(Saga[Data], name="batch"):
        new, done = State(initial=True), State(final=True)
        items = subsaga(new.to(done), abc(), each=lambda data: [Data()] * data.n)

    store, no = tmp_path / "s.db", raising(Rejected("no"))
    group = "/retry-group?saga=batch&step=items&reason=child_abandoned"
    with acting(store) as web:
        with BlockingRunner([Batch], {"p": Recorder(b=no, undo_a=no)}, store) as runner:
            for id, count in [("one", 1), ("two", 2)]:
                runner.run(Batch, Data(n=count), id)
                for n in range(1, count + 1):
                    runner.wait(f"{id}#items.{n}", 30)
                assert "its stuck children too" in web.get(buttons(web, id)["Abandon"]).text
                runner.abandon(f"{id}#items.1", "lost")
                eventually(lambda id=id: runner.get(id).stuck.reason == "child_abandoned")
                if id == "one":
                    assert "retry-group?saga=batch" not in web.get("/stuck").text
            eventually(lambda: "Retry" in buttons(web, "two"))  # Its other child is stuck.
        assert "Retry 1 instance?" in web.get(group).text
        web.post(group, data=form_at(web, group)).raise_for_status()
        assert (pending(store, "one"), pending(store, "two")) == ([], [("retry", "ann")])


def test_an_action_wakes_the_runners(store):
    with Client(store) as client, acting(client.store) as web:
        woken = []
        client.store.news.watch(WORK, lambda: woken.append(True))
        for address in (RETRY, GROUP):
            form = form_at(web, address)
            woken.clear()
            web.post(address, data=form).raise_for_status()
            assert woken


def test_no_page_at_a_forms_address_updates_itself(store):
    """A problem would turn into the form, which then stands still under the word "Live"."""
    with acting(store) as web:
        assert 'id="pause"' in web.get("/instance?id=nobody").text
        for address in (RETRY, GROUP + "x", "/act?id=order-1041&action=retry", "/act?id=nobody"):
            assert 'id="pause"' not in web.get(address).text
