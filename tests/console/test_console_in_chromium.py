"""The console in a real browser. Every test also fails on a script error or an outside request."""

import contextlib
import getpass
import re
import shlex
import sqlite3
from urllib.parse import urlsplit

import pytest
from fastapi import FastAPI
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse

from sagafsm import Client
from sagafsm.console import Console
from sagafsm.console.links import link
from tests.support.browser import browser  # noqa: F401
from tests.support.console_store import (
    AWKWARD_IDS,
    CHILD,
    MARKUP,
    console_address,
    run_aside,
    run_transfers,
    runner_on,
    served,
)
from tests.support.helpers import background

expect = pytest.importorskip("playwright.sync_api", reason="pip install playwright").expect
expect.set_options(timeout=30_000)

PAGES = [
    *("", "instances", "dead-letters", "stuck", "waiting", "saga?name=transfer"),
    "instance?id=order-1043",
    link("instance", id=MARKUP),
    link("act", id=MARKUP, action="abandon:note"),
    "retry-group?saga=transfer&step=refund&reason=error",
]
PHONE, DESKTOP = {"width": 360, "height": 700}, {"width": 1280, "height": 600}
WIDEST_TEXT = """Math.max(
  document.documentElement.scrollWidth,
  ...[...document.querySelectorAll("td, th")].map(each => each.getBoundingClientRect().right),
)"""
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
def console(store):
    with contextlib.closing(
        Console(store, authorize=lambda _: "ann", can_act=lambda _: True)
    ) as app:
        yield app


@pytest.fixture
def url(console):
    with served(console) as address:
        yield f"{address}/"


@pytest.fixture(scope="module")
def tab(browser):  # noqa: F811
    """One page for all tests, because a new one costs more than most of them."""
    context = browser.new_context(
        viewport=DESKTOP, permissions=["clipboard-read", "clipboard-write"]
    )
    page, faults = context.new_page(), []

    def refuse(route):
        faults.append(route.request.url)
        route.abort()

    context.route(re.compile(r"^(?!http://127\.0\.0\.1:)"), refuse)
    page.on("pageerror", faults.append)
    page.on("dialog", faults.append)
    page.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
    page.clock.install(time="2030-01-01")
    page.clock.pause_at("2030-01-02")
    yield page, faults
    context.close()


@pytest.fixture
def page(tab):
    page, faults = tab
    faults.clear()
    page.set_viewport_size(DESKTOP)
    page.emulate_media(color_scheme="light")
    yield page
    page.unroute_all(behavior="ignoreErrors")
    page.context.clear_cookies()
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


def test_from_the_overview_to_a_copied_command_by_keyboard_alone(page, url, store):
    page.goto(url)
    page.keyboard.press("Tab")
    expect(focused(page)).to_have_text("Skip to the content")
    page.keyboard.press("Enter")
    page.keyboard.press("Tab")
    expect(focused(page)).to_have_text("5 stuck")
    page.get_by_role("link", name="onerror").focus()
    for key in "jjk":
        page.keyboard.press(key)
    expect(focused(page)).to_have_text(CHILD)
    assert focused(page).evaluate("link => getComputedStyle(link).outlineStyle") == "solid"
    with page.expect_navigation():
        page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text(CHILD)

    page.keyboard.type("/x")
    page.keyboard.press("Escape")
    expect(page.get_by_role("searchbox")).not_to_be_focused()
    page.keyboard.press("/")
    page.keyboard.press("Control+a")
    page.keyboard.type("order-1043")
    with page.expect_navigation():
        page.keyboard.press("Enter")
    expect(page).to_have_title("(5 stuck) order-1043 is stuck · sagafsm")
    page.get_by_text("As commands").focus()
    for key in ("Enter", "Tab", "Enter"):
        page.keyboard.press(key)
    expect(focused(page)).to_have_text("Copied")
    copied = shlex.split(page.evaluate("navigator.clipboard.readText()"))
    assert copied == ["sagafsm", "retry", "order-1043", "--store", str(store)]


def test_filters_lead_to_their_instances_and_are_true_after_back_and_reload(page, url):
    page.set_viewport_size(PHONE)
    page.goto(url)
    page.get_by_role("link", name="3 stuck, transfer v1").click()
    expect(page.locator("tbody th")).to_have_text([MARKUP, CHILD, "transfer-7"])
    page.get_by_label("Saga").select_option("order")
    page.get_by_label("Status").select_option("compensated")
    page.get_by_role("button", name="Filter").click()
    expect(page.locator("tbody th")).to_have_text(["order-1042"])
    for move in (page.go_back, page.reload):
        move()
        expect(page.locator("tbody th")).to_have_text([MARKUP, CHILD, "transfer-7"])
        expect(page.get_by_label("Saga")).to_have_value("transfer")
        expect(page.get_by_label("Status")).to_have_value("stuck")
        page.get_by_label("Status").select_option("running")


@pytest.mark.parametrize("size", [DESKTOP, PHONE], ids=["desktop", "phone"])
def test_an_action_is_confirmed_and_neither_a_double_click_nor_back_repeats_it(
    page, console, store, size
):
    app = FastAPI()
    app.mount("/ops/sagas", console)
    page.set_viewport_size(size)
    with served(app) as url, Client(store) as client:
        page.goto(f"{url}/ops/sagas/instance?id=order-1043")
        page.get_by_role("link", name="Retry…").click()
        expect(page.get_by_role("heading", level=1)).to_have_text("Retry?")
        assert client.show("order-1043").requests == []
        page.get_by_role("button", name="Retry").dblclick()
        expect(page.locator("#sent")).to_contain_text("The retry by ann is stored")
        page.reload()
        page.go_back()
        page.get_by_role("button", name="Retry").click()
        expect(page.locator("#sent")).to_contain_text("The retry by ann is stored")
        assert [each.by for each in client.show("order-1043").requests] == ["ann"]


def test_back_leads_to_the_form_also_after_a_mistake(page, url):
    page.goto(f"{url}act?id=order-1043&action=abandon:note")
    for note, outcome in [("TEXT", "#mistake"), ("Refunded by phone.", "#sent")]:
        page.locator("[name=note]").fill(note)
        page.get_by_role("button", name="Abandon").click()
        expect(page.locator(outcome)).to_be_visible()
    page.go_back()
    expect(page.locator("#confirm")).to_contain_text("1 request that no runner has judged yet")


def test_a_group_is_retried_from_the_overview(page, url):
    page.goto(url)
    page.get_by_role("link", name="Retry all…").first.click()
    page.get_by_role("button", name="Retry 3 instances").click()
    expect(page.locator("#sent")).to_contain_text("A retry was stored for 3 instances.")


def test_a_page_on_another_port_can_neither_send_the_form_nor_frame_it(page, tab, url, store):
    address = f"{url}act?id=order-1043&action=retry"
    page.goto(address)
    form = page.locator("#confirm").evaluate("form => form.outerHTML")
    copy = form.replace("<form", f'<form action="{address}"') + f'<iframe src="{address}"></iframe>'
    other = FastAPI()
    other.get("/")(lambda: HTMLResponse(copy))
    with served(other) as elsewhere:
        page.goto(elsewhere)
        assert page.frames[1].locator("#confirm").count() == 0
        assert "frame-ancestors 'none'" in tab[1].pop()
        page.get_by_role("button", name="Retry").click()
        expect(page.locator("#message")).to_contain_text("came from another site")
    with Client(store) as client:
        assert client.show("order-1043").requests == []


def test_a_picture_keeps_its_zoom_and_comes_back_after_a_failed_request(page, url):
    page.route("**/heat.svg*", lambda route: route.abort(), times=2)
    page.goto(url)
    page.get_by_role("link", name="order", exact=True).first.click()
    picture = page.get_by_role("img", name="The flow of order")
    while not picture.evaluate("img => img.decode().then(() => true, () => false)"):
        update(page)
    width = picture.bounding_box()["width"]
    page.get_by_role("button", name="Zoom in").click()
    update(page)
    assert picture.bounding_box()["width"] == pytest.approx(1.25 * width, abs=1)
    for button in ("Zoom out", "Zoom out", "Fit", "Fit"):
        page.get_by_role("button", name=button).click()
    assert picture.bounding_box()["width"] == pytest.approx(width, abs=2)
    page.get_by_role("link", name="24h").click()
    expect(page.get_by_role("link", name="24h")).to_have_attribute("aria-current", "true")
    page.go_back()
    expect(page.get_by_role("link", name="All time")).to_have_attribute("aria-current", "true")


def test_users_text_stays_text(page, url):
    page.goto(f"{url}instances")
    links = [page.get_by_role("link", name=id.strip(), exact=True) for id in AWKWARD_IDS]
    for id, address in zip(
        AWKWARD_IDS, [each.evaluate("a => a.href") for each in links], strict=True
    ):
        page.goto(address)
        assert page.get_by_role("heading", level=1).inner_text() == id
        assert has_loaded(page.locator("#diagram img"))

    page.goto(url + link("instance", id=MARKUP))
    update(page)
    assert page.locator("#cause h2").inner_text() == f"Cause: credit failed ({MARKUP})"
    assert page.locator("#cause pre").inner_text() == f"{MARKUP}\nline two\\x00\\x1b[31m"
    command = page.locator(".command code").first.text_content()
    assert shlex.split(command)[:3] == ["sagafsm", "retry", MARKUP]
    for address in [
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
    expect(page.get_by_role("status")).to_contain_text("The updates are paused")
    page.get_by_role("button", name="Paused").click()
    expect(page.get_by_role("link", name="new-1")).to_be_visible()
    assert page.evaluate("'asked' in window") is True


def test_a_console_that_hangs_is_never_called_live(page, url):
    page.goto(url)
    page.route(url, lambda route: None)  # The next request is never answered.
    for _ in range(2):
        page.clock.run_for(6000)
        expect(page.get_by_role("status")).to_contain_text("Not updated since")
        page.get_by_role("button", name="Stale").click()
        page.get_by_role("button", name="Paused").click()
        assert page.locator("#pause").inner_text() == "Stale"


def test_it_updates_and_changes_its_theme_though_storage_is_blocked(page, url, store):
    block = "Object.defineProperty(window, 'localStorage', {get() { throw Error() }})"
    page.add_init_script(f"if (location.hash === '#blocked') {block}")
    page.goto(f"{url}#blocked")
    assert page.evaluate("(() => { try { localStorage } catch { return 'blocked' } })()")
    page.get_by_role("button", name="Dark theme").click()
    expect(page.locator("html")).to_have_css("color-scheme", "dark")
    run_transfers(store, {"new-1": "closed"})
    update(page)
    expect(page.get_by_role("link", name="new-1")).to_be_visible()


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
    arguments, requests = ("ui", "--act", "--store", store, "--port"), []
    page.on("response", lambda response: requests.append((response.request, response.status)))
    with background(*arguments, 0, cwd=store.parent) as process:
        url = console_address(process)
        page.goto(url)
        page.get_by_role("link", name="Instances", exact=True).click()
        page.get_by_role("searchbox").fill("order-1043")
        page.keyboard.press("Enter")
        page.get_by_role("link", name="States").click()
        page.wait_for_url("**#diagram")
        page.reload()
        assert has_loaded(page.locator("#diagram img"))
        expect(page.locator("body")).to_have_css("background-color", "rgb(244, 245, 247)")
        update(page)
        page.get_by_role("link", name="Retry…").click()
        page.get_by_role("button", name="Retry").click()
        expect(page.locator("#sent")).to_contain_text(f"The retry by {getpass.getuser()} is stored")
        for request, status in requests:
            assert status < 400, request.url
            assert "token" not in request.all_headers().get("referer", ""), request.url
        assert page.context.cookies() == []
    with background(*arguments, urlsplit(url).port, cwd=store.parent) as process:
        console_address(process)
        page.clock.fast_forward(2000)
        expect(page.locator("#stale")).to_contain_text("the console's new address")


def test_every_page_is_legible_in_both_themes_fits_a_phone_and_has_no_users_markup(page, url):
    page.set_viewport_size(PHONE)
    for address in PAGES:
        page.goto(url + address)
        assert page.evaluate(WIDEST_TEXT) <= PHONE["width"], address
        assert page.locator("[onerror], b:text('bold')").count() == 0, address
        for scheme in ("dark", "light"):
            page.emulate_media(color_scheme=scheme)
            expect(page.locator("html")).to_have_css("color-scheme", scheme)
            assert page.evaluate(WORST_CONTRAST) >= 4.5, address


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
