"""Which scenarios a page offers, and what is said of each turn."""

import json
import re

import attrs
import pytest
from sagafsm.renderers import playback
from sagafsm.renderers.explanations import explain
from sagafsm.renderers.sequence import orchestrated

from definitions.order import OrderSaga
from definitions.subscription import Subscription
from definitions.transfer import Transfer
from definitions.trip import TripSaga
from sagafsm import (
    PENDING,
    Abort,
    Saga,
    SagaError,
    State,
    compensation,
    move,
    parallel,
    render,
    step,
    subsaga,
    wait,
)
from sagafsm.definition import Definition, Node, Transition
from sagafsm.rendering import DiagramWarning
from sagafsm.testing import simulate
from tests.model.generated import random_plan, saga_of
from tests.support.drawn_sagas import Checkout, Data, Odd, linear

ORDER_DATA = {"sku": "A1", "quantity": 1, "amount": "5"}


def stories(saga, **options):
    """The frames of each story of a page, by its id."""
    page = render(saga, "html", **options)
    packed = json.loads(re.search(r'id="stories"[^>]*>(.*?)</script>', page)[1])
    return {each["id"]: [packed["frames"][n] for n in each["frames"]] for each in packed["stories"]}


def said(frames):
    return " ".join("".join(frame["says"]) for frame in frames)


def told(saga, events):
    sections = orchestrated(saga.definition, events).sections
    turns = [
        each.turn for part in sections for passage in part.passages for each in passage.messages
    ]
    return " ".join("".join(explain(turn)) for turn in turns)


def test_it_says_why_a_charge_that_timed_out_is_refunded():
    found = stories(OrderSaga)
    assert ["".join(frame["says"]) for frame in found["fail.charge_card.timeout"][5:9]] == [
        "No answer to charge_card comes from payments within 1 min. That is not a refusal: "
        "charge_card may have happened all the same. The saga asks again, in a way that lets "
        "payments see that it is a repeat.",
        "The saga gives up on charge_card after 5 attempts, and does not know whether it happened.",
        "The saga cannot go on without a yes to charge_card, so it turns back, and undoes what it "
        "has done, last step first. That includes charge_card, because it may have happened.",
        "charge_card may have gone through, although no success was heard. To be safe, the saga "
        "asks payments to undo it with refund_card. If charge_card never happened, refund_card "
        "must change nothing.",
    ]
    for how in ("reject", "unavailable"):
        assert not re.search("may have|refund_card", said(found[f"fail.charge_card.{how}"]))
    assert "charge_card did happen, so" in said(found["fail.ship.reject"])
    assert "Nobody knows whether ship happened" in said(found["fail.ship.timeout"])
    assert "charge_card may still be in effect" in said(found["fail.refund_card.reject"])


def test_a_refusal_does_not_clear_the_doubt_of_an_earlier_attempt():
    events = simulate(OrderSaga, ORDER_DATA, {"charge_card": ["timeout", "reject"]}).events
    assert "But an earlier attempt" in told(OrderSaga, events)
    assert "charge_card may have gone through" in told(OrderSaga, events)


def test_a_cancel_and_the_deadline_are_played_wherever_they_can_come():
    found = stories(Checkout)
    for place in ("during.hold_seats", "during.charge", "in.declined"):
        assert "Somebody cancels the saga" in said(found[f"cancel.{place}"])
        assert "passes, 2 h after its start" in said(found[f"deadline.{place}"])
        assert found[f"deadline.{place}"][-1]["status"] == "compensated"
    assert "too_slow is up" not in said(found["deadline.in.declined"])
    assert "with refund." in said(found["cancel.during.charge"])
    assert "with refund." not in said(found["cancel.in.declined"])
    assert not [id for id in found if id.endswith("during.issue_tickets")]
    assert {id for id in stories(Odd) if not id.startswith(("fail", "take", "happy"))} == {
        "cancel.during.wrap",
        "cancel.during.offer",
        "cancel.in.offered",
    }


def test_a_cancel_finds_a_wait_on_a_side_branch_behind_a_pivot_and_a_checkpoint():
    class Lease(Saga[Data], name="lease"):
        new, signed, filed, cooling = State(initial=True), State(), State(), State()
        done, returned = State(final=True), State(final=True)
        sign = step(new.to(signed), at="notary", pivot=True)
        file = step(signed.to(filed), at="registry", undo=False, checkpoint=True)
        cool_off = move(filed.to(cooling), when=lambda lease: lease.gift)
        finish = move(filed.to(done))
        lapse = move(cooling.to(returned), after=lambda lease: lease.due)

    frames = stories(Lease)["cancel.in.cooling"]
    assert [frame["text"] for frame in frames[-4:-2]] == ["waits for its timer", "cancel"]


def test_a_child_that_waits_is_stopped_too():
    class Approval(Saga[Data], name="approval", deadline=600):
        new, asked, done = State(initial=True), State(), State(final=True)
        ask = step(new.to(asked), at="desk")
        approve = wait(asked.to(done))
        withdraw = compensation(ask)

    class Purchase(Saga[Data], name="purchase"):
        new, approved, done = State(initial=True), State(), State(final=True)
        get_approval = subsaga(new.to(approved), Approval)
        buy = step(approved.to(done), at="shop", pivot=True)

    found = stories(Purchase)
    assert "is called back by the saga that started it" in said(found["cancel.in.approval.asked"])
    assert "Time has run out, so the sub-saga approval" in said(found["deadline.in.approval.asked"])
    assert "deadline.during.get_approval" not in found


def test_checkpoints_updates_and_locks_are_told():
    found = stories(Subscription)
    resting = said(found["cancel.in.active"])
    assert "extend is a checkpoint" in resting and "refund" not in resting
    assert resting.endswith("nothing needs undoing. Everything up to the last checkpoint stays.")
    assert "renew changes the data (next month)" in said(found["take.renew"])
    assert "waits until this one has ended" in said(stories(Transfer)["happy"][:1])


def test_an_interruptible_step_is_not_waited_for_and_is_undone():
    class Search(Saga[Data], name="search"):
        new, done = State(initial=True), State(final=True)
        quick = step(new.to(done), at="a", undo=False)
        slow = step(new.to(done), at="b", interruptible=True)
        both = parallel(quick, slow)
        stop = compensation(slow)

    found = stories(Search)
    for id in ("fail.quick.reject", "cancel.during.both"):
        assert "slow is interruptible, so the saga does not wait" in said(found[id])
        assert "slow may have gone through" in said(found[id])
        assert "asks again" not in said(found[id])


class Tour(Saga[Data], name="tour", deadline=3600):
    new, held, agreed, done = State(initial=True), State(), State(), State(final=True)
    declined = Abort()
    hold = step(new.to(held), at="rail", otherwise={"full": declined})
    agree = wait(held.to(agreed))
    remind = move(held.to(held), after=60)
    issue = step(agreed.to(done), at="tickets", pivot=True)
    release = compensation(hold)
    apologise = compensation(agree, at="desk")


def test_what_is_said_of_an_abort_a_reminder_and_a_stuck_saga_is_true():
    found = stories(Tour)
    assert "In that case the saga goes to declined." in said(found["fail.hold.full"])
    assert "not turn back" not in said(found["fail.hold.full"])
    assert "so the saga stays in held" in said(found["take.remind"])
    for id in ("fail.issue.timeout", "fail.release.reject"):
        assert said(found[id][-1:]).startswith("The saga is stuck")


def test_the_compensation_of_a_wait_just_before_the_pivot_can_fail():
    assert "agree may still be in effect" in said(stories(Tour)["fail.apologise.reject"])


def test_no_deadline_is_offered_where_it_has_already_passed():
    class Grace(Saga[Data], name="grace"):
        new, due, done = State(initial=True), State(), State(final=True)
        pause = move(new.to(due), after=900)
        wipe = step(due.to(done), at="archive", pivot=True)

    class Closing(Saga[Data], name="closing", deadline=600):
        new, wiped, done = State(initial=True), State(), State(final=True)
        erase = subsaga(new.to(wiped), Grace, pivot=True)
        tell = subsaga(wiped.to(done), linear([("mail", "post", "unmail")], name="mailing"))

    assert [id for id in stories(Closing) if id.startswith("deadline") and "mailing" in id] == []


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("page.js", 'const stories = JSON.parse(byId("stories").textContent);', "0.1.0"),
        ("page.css", "#player { height: 100%; display: flex; }", "0.1.0"),
        ("page.html.j2", '<div id="player"></div>{% include "page.css" %}', "0.1.0"),
        ("page.html.j2", '<script>{% include "page.js" %}</script>', "lacks the elements"),
    ],
)
def test_templates_that_do_not_fit_each_other_are_refused(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(SagaError, match=f"^{name} in .*{message}"):
        render(Tour, "html", templates=tmp_path)


def test_a_template_of_ones_own_may_replace_any_part(tmp_path):
    for name in ("page.css", "page.js", "page.html.j2"):
        (tmp_path / name).write_text(f"/* my {name} */")
        assert f"my {name}" in render(Tour, "html", templates=tmp_path)


def test_a_call_that_is_answered_later_is_told():
    def charge_card(order):
        return PENDING

    participants = {"payments": {"charge_card": charge_card, "refund_card": lambda order: None}}
    events = simulate(OrderSaga, ORDER_DATA, participants=participants).events
    assert "payments has taken charge_card on, and will report the outcome" in told(
        OrderSaga, events
    )


def test_the_rest_of_a_group_answers_before_one_member_times_out():
    text = render(TripSaga, view="sequence", fail="book_flight=timeout")
    assert text.index("book_car ok") < text.index("no answer")


def test_a_timeout_is_not_drawn_as_a_reply():
    assert "--x" not in render(OrderSaga, view="sequence", fail="charge_card=timeout")
    assert "--xp0: error#58; it may have" in render(OrderSaga, view="sequence", fail="ship=error")


@pytest.mark.parametrize("view", ["flow", "states"])
def test_a_picture_of_a_run_has_each_members_outcome(view):
    text = render(TripSaga, view=view, fail={"book_car": "reject", "book_hotel": "timeout"})
    assert dict(re.findall(r"• (\w+)[^•\n]*?([✓✗?–])", text.replace("#63;", "?"))) == {
        **dict.fromkeys(["book_flight", "book_excursion"], "✓"),
        **dict.fromkeys(["cancel_flight", "cancel_hotel", "cancel_excursion"], "✓"),
        "book_car": "✗",
        "book_hotel": "?",
        "cancel_car": "–",
    }


def test_every_turn_of_a_random_saga_is_a_sentence():
    for seed in range(12):
        plan = random_plan(seed, 1 + seed % 3)
        for each in reversed(plan.family()):
            each.saga = saga_of(each)
        for id, frames in stories(plan.saga).items():
            assert frames[-1]["status"] in ("completed", "compensated", "stuck"), (seed, id)
            for frame in frames:
                assert re.fullmatch(r"[^{}]{20,}\.", said([frame])), (seed, id)
                assert not re.search(r"\bNone\b(?! of)|\?|  ", said([frame])), (seed, id)


@pytest.mark.parametrize("view", ["sequence", "flow"])
def test_a_made_up_run_of_a_saga_with_errors_comes_with_a_warning(view):
    first, *others = OrderSaga.definition.transitions
    transitions = attrs.evolve(first, compensation=None), *others
    with pytest.warns(DiagramWarning, match="A runner refuses this saga.*'create_order'"):
        render(attrs.evolve(OrderSaga.definition, transitions=transitions), view=view, fail="ship")


def test_a_page_has_no_sequence_view():
    with pytest.raises(SagaError, match="sequence view cannot be drawn as html; use mermaid"):
        render(OrderSaga, "html", "sequence")


def test_a_large_saga_lists_some_steps_of_each_group_and_the_one_asked_for(monkeypatch):
    monkeypatch.setattr(playback, "_MOST_WORK", 100)
    saga = linear([(f"do_{n}", "p", f"undo_{n}") for n in range(12)])
    assert "only some steps are listed" in render(saga, "html")
    found = stories(saga, fail="do_3")
    assert {"asked", "fail.do_0.reject", "fail.undo_0.reject", "cancel.during.do_0"} <= set(found)
    assert "fail.do_1.reject" not in found


def test_sub_sagas_too_many_to_play_are_drawn_all_the_same():
    saga = linear([("go", "p", "back")]).definition
    for depth in range(8):
        edges = (("s0", "done"),)
        members = tuple(Transition(f"part{n}", "subsaga", edges, child=saga) for n in range(6))
        whole = Transition("all", "parallel", edges, members=members)
        saga = attrs.evolve(saga, name=f"level{depth}", transitions=(whole,))
    page = render(saga, "html")
    assert page.count("<figure ") == 18
    assert re.search("cannot be played.*more than 20,000 events", page)


def test_a_branch_too_wide_to_lay_out_is_refused():
    ways = tuple(Transition(f"t{n}", "step", (("a", "b"),), "p", when=bool) for n in range(400))
    states = Node("a", "a", initial=True), Node("b", "b", final=True)
    with pytest.raises(SagaError, match=r"arrows at 'a', and a picture shows at most 100\."):
        render(Definition("wide", 1, Data, states, ways), "html")
