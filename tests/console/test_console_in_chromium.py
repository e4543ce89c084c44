"""The console in a real browser. Every test also fails on a script error or an outside request."""

import contextlib
import re
import shlex
import sqlite3
from urllib.parse import urlsplit

import pytest
from fastapi import FastAPI
from starlette.requests import Request
from starlette.responses import RedirectResponse

from sagafsm import ANYONE, Client
from sagafsm.console import Console
from sagafsm.console.links import link
from tests.support.browser import browser  # noqa: F401
from tests.support.console_store import (
    AWKWARD_IDS,
    CHILD,
    MARKUP,
    console_address,
    fill,
    run_aside,
    run_transfers,
    runner_on,
    served,
)
from tests.support.helpers import background

expect = pytest.importorskip("playwright.sync_api", reason="pip install playwright").expect
expect.set_options(timeout=30_000)

PAGES = ["", "instances", "dead-letters", "instance?id=order-1043", link("instance", id=MARKUP)]
WORST_CONTRAST = """() => {
  const pen = new OffscreenCanvas(1, 1).getContext("2d", {willReadFrequently: true});
  const rgba = colour => {
    pen.clearRect(0, 0, 1, 1); pen.fillStyle = colour; pen.fillRect(0, 0, 1, 1);
    return [...pen.getImageData(0, 0, 1, 1).data];
  };
  const linear = c => (c /= 255) <= 0.04045 ? c / 12.92 : ((c + 0.055) / 1.055) ** 2.4;
  const light = ([r, g, b]) => 0.2126 * linear(r) + 0.7152 * linear(g) + 0.0722 * linear(b) + 0.05;
  const behind = element => {
    const colour = rgba(getComputedStyle(element).backgroundColor);
    return colour[3] ? colour : behind(element.parentElement);
  };
  const hasText = each => [...each.childNodes].some(node => node.nodeValue?.trim());
  return Math.min(...[...document.body.querySelectorAll("*")].filter(hasText).map(each => {
    const ratio = light(rgba(getComputedStyle(each).color)) / light(behind(each));
    return Math.max(ratio, 1 / ratio);
  }));
}"""


@pytest.fixture
def store(tmp_path):
    run_aside(fill(tmp_path / "sagas.db"))
    return tmp_path / "sagas.db"


@pytest.fixture
def console(store):
    with contextlib.closing(Console(store, authorize=ANYONE)) as app:
        yield app


@pytest.fixture
def url(console):
    with served(console) as address:
        yield f"{address}/"


@pytest.fixture
def page(browser):  # noqa: F811
    context = browser.new_context(
        viewport={"width": 1280, "height": 600}, permissions=["clipboard-read", "clipboard-write"]
    )
    page, faults = context.new_page(), []

    def refuse(route):
        faults.append(route.request.url)
        route.abort()

    page.route(re.compile(r"^(?!http://127\.0\.0\.1:)"), refuse)
    page.on("pageerror", faults.append)
    page.on("dialog", faults.append)
    page.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
    page.clock.install(time="2030-01-01")
    page.clock.pause_at("2030-01-02")
    yield page
    context.close()
    assert not faults


def update(page):
    """Let the next refresh fall due, and wait until it has wiped a mark off the page."""
    page.evaluate("document.querySelector('#footer').dataset.old = ''")
    page.clock.fast_forward(2000)
    expect(page.locator("#footer[data-old]")).to_have_count(0)


def repair(store, id):
    async def retry():
        async with runner_on(store, mended=True) as runner:
            await runner.retry(id)
            await runner.wait(id)

    run_aside(retry())


def focused(page):
    return page.locator(":focus")


def has_loaded(picture):
    picture.evaluate("img => img.decode()")
    return picture.evaluate("img => Math.abs(img.naturalWidth - img.getAttribute('width')) <= 1")


def test_from_the_overview_to_a_copied_command_by_keyboard_alone(page, url):
    page.goto(url)
    page.keyboard.press("Tab")
    expect(focused(page)).to_have_text("Skip to the content")
    page.keyboard.press("Enter")
    page.keyboard.press("Tab")
    expect(focused(page)).to_have_text("5 stuck")
    for key in "jjjk":
        page.keyboard.press(key)
    expect(focused(page)).to_have_text(CHILD)
    assert focused(page).evaluate("link => getComputedStyle(link).outlineStyle") == "solid"
    with page.expect_navigation():
        page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text(CHILD)

    page.keyboard.type("/order-1043")
    with page.expect_navigation():
        page.keyboard.press("Enter")
    expect(page).to_have_title("(5 stuck) order-1043 is stuck · sagafsm")
    for key in ("Tab", "Enter", "Tab", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(focused(page)).to_have_text("Copied")
    assert page.evaluate("navigator.clipboard.readText()") == "sagafsm retry order-1043"


def test_counts_and_filters_lead_to_their_instances(page, url):
    page.goto(url)
    page.get_by_role("link", name="3 stuck, transfer v1").click()
    expect(page.locator("tbody th")).to_have_text([MARKUP, CHILD, "transfer-7"])
    page.get_by_label("Saga").select_option("order")
    page.get_by_label("Status").select_option("compensated")
    page.get_by_role("button", name="Filter").click()
    expect(page.locator("tbody th")).to_have_text(["order-1042"])


def test_users_text_stays_text(page, url):
    for id in AWKWARD_IDS:
        page.goto(f"{url}instances")
        page.get_by_role("link", name=id.strip(), exact=True).click()
        page.wait_for_url("**/instance?*")
        assert page.get_by_role("heading", level=1).inner_text() == id
        assert has_loaded(page.locator("#diagram img"))

    page.goto(url + link("instance", id=MARKUP))
    update(page)
    assert page.locator("#cause h2").inner_text() == f"Cause: credit failed ({MARKUP})"
    assert page.locator("#cause pre").inner_text() == f"{MARKUP}\nline two\\x00\\x1b[31m"
    command = page.locator(".command code").first.inner_text()
    assert shlex.split(command) == ["sagafsm", "retry", MARKUP]
    for address in [
        *PAGES,
        link("instance", id=MARKUP * 2),
        link("instances", q=MARKUP, saga=MARKUP),
    ]:
        page.goto(url + address)
        expect(page.locator("[onerror], b:text('bold')")).to_have_count(0)
    expect(page.get_by_label("Id starts with")).to_have_value(MARKUP)
    expect(page.get_by_label("Saga")).to_have_value(MARKUP)


def test_an_update_keeps_focus_scroll_selection_and_typing(page, url, store):
    run_transfers(store, {f"old-{n}": "ok" for n in range(15)})
    page.goto(f"{url}instances")
    page.get_by_label("Id starts with").fill("half typed")
    page.get_by_label("Status").select_option("running")
    row = page.get_by_role("link", name="loan-88")
    page.get_by_role("link", name="trip-venice").focus()
    row.evaluate("link => { link.scrollIntoView(); getSelection().selectAllChildren(link) }")
    place = row.bounding_box()["y"]
    assert page.evaluate("scrollY") > 500

    run_transfers(store, {"new-1": "closed", "new-2": "ok", "new-3": "closed"})
    repair(store, "transfer-7")
    update(page)
    expect(page.locator("tbody th").first).to_have_text("new-3")
    expect(page).to_have_title(re.compile(r"^\(6 stuck\)"))
    expect(focused(page)).to_have_text("trip-venice")
    assert row.bounding_box()["y"] == pytest.approx(place, abs=1)
    assert page.evaluate("getSelection().toString()") == "loan-88"
    expect(page.get_by_label("Id starts with")).to_have_value("half typed")
    expect(page.get_by_label("Status")).to_have_value("running")


def test_the_focus_follows_a_row_that_moves_and_stays_near_one_that_goes(page, url, store):
    page.goto(f"{url}instances")
    page.get_by_role("link", name="transfer-7").focus()
    repair(store, "transfer-7")
    update(page)
    expect(focused(page)).to_have_text("transfer-7")
    shown = page.locator("tbody th").all_inner_texts()
    assert shown.index("transfer-7") == shown.index("transfer-6") - 1

    async def answer():
        async with runner_on(store) as runner:
            await runner.reply("transfer-8", "debit")
            await runner.wait("transfer-8")

    page.get_by_role("link", name="transfer-8").focus()
    run_aside(answer())
    update(page)
    expect(page.locator("tbody a").first).to_be_focused()
    shown = page.locator("tbody th").all_inner_texts()
    page.reload()
    assert page.locator("tbody th").all_inner_texts() == shown

    page.goto(url)
    page.get_by_role("link", name="onerror").focus()
    repair(store, MARKUP)
    update(page)
    page.keyboard.press("Tab")
    expect(focused(page)).to_have_text("transfer-8")


def test_an_instances_page_follows_it_until_it_is_purged(page, url, store):
    page.goto(f"{url}instance?id=transfer-7")
    page.get_by_role("link", name="States").click()
    page.wait_for_url("**view=states#diagram")
    picture = page.get_by_role("img", name="The states diagram of transfer")
    before = picture.screenshot()
    page.locator("#data summary").click()

    repair(store, "transfer-7")
    update(page)
    expect(page.locator(".name .badge")).to_have_text("compensated")
    expect(page.locator("#blocker, #commands, #calls")).to_have_count(0)
    expect(page.locator(".event").last).to_contain_text("compensated, and ended in requested")
    expect(page.locator("#data pre")).to_be_visible()
    expect(page.locator("#data summary")).to_be_focused()
    assert has_loaded(picture)
    assert picture.screenshot() != before

    with Client(store) as client:
        client.purge(0)
    update(page)
    expect(page.get_by_role("heading", level=1)).to_have_text("No such instance")


def test_updates_can_be_paused(page, url, store):
    page.goto(url)
    page.get_by_role("button", name="Live").click()
    run_transfers(store, {"new-1": "closed"})
    page.evaluate("() => { const real = fetch; fetch = (...all) => (window.asked = real(...all)) }")
    page.clock.run_for(60_000)
    assert page.evaluate("'asked' in window") is False
    page.get_by_role("button", name="Paused").click()
    expect(page.get_by_role("link", name="new-1")).to_be_visible()
    assert page.evaluate("'asked' in window") is True


def test_a_stale_page_says_so_keeps_what_it_had_and_recovers(page, console, store):
    def rename(old, new):
        with contextlib.closing(sqlite3.connect(store)) as connection:
            connection.execute(f"ALTER TABLE {old} RENAME TO {new}")

    def expect_status(text):
        page.clock.fast_forward(2000)
        expect(page.get_by_role("status", include_hidden=True)).to_have_text(re.compile(text))
        expect(page.get_by_role("link", name="order-1043")).to_be_visible()

    with served(console) as url:
        page.goto(url)
        rename("sagafsm_instances", "elsewhere")
        expect_status(r"Not updated since [\d:]+ UTC\. .* cannot be used as a store")
        rename("elsewhere", "sagafsm_instances")
    expect_status("The console does not answer")
    expect(page.get_by_role("button", name="Stale")).to_be_visible()
    with served(console, int(url.rpartition(":")[2])):
        expect_status("^$")
        expect(page.get_by_role("button", name="Live")).to_be_visible()


def test_it_mounts_under_any_path_behind_a_login(page, console):
    async def with_login(scope, receive, send):
        is_staff = Request(scope).cookies.get("session") == "staff"
        await (console if is_staff else RedirectResponse("/login"))(scope, receive, send)

    app = FastAPI()
    app.get("/login")(lambda: "Please log in.")
    app.mount("/ops/ça va", with_login)
    with served(app) as url:
        page.goto(f"{url}/ops/ça va/diagram.svg?id=order-1043")
        expect(page.locator("body")).to_contain_text("Please log in.")

        page.context.add_cookies([{"name": "session", "value": "staff", "url": url}])
        page.goto(f"{url}/ops/ça va/no/such/page")
        page.get_by_role("link", name="All instances").click()
        expect(page.get_by_role("heading", level=1)).to_have_text("Instances")
        answers = []
        page.on("response", lambda response: answers.append((response.url, response.status)))
        page.goto(f"{url}/ops/ça va")
        page.get_by_role("searchbox").fill("payroll-12")
        page.keyboard.press("Enter")
        page.locator("#children").get_by_role("link", name=CHILD).click()
        page.locator("#parent").get_by_role("link", name="payroll-12").click()
        expect(page.get_by_role("heading", level=1)).to_have_text("payroll-12")
        assert has_loaded(page.locator("#diagram img"))
        update(page)
        assert all("/ops/%C3%A7a%20va" in each and status < 400 for each, status in answers)

        page.context.clear_cookies()
        page.clock.fast_forward(2000)
        expect(page.get_by_role("status")).to_contain_text("you may need to log in")


def test_the_commands_token_lasts_through_links_forms_updates_and_reloads(page, store):
    arguments, requests = ("ui", "--store", store, "--port"), []
    page.on("response", lambda response: requests.append((response.request, response.status)))
    with background(*arguments, 0, cwd=store.parent) as process:
        url = console_address(process)
        page.goto(url)
        page.get_by_role("link", name="Instances", exact=True).click()
        page.get_by_label("Status").select_option("compensated")
        page.get_by_role("button", name="Filter").click()
        expect(page.locator("tbody th")).to_have_count(2)
        page.get_by_role("searchbox").fill("order-1043")
        page.keyboard.press("Enter")
        page.get_by_role("link", name="States").click()
        page.wait_for_url("**#diagram")
        page.reload()
        assert has_loaded(page.locator("#diagram img"))
        expect(page.locator("body")).to_have_css("background-color", "rgb(244, 245, 247)")
        update(page)
        for request, status in requests:
            assert status < 400 and not request.all_headers().get("referer"), request.url
        assert page.context.cookies() == []
    with background(*arguments, urlsplit(url).port, cwd=store.parent) as process:
        console_address(process)
        page.clock.fast_forward(2000)
        expect(page.get_by_role("status")).to_contain_text("the console's new address")


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_every_page_is_legible_in_both_themes_and_fits_a_phone(page, url, scheme):
    page.emulate_media(color_scheme=scheme)
    page.set_viewport_size({"width": 375, "height": 700})
    for address in PAGES:
        page.goto(url + address)
        expect(page.locator("html")).to_have_css("color-scheme", scheme)
        assert page.evaluate(WORST_CONTRAST) >= 4.5, address
        assert page.evaluate("document.documentElement.scrollWidth") == 375, address


def test_a_chosen_theme_is_remembered(page, url):
    page.goto(url)
    page.get_by_role("button", name="Dark theme", pressed=False).click()
    page.goto(f"{url}instances")
    expect(page.locator("body")).to_have_css("background-color", "rgb(15, 19, 24)")
    page.get_by_role("button", name="Dark theme", pressed=True).click()
    expect(page.locator("body")).to_have_css("background-color", "rgb(244, 245, 247)")


def test_it_can_be_read_without_scripts(browser, url):  # noqa: F811
    with browser.new_context(java_script_enabled=False) as context:
        page = context.new_page()
        page.goto(url)
        page.get_by_role("searchbox").fill("order-1043")
        page.keyboard.press("Enter")
        expect(page.locator("#blocker")).to_contain_text("refund_card failed (card_expired)")
        expect(page.get_by_role("button")).to_have_count(0)
