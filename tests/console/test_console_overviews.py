"""The pages about many instances: a saga's figures, stuck groups, and what waits and why."""

import contextlib
import html
import os
import re
import shutil
import sqlite3
import threading

import attrs
import pytest

from definitions import order
from sagafsm import (
    BlockingRunner,
    Client,
    Pending,
    Retry,
    Saga,
    State,
    Unavailable,
    step,
)
from sagafsm.console import counting, stuck
from sagafsm.errors import StoreUnavailable
from tests.console.browsing import ids_in, pages_of, section, visiting, words
from tests.support.console_store import CHILD, MARKUP, run_transfers
from tests.support.helpers import eventually
from tests.support.secrets import KEY


def picture_of(page):
    return html.unescape(re.search(r'<img id="picture.*? src="(.*?)"', page.text)[1])


def test_a_sagas_page_has_its_figures_and_a_heat_map_that_follows_them(web, store):
    page = web.get("/saga?name=transfer")
    assert "3 stuck 0 compensating 1 running 7 completed" in words(page.text)
    steps = words(section(page, "steps"))
    assert re.search(r"credit 3 × account_closed 1 × <img.*? 11 11 36% .*ms", steps)
    assert "refund 8 × error 4 8 100%" in steps
    assert "debited 3 3 requested 1 0" in words(section(page, "states"))
    assert "8 failed" in web.get(picture_of(page)).text
    assert picture_of(web.get("/saga?name=transfer")) == picture_of(page)

    run_transfers(store, {"new": "closed"})
    later = web.get("/saga?name=transfer")
    assert picture_of(later) != picture_of(page)
    assert "10 failed" in web.get(picture_of(later)).text
    with Client(store) as client:
        client.store.save_definition(
            ("transfer", 2),
            client.store.definitions()["transfer", 1].replace('"version": 1', '"version": 2'),
        )
    assert (
        "No step was called in this period"
        in web.get("/saga?name=transfer&version=2&since=1h").text
    )


def test_a_sagas_tiles_say_what_time_they_count_and_lead_to_as_many_instances(web, store):
    with contextlib.closing(sqlite3.connect(store)) as db, db:
        db.execute("UPDATE sagafsm_instances SET updated = updated - 7200")
    run_transfers(store, {"new": "ok"})
    for query, said, links in [
        ("", "1 running 8 completed 0 compensated", 6),
        ("&since=24h", "1 running now 8 completed last 24h", 3),
        ("&since=1h", "1 running now 1 completed last 1h", 3),
    ]:
        page = web.get(f"/saga?name=transfer{query}").text
        assert said in words(page)
        tiles = re.findall(r'<a class="tile .*?href="(.*?)"><b>(\d+)', page)
        listed = [len(ids_in(web.get(html.unescape(address)).text)) for address, _ in tiles]
        assert (len(tiles), listed) == (links, [int(count) for _, count in tiles])


def test_stuck_instances_are_grouped_by_step_and_reason(web, store, monkeypatch):
    monkeypatch.setattr(stuck, "_ROWS_AT_ONCE", 4)
    monkeypatch.setattr("sagafsm.console.pages.PAGE_SIZE", 3)
    run_transfers(store, {f"t-{n}": "closed" for n in range(4)})
    groups = section(web.get("/stuck"), "groups")
    assert re.search(
        r"refund failed \(error\) transfer 7 .* a child of pay_staff is stuck payroll 1 "
        r".* refund_card failed \(card_expired\) order 1 ",
        words(groups),
    )
    largest = html.unescape(re.search(r'href="(stuck\?.*?)"', groups)[1])
    members = [id for page in pages_of(web, largest) for id in ids_in(page.text)]
    assert members == [*(f"t-{n}" for n in reversed(range(4))), MARKUP, CHILD, "transfer-7"]
    assert "as-of" not in web.get("/").text


def test_figures_that_were_counted_earlier_say_so(store, monkeypatch):
    monkeypatch.setattr(stuck, "_MOST_GROUPED_AT_ONCE", 1)
    monkeypatch.setattr(counting, "_MOST_ENDED_AT_ONCE", 1)
    monkeypatch.setattr(counting, "_REST_FACTOR", 10**9)
    with visiting(store) as web:
        assert "as-of" not in web.get("/").text + web.get("/saga?name=transfer").text
        run_transfers(store, {"t-1": "closed", "t-2": "ok"})
        overview = web.get("/")
        assert "6 stuck 0 compensating 3 running 9 completed" in words(overview.text)
        for part in (
            section(overview, "sagas"),
            section(overview, "groups"),
            web.get("/stuck").text,
            web.get("/saga?name=transfer").text,
        ):
            assert re.search(r"ounted \d+ s ago", words(part))


def test_a_large_figure_is_counted_again_beside_the_pages(monkeypatch):
    monkeypatch.setattr(counting, "_REST_FACTOR", 0)
    answers, go_on = iter([100, StoreUnavailable("down"), 200, 1, 2, 3]), threading.Semaphore()

    def count():
        go_on.acquire()
        if isinstance(answer := next(answers), Exception):
            raise answer
        return answer

    with Client(":memory:") as client:
        figure = counting.Recounted(client.store, count, lambda number: number >= 100)
        assert figure.get() == (100, None)
        first, at = figure.get()
        assert first == 100 and at <= client.store.now()
        go_on.release(2)
        eventually(lambda: figure.get()[0] == 200)
        go_on.release(3)
        eventually(lambda: figure.get()[1] is None)
        assert figure.get() == (3, None)


@attrs.frozen
class Job:
    account: str


class Work(Saga[Job], name="work", lock=lambda job: job.account, index=["account"]):
    new, done = State(initial=True), State(final=True)
    send = step(
        new.to(done), at="bank", pivot=True, timeout=3600, retry=Retry(delay=3600, max_delay=3600)
    )


class Mail(Saga[Job], name="mail"):
    new, done = State(initial=True), State(final=True)
    post = step(new.to(done), at="mailer", pivot=True)


async def send(job: Job):
    if job.account == "down":
        raise Unavailable("busy")
    return Pending.on(f"ref-{job.account}")


@pytest.fixture(params=["sqlite", "postgres"])
def waiting(request, tmp_path):
    """An encrypted store in which each instance waits for something else."""
    store = tmp_path / "s.db"
    if request.param == "postgres":
        store = request.getfixturevalue("postgres_url")
    participants = {"bank": {"send": send}, "mailer": {"post": send}}
    with (
        BlockingRunner([Work, Mail], participants, store, encryption_keys=[KEY]) as runner,
        Client(store, encryption_keys=[KEY]) as client,
        visiting(store, encryption_keys=[KEY]) as web,
    ):
        client.pause("mailer", by="ann")
        for id, account in {"first": "a", "second": "a", "third": "a", "failing": "down"}.items():
            client.start(Work, Job(account), id)
        client.start(Mail, Job("a"), "paused")
        client.start(order.OrderSaga, order.sample, "orphan")
        client.signal("frist", "approve", "hush")
        client.signal("frost", "deny", ttl=0)
        client.reply(ref="ref-typo", result="hush")
        states = {"first": ["pending"], "failing": ["backoff"], "paused": ["queued"]}
        eventually(
            lambda: all([c.state for c in runner.show(id).calls] == states[id] for id in states)
        )
        eventually(client.dead_letters)
        yield client, web


def test_all_that_waits_is_listed_with_its_reason_and_can_be_found(waiting):
    client, web = waiting
    listed = words(section(web.get("/instances"), "list"))
    for why in (
        "orphan running order v1 placed no runner has order v1",
        "paused running mail v1 new post waits for mailer, which is paused",
        "failing running work v1 new send is being retried (unavailable, attempt 1)",
        "second running work v1 new waits for first, on the key a",
        "first running work v1 new send waits for a reply",
    ):
        assert why in listed
    assert "Held up: send is being retried" in web.get("/instance?id=failing").text
    assert "Calls to mailer are paused" in words(web.get("/").text)

    page = web.get("/waiting")
    assert re.search(r"mailer was paused .* by ann .* resume mailer --store", words(page.text))
    assert "mail v1 its turn at mailer 1" in words(section(page, "backlog"))
    assert "order v1 a runner 1" in words(section(page, "backlog"))
    assert "a first running 2 down failing running 0" in words(section(page, "locks"))
    held = words(section(page, "held"))
    assert re.search(
        r"ref-typo reply no call has .* frist signal approve no instance .* in 29 d", held
    )
    assert "hush" not in page.text

    def search(text):
        return web.get("/search", params={"q": text})

    assert "frist signal approve" in words(section(search("fr"), "held"))
    assert "frost signal deny it expired" in words(section(search("fr"), "letters"))
    assert "ref-typo reply" in words(section(search("ref-typo"), "held"))
    missing = web.get("/instance?id=frist")
    assert missing.status_code == 404 and "frist signal approve" in words(missing.text)
    assert search("ref-a").url.params["id"] == "first"
    assert ids_in(search("account = a").text) == ["third", "second", "first"]

    # Progress makes no revision, and is shown all the same.
    key = client.show("first").calls[0].key
    for value in ("10 of 30", "20 of 30"):
        client.progress(key, value)
        assert f"Progress {value}" in words(section(web.get("/instance?id=first"), "calls"))


def test_held_signals_are_paged_and_leave_the_list_with_their_instances_start(web, store):
    with Client(store) as client:
        for number in range(60):
            client.signal(f"later-{number}", "approve")
        client.start(order.OrderSaga, order.sample, "later-7")
    held = [id for page in pages_of(web, "/waiting") for id in ids_in(section(page, "held"))]
    assert held == [f"later-{number}" for number in reversed(range(60)) if number != 7]


@pytest.mark.parametrize("way", ["moved over", "copied over", "linked elsewhere", "deleted"])
def test_a_store_that_was_replaced_is_not_shown_as_it_was(tmp_path, store, way):
    name, other = tmp_path / "link.db", tmp_path / "other.db"
    name.symlink_to(store)
    run_transfers(other, {"from-the-other": "closed"})
    with visiting(name) as web:
        assert "order-1043" in web.get("/").text
        if way == "moved over":
            os.replace(other, store)
        elif way == "copied over":
            shutil.copyfile(other, store)
        elif way == "linked elsewhere":
            name.unlink()
            name.symlink_to(other)
        else:
            store.unlink()
        page = web.get("/")
        assert "order-1043" not in page.text
        assert page.status_code == 503 or ids_in(section(page, "stuck")) == ["from-the-other"]
