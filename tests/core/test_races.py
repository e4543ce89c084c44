"""Orders of events that are too rare for the generated cases to be sure of."""

import attrs

from sagafsm import Retry, Saga, State, compensation, move, parallel, step, subsaga, wait
from sagafsm.core.decide import decide
from sagafsm.core.events import (
    WAKE,
    Abandon,
    Answer,
    Cancel,
    Interrupted,
    Resolve,
    Signal,
    TryAgain,
)
from sagafsm.messages import TIMED_OUT, Outcome
from tests.support.stepping import Trial

ONCE = Retry(attempts=1)
DONE = Outcome.success(1)
NO = Outcome.failure("rejected", "no")


@attrs.frozen
class Data:
    receipt: int = 0


class Shop(Saga[Data]):
    new = State(initial=True)
    tried = State()
    paid = State()
    done = State(final=True)

    discount = step(new.to(tried), at="p", retry=ONCE, otherwise=tried)
    charge = step(tried.to(paid), at="p", retry=ONCE, into="receipt")
    ship = step(paid.to(done), at="p", pivot=True)

    withdraw = compensation(discount)
    refund = compensation(charge)


def test_a_pivot_that_succeeds_after_its_rejection_is_noticed_while_the_instance_is_stuck():
    trial = Trial(Shop)
    discount = trial.reply("discount", NO)
    trial.reply("charge", DONE)
    trial.answer(discount, DONE)
    trial.reply("withdraw", NO)
    trial.answer(trial.reply("ship", NO), DONE)

    trial.ask(Resolve("withdraw", succeeded=True))

    assert (trial.head.status, trial.head.stuck.reason) == ("stuck", "late_pivot")
    assert not trial.flights


def test_a_failed_refund_does_not_hide_a_late_pivot_from_whoever_retries():
    trial = Trial(Shop)
    trial.reply("discount", DONE)
    trial.reply("charge", DONE)
    ship = trial.reply("ship", NO)
    trial.reply("refund", NO)

    trial.answer(ship, DONE)

    assert trial.head.stuck.reason == "late_pivot"
    assert trial.reasons_logged() == ["no", "late_pivot"]


class Retrying(Saga[Data]):
    new = State(initial=True)
    tried = State()
    done = State(final=True)

    charge = step(new.to(tried), at="p", into="receipt", otherwise=tried)
    ship = step(tried.to(done), at="p", pivot=True)

    refund = compensation(charge)


def test_replacing_a_bad_result_does_not_dismiss_a_late_pivot():
    trial = Trial(Retrying)
    charge = trial.reply("charge", NO)
    trial.answer(trial.reply("ship", NO), DONE)
    trial.answer(charge, Outcome.success("not a number"))

    trial.ask(Resolve("charge", succeeded=True, result="7"))
    trial.reply("refund", DONE)

    assert (trial.head.status, trial.head.stuck.reason) == ("stuck", "late_pivot")


def test_a_new_reason_to_be_stuck_is_recorded():
    trial = Trial(Shop)
    trial.reply("discount", DONE)
    trial.reply("charge", Outcome.success("not a number"))
    trial.ask(Cancel())
    trial.ask(Resolve("charge", succeeded=True, result="7"))
    trial.reply("refund", NO)
    assert trial.reasons_logged() == ["bad_result", "no"]

    trial = Trial(Parent)
    trial.reply("work", Outcome.success("not a number"))
    trial.ask(Abandon("hopeless"), "x#job.1")
    assert trial.reasons_logged() == ["bad_result", "child_stuck", "child_abandoned"]


def test_a_reply_to_a_refund_that_found_nothing_does_not_settle_the_refund_of_a_late_charge():
    trial = Trial(Shop)
    trial.reply("discount", DONE)
    charge = trial.reply("charge", TIMED_OUT)
    trial.reply("refund", Outcome("pending"))
    trial.answer(charge, DONE)

    trial.ask(Answer("refund", None, DONE))
    trial.reply("refund", Outcome.failure("unavailable", "down"))
    trial.ring()

    assert trial.flight("refund").command.attempt == 3
    trial.reply("refund", Outcome("pending"))
    trial.ask(Answer("refund", None, DONE))
    assert trial.flight("withdraw")


class Child(Saga[Data]):
    new = State(initial=True)
    done = State(final=True)

    work = step(new.to(done), at="p", into="receipt", undo=False)


class Parent(Saga[Data]):
    new = State(initial=True)
    done = State(final=True)

    job = subsaga(new.to(done), Child, undo=False)


def test_answering_for_an_abandoned_child_keeps_the_cause():
    trial = Trial(Parent)
    trial.reply("work", Outcome.success("not a number"))
    trial.ask(Abandon("hopeless"), "x#job.1")
    trial.ask(Cancel("changed my mind"))

    trial.ask(Resolve("job", succeeded=True))

    assert trial.head.status == "compensated"
    assert (trial.head.cause.reason, trial.head.cause.details) == ("cancelled", "changed my mind")


class OneByOne(Saga[Data]):
    new = State(initial=True)
    sure = State()
    done = State(final=True)

    commit = move(new.to(sure), pivot=True)
    post = step(sure.to(done), at="p", each=lambda data: [1, 2, 3], limit=1)


def test_an_item_that_a_shutdown_interrupted_goes_before_the_next_item():
    turn = Trial(OneByOne).ask(Interrupted(1, 1, dispatched=True))

    assert [command.payload for _, command in turn.commands] == ["1"]


def test_an_item_that_an_operator_retries_goes_before_the_next_item():
    trial = Trial(OneByOne)
    trial.reply("post", NO)

    turn = trial.ask(TryAgain())

    assert [command.payload for _, command in turn.commands] == ["1"]


def test_a_timer_is_dropped_when_a_guard_that_has_changed_its_mind_starts_a_step():
    is_open = []

    class Door(Saga[Data]):
        new = State(initial=True)
        done = State(final=True)

        enter = step(new.to(done), at="p", when=lambda data: is_open, undo=False)
        leave = move(new.to(done), after=5)

    trial = Trial(Door)
    is_open.append(True)

    turn = decide(Door.definition, trial.root.machine, WAKE, trial.now + 5)

    assert turn.commands
    assert turn.due is None, "a runner would wake it without pause until the step is answered"


def test_a_refund_is_retried_while_the_instance_is_stuck_on_another():
    trial = Trial(Shop)
    discount = trial.reply("discount", NO)
    trial.reply("charge", TIMED_OUT)
    trial.answer(discount, DONE)
    trial.reply("withdraw", NO)

    trial.reply("refund", TIMED_OUT)
    trial.ring()

    assert (trial.head.status, trial.flight("refund").command.attempt) == ("stuck", 2)


def test_an_instance_completes_only_once_a_late_success_is_undone():
    trial = Trial(Shop)
    trial.answer(trial.reply("discount", NO), DONE)
    trial.reply("charge", DONE)
    trial.reply("ship", DONE)
    assert trial.head.status == "running"

    trial.reply("withdraw", DONE)

    assert trial.head.status == "completed"


class Booking(Saga[Data]):
    new = State(initial=True)
    done = State(final=True)

    book = step(new.to(done), at="p")
    unbook = compensation(book)


class Trip(Saga[Data]):
    new = State(initial=True)
    done = State(final=True)

    hotel = subsaga(new.to(done), Booking)
    pay = step(new.to(done), at="p", undo=False)
    both = parallel(hotel, pay)


def test_a_child_whose_completion_crossed_its_cancel_answers_the_second_recall():
    trial = Trial(Trip)
    book = trial.flights.pop((trial.flight("book").command.key, 1))
    (news,) = trial.decided(trial.members["x#hotel.1"], Answer(book.number, 1, DONE)).effects
    recall = trial.decided(trial.root, Cancel()).effects[0]
    trial.ask(news.request)
    trial.ask(recall.request, recall.to)
    trial.reply("unbook", DONE)

    trial.reply("pay", DONE)

    assert trial.head.status == "compensated"


class Promised(Saga[Data]):
    new = State(initial=True)
    sure = State()
    done = State(final=True)

    commit = move(new.to(sure), pivot=True)
    hotel = subsaga(sure.to(done), Booking)


def test_a_child_that_a_retry_replaced_does_not_speak_for_the_new_one():
    trial = Trial(Promised)
    first = trial.reply("book", NO)
    trial.ask(TryAgain())
    trial.answer(first, DONE)
    trial.reply("unbook", NO)

    trial.ask(Resolve("unbook", succeeded=True), "x#hotel.1")
    assert trial.head.status == "running"

    trial.reply("book", DONE)
    assert trial.head.status == "completed"


AGAIN = Outcome.failure("doubt", "error", uncertain=True)


def test_doubt_from_the_second_delivery_of_an_earlier_attempt_is_kept():
    trial = Trial(Booking)
    first = trial.reply("book", Outcome.failure("unavailable", "down"))
    trial.ring()
    trial.answer(first, AGAIN)

    trial.reply("book", NO)

    assert trial.flight("unbook")


def test_doubt_from_a_second_delivery_after_the_end_is_undone_once():
    trial = Trial(Booking)
    book = trial.reply("book", NO)

    trial.answer(book, AGAIN)
    trial.reply("unbook", DONE)
    trial.answer(book, AGAIN)

    assert (trial.head.status, trial.flights) == ("compensated", {})


def test_a_cancel_does_not_dismiss_a_late_pivot():
    class Fallback(Saga[Data]):
        new = State(initial=True)
        waiting = State()
        done = State(final=True)

        ship = step(new.to(done), at="p", pivot=True, otherwise=waiting)
        collect = move(waiting.to(done), after=60)

    trial = Trial(Fallback)
    trial.answer(trial.reply("ship", NO), DONE)

    trial.ask(Cancel())

    assert (trial.head.status, trial.head.stuck.reason) == ("stuck", "late_pivot")


def test_a_signal_held_during_one_visit_does_not_open_the_next_with_early_false():
    class Approval(Saga[Data]):
        asking = State(initial=True)
        done = State(final=True)

        check = step(asking.to(done), at="p", when=lambda data: guards.pop(), undo=False)
        again = wait(asking.to(asking), early=False)

    guards = []  # The guard raises, so the instance is stuck and both signals are held.
    trial = Trial(Approval)
    for _ in range(2):
        trial.ask(Signal("again", "null", 60, trial.now))
    guards += [False] * 3

    trial.ask(TryAgain())

    assert [entry.kind for _, entry in trial.log].count("moved") == 1
    assert len(trial.dead_letters) == 1
