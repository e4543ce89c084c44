"""The HTML page, in Chromium with the network off."""

import functools
import itertools

import attrs
import pytest

from sagafsm import Saga, State, render, step, subsaga
from sagafsm.cli.targets import load_sagas
from sagafsm.rendering import DiagramWarning
from sagafsm.testing import simulate
from tests.support.browser import browser  # noqa: F401
from tests.support.drawn_sagas import Checkout, Data, Onboarding, Parcel, Shipment, linear
from tests.support.helpers import DEFINITIONS

SAGAS = {saga.definition.name: saga for saga in load_sagas([str(DEFINITIONS)])}
ORDER = SAGAS["order"]
TIMEOUT = "#scenario=fail.charge_card.timeout"
DESKTOP, PHONE, LANDSCAPE = (1280, 720), (360, 640), (640, 360)
"""`LANDSCAPE` is also what a zoom of 200% leaves of `DESKTOP`."""
VISITS = itertools.count()
LONG = "reconcile_the_ledger_with_the_acquiring_bank_and_the_card_scheme"
LongNames = linear([(f"{LONG}_{n}", LONG, f"undo_{LONG}_{n}") for n in range(3)], name=LONG)


@pytest.fixture(scope="module")
def tab(browser):  # noqa: F811
    page = browser.new_page(offline=True, has_touch=True)
    page.trouble = []
    for kind in ("pageerror", "console", "dialog"):
        page.on(kind, page.trouble.append)
    page.on("request", lambda each: each.url.startswith("file:") or page.trouble.append(each))
    return page


@pytest.fixture(scope="module")
def address_of(tmp_path_factory):
    def write(saga, **options):
        file = tmp_path_factory.mktemp("page") / "saga.html"
        file.write_text(render(saga, "html", **options), encoding="utf-8")
        return file.as_uri()

    cached = functools.cache(write)
    return lambda saga, **options: (cached if isinstance(saga, type) else write)(saga, **options)


@pytest.fixture
def show(tab, address_of):
    def open_page(saga, fragment="", size=DESKTOP, **options):
        tab.set_viewport_size({"width": size[0], "height": size[1]})
        # With another query the page loads afresh, even if only its fragment differs otherwise.
        tab.goto(f"{address_of(saga, **options)}?{next(VISITS)}{fragment}")
        return tab

    tab.trouble.clear()
    tab.emulate_media(color_scheme="light")
    yield open_page
    assert tab.trouble == []


def here(page):
    return [text.split()[0] for text in page.locator("figure:visible .here").all_text_contents()]


def messages(page):
    return page.locator("#messages b").all_inner_texts()


def badges(page, within="figure:visible"):
    return "".join(sorted(page.locator(f"{within} .badge").all_text_contents()))


def controls(page):
    """What the menus, the counter and the diagram say, which must agree."""
    return page.evaluate("""() => [
      byId("subject").selectedOptions[0].text,
      byId("how").selectedOptions[0].text,
      byId("count").textContent.match(/^(\\d+) of|$/)[1] ?? "0",
      document.querySelector("#views :checked").value,
      document.querySelector("figure:not([hidden])")?.dataset.view ?? "tables",
    ].join()""")


def go_through_history(page, steps):
    page.evaluate(
        "n => new Promise(done => { addEventListener('hashchange', () => done()); history.go(n) })",
        steps,
    )


def choose(page, subject, how):
    page.get_by_label("Scenario").select_option(label=subject)
    page.get_by_label("How it fails").select_option(label=how)


def test_a_chosen_failure_moves_forward_fails_and_unwinds(show):
    page = show(ORDER)
    choose(page, "charge_card", "times out")
    path, said = [], []
    for _ in messages(page):
        page.keyboard.press("ArrowRight")
        path += here(page)
        said.append(page.inner_text("#explanation"))
    run = simulate(ORDER, {"sku": "A", "quantity": 1, "amount": "1"}, {"charge_card": "timeout"})
    assert list(dict.fromkeys(path)) == [*run.calls, "compensated"]
    assert (page.inner_text("#status"), badges(page)) == ("compensated", "?✓✓✓✓✓")
    assert "no answer in 1 min: charge_card may have happened (×5)" in messages(page)
    assert "the saga asks payments to undo it with refund_card" in said[8]
    page.get_by_label("States").check()
    assert here(page) == ["placed"]
    page.get_by_role("button", name="Reset").click()
    assert page.locator(".visited, .here, .badge").count() == 0


@pytest.mark.parametrize("size", [DESKTOP, PHONE, LANDSCAPE], ids=str)
def test_the_address_holds_the_scenario_the_step_and_the_view(show, size):
    page = show(ORDER, size=size)
    choose(page, "charge_card", "times out")
    for _ in range(3):
        page.get_by_role("button", name="Next").click()
    page.get_by_label("States").check()
    assert page.url.endswith(f"{TIMEOUT}&step=3&view=states")
    page.get_by_label("Scenario").select_option(label="ship")
    page.reload()
    assert controls(page) == "ship,times out,0,states,states"
    go_through_history(page, -1)
    assert controls(page) == "charge_card,times out,3,states,states"
    page.reload()
    assert controls(page) == "charge_card,times out,3,states,states"
    go_through_history(page, -1)
    assert (controls(page), here(page)) == ("charge_card,times out,3,flow,flow", ["reserve_stock"])
    go_through_history(page, -2)
    assert controls(page) == "the happy path,–,0,flow,flow"
    go_through_history(page, 4)
    assert controls(page) == "ship,times out,0,states,states"


def test_a_stale_or_mangled_address_keeps_what_it_can(show):
    page = show(ORDER, "#scenario=fail.gone.timeout&step=4&view=states")
    assert controls(page) == "the happy path,–,0,states,states"
    assert "not on this page" in page.get_by_role("alert").inner_text()
    for fragment, expected in {
        f"{TIMEOUT}&step={'9' * 400}&view=tables": "charge_card,times out,15,tables,tables",
        f"{TIMEOUT}&step=-2&view=<b>": "charge_card,times out,0,flow,flow",
        f"{TIMEOUT}&step=1.5&%E0%A4%A": "charge_card,times out,0,flow,flow",
        "#step=2&&=&scenario": "the happy path,–,2,flow,flow",
    }.items():
        page.evaluate(
            "to => new Promise(done => { addEventListener('hashchange', () => done());"
            " location.hash = to })",
            fragment,
        )
        assert (controls(page), page.is_visible("#notice")) == (expected, False)


def test_the_address_catches_up_with_a_key_that_is_held(show):
    page = show(ORDER)
    page.evaluate("""() => {
      window.changes = 0;
      navigation.onnavigate = () => { changes += 1 };
      for (let n = 0; n < 150; n++) goTo(n % 7);
    }""")
    assert page.evaluate("changes") < 100  # Safari refuses more than that in ten seconds.
    page.wait_for_url("**/*step=2&view=flow")


def test_it_plays_by_itself_and_stops_at_the_end(browser, address_of):  # noqa: F811
    page = browser.new_page(offline=True)  # A page cannot get its real clock back.
    page.clock.install()
    page.goto(address_of(ORDER))
    page.clock.pause_at(4e9)
    page.get_by_role("button", name="Play").click()
    page.clock.run_for(4000)
    assert here(page) == ["reserve_stock"]
    page.get_by_role("button", name="Pause").click()
    page.clock.run_for(9000)
    assert here(page) == ["reserve_stock"]
    page.get_by_role("button", name="Play").click()
    page.clock.run_for(30_000)
    assert (here(page), page.inner_text("#status")) == (["done"], "completed")
    assert page.inner_text("#play") == "Play"
    page.close()


def test_the_keyboard_is_enough_and_steps_while_a_menu_has_the_focus(show):
    page = show(ORDER)

    def tab_to(id):
        for _ in range(10):
            page.keyboard.press("Tab")
            if page.evaluate("document.activeElement.id") == id:
                return
        pytest.fail(f"Tab never reaches {id}")

    tab_to("subject")
    page.keyboard.type("sh")
    page.keyboard.press("ArrowRight")
    assert controls(page) == "ship,is rejected,1,flow,flow"
    tab_to("how")
    for key in ("ArrowDown", "ArrowDown", "ArrowRight", "ArrowRight", "ArrowLeft"):
        page.keyboard.press(key)
    assert controls(page) == "ship,times out,1,flow,flow"
    tab_to("next")
    page.keyboard.press("Enter")
    assert page.get_by_role("status").text_content().startswith("2 of")
    page.get_by_label("Flow").press("End")
    assert (here(page), page.inner_text("#status")) == (["ship"], "stuck")


_AT_EACH_STEP = """() => state.story.frames.flatMap((_, number) => {
  goTo(number + 1);
  const frame = byId("diagrams").getBoundingClientRect();
  const box = document.querySelector("figure:not([hidden]) .here").getBoundingClientRect();
  const [x, y] = [box.x + box.width / 2, box.y + box.height / 2];
  const texts = all("figure:not([hidden]) .node text");
  const size = text => parseFloat(getComputedStyle(text).fontSize) * text.getScreenCTM().a;
  const faults = {
    "out of sight": x < frame.x || x > frame.right || y < frame.y || y > frame.bottom,
    "small text": Math.min(...texts.map(size)) < 11,
    "small diagram": frame.height < 190 || frame.width < 300,
    "too wide": document.documentElement.scrollWidth > innerWidth,
    "sentence below the screen": byId("explanation").getBoundingClientRect().y > innerHeight - 90,
    "page scrolled": scrollY > 0,
  };
  return Object.keys(faults).filter(name => faults[name]);
})"""


@pytest.mark.parametrize("size", [DESKTOP, PHONE, LANDSCAPE], ids=str)
def test_it_is_readable_and_keeps_the_current_step_in_sight(show, size):
    for saga, name in ((Onboarding, "open_billing"), (LongNames, f"{LONG}_2")):
        page = show(saga, f"#scenario=fail.{name}.reject", size)
        assert len(messages(page)) > 10
        assert page.evaluate(_AT_EACH_STEP) == []


def test_it_zooms_and_pans(show):
    page = show(Onboarding, "#scenario=happy&step=9")
    picture, current = page.locator("figure:visible svg"), page.locator("figure:visible .here")

    def after(action):
        """How much the picture has grown, and how far the current box's middle has moved."""
        width, before = picture.bounding_box()["width"], middle()
        action()
        moved = (round(now - then) for now, then in zip(middle(), before, strict=True))
        return round(picture.bounding_box()["width"] / width, 2), *moved

    def middle():
        box = current.bounding_box()
        return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2

    def drag():
        x, y = middle()
        page.mouse.move(x, y)
        page.mouse.down()
        page.mouse.move(x - 30, y + 40, steps=2)
        page.mouse.up()

    def turn_wheel():
        page.mouse.move(*middle())
        page.keyboard.down("Control")
        with_width = picture.get_attribute("style")
        page.mouse.wheel(0, -100)
        page.keyboard.up("Control")
        page.wait_for_selector(f'figure:visible svg:not([style="{with_width}"])')

    def pinch():
        (x, y), touch = middle(), page.context.new_cdp_session(page)
        for kind, reach in (("Start", 80), ("Move", 100), ("Move", 120), ("End", 0)):
            points = [{"x": x + side * reach, "y": y, "id": side + 1} for side in (-1, 1) if reach]
            touch.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": points})

    assert after(page.get_by_role("button", name="Zoom in").click)[::2] == (1.25, 0)
    assert after(lambda: page.keyboard.press("+"))[0] == 1.25
    assert after(turn_wheel) == pytest.approx((1.28, 0, 0), rel=0.01, abs=2)
    assert after(pinch) == pytest.approx((1.5, 0, 0), rel=0.01, abs=3)
    assert after(drag) == pytest.approx((1, -30, 40), abs=1)
    assert after(lambda: page.keyboard.press("Shift+ArrowRight")) == (1, -80, 0)
    assert after(lambda: page.keyboard.press("-"))[0] == 0.8
    assert page.evaluate(_AT_EACH_STEP) == []
    page.get_by_role("button", name="Fit").click()
    whole, frame = picture.bounding_box(), page.locator("#diagrams").bounding_box()
    assert frame["height"] - 40 < whole["height"] < frame["height"] and whole["y"] > frame["y"]


_LOWEST_CONTRAST = """() => {
  const numbers = colour => colour.match(/[\\d.]+/g).map(Number);
  const luminance = rgb => rgb.slice(0, 3).map(each => each / 255)
    .map(each => each <= 0.04045 ? each / 12.92 : ((each + 0.055) / 1.055) ** 2.4)
    .reduce((sum, each, n) => sum + each * [0.2126, 0.7152, 0.0722][n], 0.05);
  const opacity = each => each ? getComputedStyle(each).opacity * opacity(each.parentElement) : 1;
  const over = (top, share, below) => below.map((each, n) => top[n] * share + each * (1 - share));
  const paper = each => {
    const colour = numbers(getComputedStyle(each).backgroundColor);
    return colour[3] === 0 ? paper(each.parentElement) : colour;
  };
  const texts = all("figure:not([hidden]) text, #messages b, #messages small, #turn span, .hint");
  return Math.min(...texts.filter(text => text.textContent.trim()).map(text => {
    const shapes = text.closest("g:not(.edge)") === text.closest("g") && text.closest("g");
    const filled = shapes ? all("path, polygon, circle", shapes).slice(0, 1) : [];
    const ground = filled.reduce((below, shape) =>
      over(numbers(getComputedStyle(shape).fill), opacity(shape), below), paper(text));
    const style = getComputedStyle(text);
    const colour = numbers(text.matches("text") ? style.fill : style.color);
    const ink = over(colour, opacity(text), ground);
    const ratio = luminance(ink) / luminance(ground);
    return Math.max(ratio, 1 / ratio);
  }));
}"""


@pytest.mark.parametrize(("name", "scenario"), [("order", "ship"), ("trip", "book_car")])
def test_every_word_has_contrast_in_light_and_dark(show, name, scenario):
    page = show(SAGAS[name], f"#scenario=fail.{scenario}.reject&step=14")

    def is_dark():
        assert page.evaluate(_LOWEST_CONTRAST) >= 4.5
        return (
            page.evaluate("getComputedStyle(byId('stage')).backgroundColor") != "rgb(255, 255, 255)"
        )

    assert not is_dark()
    page.emulate_media(color_scheme="dark")
    assert is_dark()
    page.get_by_role("button", name="Light / dark").click()
    assert not is_dark()


def test_labels_are_centred_in_a_font_that_graphviz_did_not_measure(show, tmp_path):
    (tmp_path / "page.css").write_text(
        '{% include "sagafsm/page.css" %} figure text { font-family: monospace; }'
    )
    page = show(SAGAS["trip"], templates=tmp_path)
    offsets = page.locator("figure:visible .node text:not(.outcome)").evaluate_all("""texts =>
      texts.map(text => {
        const shape = text.closest("g").querySelector("path, polygon").getBBox();
        const box = text.getBBox(), middle = each => each.x + each.width / 2;
        return Math.max(Math.abs(middle(box) - middle(shape)), box.width - shape.width);
      })""")
    assert len(offsets) > 20 and max(offsets) < 1.5


_PLAY_ALL = """() => stories.flatMap(story => ["flow", "states"].map(view => {
  state = { ...state, story, view, step: story.frames.length };
  render(); // An entry in the browser's history for each would double the cost.
  const boxes = selector =>
    all(`figure:not([hidden]) ${selector}`).map(each => each.getBoundingClientRect());
  const gap = (value, from, to) => Math.max(from - value, value - to, 0);
  const labels = boxes(":not(.badge) > text");
  const covers = sign => labels.some(label => Math.hypot(
    gap(sign.x + sign.width / 2, label.x, label.right),
    gap(sign.y + sign.height / 2, label.y, label.bottom),
  ) < sign.width / 2 - 2);
  const signs = boxes('.badge:not([data-of*=" "]) circle');
  return [story.subject, byId("status").textContent, signs.some(covers)];
}))"""


@pytest.mark.parametrize("saga", [*SAGAS.values(), Checkout, Shipment], ids=lambda s: s.__name__)
def test_every_scenario_plays_to_an_end_and_no_sign_covers_a_label(saga, show):
    endings = show(saga).evaluate(_PLAY_ALL)
    commands = {rules.name for each in saga.definition.family() for rules in each.commands()}
    assert commands <= {subject for subject, _, _ in endings}
    assert {status for _, status, _ in endings} == {"completed", "compensated", "stuck"}
    assert [subject for subject, _, covers in endings if covers] == []


def test_each_member_of_a_group_shows_its_own_outcome(show):
    page = show(SAGAS["trip"], "#scenario=fail.book_car.reject&step=99")
    cells = page.locator('figure:visible g[id^="a_"]').all_text_contents()
    assert {text.split()[0]: text.strip().splitlines()[-1] for text in cells} == {
        **dict.fromkeys(["book_flight", "book_hotel", "book_excursion"], "✓ done"),
        **dict.fromkeys(["cancel_flight", "cancel_hotel", "cancel_excursion"], "✓ done"),
        "book_car": "✗ failed",
        "cancel_car": "– not run",
    }
    page.get_by_label("States").check()
    for name, sign in {"book_car": "✗", "cancel_car": "–", "cancel_hotel": "✓"}.items():
        assert page.locator(f'.badge[data-of*=" {name} "]').text_content() == sign


def test_a_wait_is_shown_before_its_timer_fires(show):
    page = show(SAGAS["delivery"], "#scenario=take.no_driver")
    page.locator("#messages button", has_text="waits for driver_found").click()
    assert here(page) == ["paid,"]
    page.keyboard.press("ArrowRight")
    assert "The time for no_driver is up" in page.inner_text("#explanation")


def test_a_child_is_played_on_its_own_diagram_afresh_each_time(show):
    class Twice(Saga[Data], name="twice"):
        new, half, sent, done = State(initial=True), State(), State(), State(final=True)
        first = subsaga(new.to(half), Parcel)
        second = subsaga(half.to(sent), Parcel)
        bill = step(sent.to(done), at="billing", pivot=True)

    page, child = show(Twice, "#scenario=fail.bill.reject"), 'figure[data-saga^="parcel"]:visible'

    def child_at(message, number):
        page.locator("#messages button", has_text=message).nth(number).click()
        return page.inner_text(f"{child} figcaption"), badges(page, child)

    assert child_at("completed", 0) == ("parcel, run by first", "✓✓")
    assert child_at("second", 0) == ("parcel", "")
    assert child_at("print_label", 1) == ("parcel, run by second", "")
    assert child_at("compensated", 0) == ("parcel, run by second", "✓✓✓✓")
    assert child_at("cancel_pickup", 1) == ("parcel, run by first", "✓✓")
    assert len(here(page)) == 2 and here(page)[1] == "cancel_pickup"


def test_a_real_instance_opens_where_it_stands(show):
    run = simulate(SAGAS["loan"], {"account": "a", "amount": "5000"})
    page = show(SAGAS["loan"].definition, history=run.history[:4])
    assert (here(page), page.inner_text("#status")) == (["in_review"], "running")
    assert "waits in in_review for the signal approve or deny" in page.inner_text("#explanation")
    assert (
        show(SAGAS["loan"].definition, history=[]).inner_text("#explanation").endswith("started.")
    )


def test_a_saga_with_errors_says_so(show):
    class Careless(Saga[Data], name="careless"):
        new, paid, done = State(initial=True), State(), State(final=True)
        charge = step(new.to(paid), at="payments")
        ship = step(paid.to(done), at="shipping", pivot=True)

    with pytest.warns(DiagramWarning, match="A runner refuses this saga.*'charge'"):
        page = show(Careless, "#scenario=fail.ship.reject&step=99")
    assert "This saga has an error" in page.inner_text("#errors")
    assert "charge has not been undone" in page.inner_text("#explanation")
    with pytest.warns(DiagramWarning):
        page = show(attrs.evolve(Careless.definition, transitions=()))
    assert "cannot be played" in page.inner_text("#obstacle")
    page.get_by_label("States").check()
    page.keyboard.press("p")
    assert page.url.endswith("#view=states")


def test_text_stays_text(show):
    text = "</script><img src=x onerror=alert(1)>{who}<!--"
    definition = linear([("go", text, "back")]).definition
    page = show(attrs.evolve(definition, name=text, description=text), "#step=1")
    assert page.inner_text("header p") == text
    assert page.locator("#messages small").first.inner_text() == f"{text} saga → {text}"
    assert page.inner_text("#explanation") == f"The saga asks {text} to do go."
    assert page.locator("img").count() == 0
