"""The HTML page, in Chromium with the network off."""

import attrs
import pytest

from sagafsm import render
from sagafsm.cli.targets import load_sagas
from sagafsm.testing import simulate
from tests.support.browser import browser  # noqa: F401
from tests.support.drawn_sagas import Checkout, Shipment, linear
from tests.support.helpers import DEFINITIONS

SAGAS = {saga.definition.name: saga for saga in load_sagas([str(DEFINITIONS)])}
ORDER = SAGAS["order"]


@pytest.fixture
def show(browser, tmp_path):  # noqa: F811
    page, trouble = browser.new_page(offline=True), []
    page.on("pageerror", trouble.append)
    page.on("console", trouble.append)
    page.on("dialog", trouble.append)
    page.on("request", lambda request: request.url.startswith("file:") or trouble.append(request))

    def open_page(saga, **options):
        (file := tmp_path / "saga.html").write_text(render(saga, "html", **options))
        page.goto(file.as_uri())
        return page

    yield open_page
    page.close()
    assert trouble == []


def here(page):
    return [text.split()[0] for text in page.locator("figure:visible .here").all_text_contents()]


def messages(page):
    return page.locator("#messages b").all_inner_texts()


def test_a_chosen_failure_moves_forward_fails_and_unwinds(show):
    page = show(ORDER)
    page.get_by_label("Scenario").select_option(label="charge_card")
    page.get_by_label("How it fails").select_option(label="times out")
    path = []
    for _ in messages(page):
        page.get_by_role("button", name="Next").click()
        path += here(page)
    run = simulate(ORDER, {"sku": "A", "quantity": 1, "amount": "1"}, {"charge_card": "timeout"})
    assert list(dict.fromkeys(path)) == [*run.calls, "compensated"]
    assert page.inner_text("#status") == "compensated"
    assert "in doubt (timeout) (×5)" in messages(page)
    assert sorted(page.locator("figure:visible .badge").all_text_contents()) == [*"?✓✓✓✓✓"]
    page.get_by_label("States").check()
    assert here(page) == ["placed"]
    page.get_by_role("button", name="Reset").click()
    assert page.locator(".visited, .here, .badge").count() == 0


def test_it_plays_by_itself_and_stops_at_the_end(show):
    page = show(ORDER)
    page.clock.install()
    page.clock.pause_at(2e9)
    page.get_by_role("button", name="Play").click()
    page.clock.run_for(1600)
    assert here(page) == ["reserve_stock"]
    page.get_by_role("button", name="Pause").click()
    page.clock.run_for(5000)
    assert here(page) == ["reserve_stock"]
    page.get_by_role("button", name="Play").click()
    page.clock.run_for(20_000)
    assert (here(page), page.inner_text("#status")) == (["done"], "completed")
    assert page.inner_text("#play") == "Play"


def test_the_keyboard_is_enough(show):
    page = show(ORDER)

    def tab_to(id):
        for _ in range(10):
            page.keyboard.press("Tab")
            if page.evaluate("document.activeElement.id") == id:
                return
        pytest.fail(f"Tab never reaches {id}")

    tab_to("subject")
    page.keyboard.type("ship")
    tab_to("how")
    page.keyboard.press("End")
    tab_to("next")
    page.keyboard.press("Enter")
    for key in ("ArrowRight", "ArrowRight", "ArrowRight", "ArrowLeft"):
        page.keyboard.press(key)
    assert page.get_by_role("status").text_content().startswith("3 of")
    page.keyboard.press("End")
    assert (here(page), page.inner_text("#status")) == (["ship"], "stuck")


def test_it_is_legible_in_light_and_dark(show):
    page = show(ORDER)

    def brightness(selector, name):
        colour = page.locator(selector).first.evaluate(f"each => getComputedStyle(each).{name}")
        return sum(map(int, colour[4:-1].split(","))) / 3

    def is_dark():
        dark = brightness("body", "backgroundColor") < 60
        for role in ("step", "undo", "pivot", "stuck", "completed"):
            shape = brightness(f".node.{role} :is(path, polygon)", "fill")
            assert abs(brightness(f".node.{role} text", "fill") - shape) > 150
        assert (brightness(".node.step path", "fill") < 60) == dark
        return dark

    assert not is_dark()
    page.emulate_media(color_scheme="dark")
    assert is_dark()
    page.get_by_role("button", name="Light / dark").click()
    assert not is_dark()


@pytest.mark.parametrize("saga", [*SAGAS.values(), Checkout, Shipment], ids=lambda s: s.__name__)
def test_every_scenario_plays_to_an_end(saga, show):
    page = show(saga)
    endings = page.evaluate("""() => [...byId("subject").options].flatMap(subject => {
      subject.selected = true;
      byId("subject").onchange();
      return [...byId("how").options].map(how => {
        how.selected = true;
        byId("how").onchange();
        keys.End();
        return [subject.text, byId("status").textContent];
      });
    })""")
    commands = {rules.name for each in saga.definition.family() for rules in each.commands()}
    assert commands <= {subject for subject, _ in endings}
    assert {status for _, status in endings} == {"completed", "compensated", "stuck"}


def test_a_child_is_played_on_its_own_diagram(show):
    page = show(Shipment, fail="book_pickup")
    page.locator("#messages button", has_text="void_label").click()
    assert here(page) == ["send_sample", "void_label"]


def test_a_real_instance_opens_where_it_stands(show):
    run = simulate(SAGAS["loan"], {"account": "a", "amount": "5000"})
    page = show(SAGAS["loan"], history=run.history[:4])
    assert (here(page), page.inner_text("#status")) == (["in_review"], "running")


def test_text_stays_text(show):
    text = "</script><img src=x onerror=alert(1)><!--"
    definition = linear([("go", text, "back")]).definition
    page = show(attrs.evolve(definition, name=text, description=text))
    assert page.inner_text("header p") == text
    assert page.locator("#messages small").first.inner_text() == f"{text} saga → {text}"
    assert page.locator("img").count() == 0


def test_a_large_saga_lists_some_steps_and_the_one_asked_for(show):
    page = show(linear([(f"do_{n}", "p", f"undo_{n}") for n in range(200)]), fail="do_3")
    assert page.get_by_text("only some steps are listed").is_visible()
    assert messages(page)[-3:] == ["undo: undo_0", "ok", "compensated in s0"]
