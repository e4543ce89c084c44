"""A handler that is written wrongly is a finding or a failure, and never a quiet success."""

from __future__ import annotations

import attrs
import pytest

from sagafsm import (
    Call,
    Rejected,
    Unavailable,
    check,
)
from sagafsm.testing import simulate
from tests.dsl.card_sagas import Card, Paying, carrying


async def refund_at_the_gateway(card):
    pass


async def forgets_await(card):
    return refund_at_the_gateway(card)


@pytest.mark.parametrize(
    ("refund", "advice"),
    [
        (lambda card: Rejected("no"), "returned Rejected; raise it"),
        (lambda card: Unavailable, "returned Unavailable; raise it"),
        (forgets_await, "refund_at_the_gateway() without await"),
        (lambda card: (each for each in [card]), "generator"),
    ],
)
def test_a_refund_that_did_not_happen_is_no_success(refund, advice):
    payments = {"charge": lambda card: None, "refund": refund}
    run = simulate(Paying, Card("1"), {"ship": "reject"}, participants={"payments": payments})
    assert run.status == "stuck"
    assert advice in run.instance.stuck.details


def test_another_result_without_a_json_form_is_still_a_success():
    run = simulate(carrying(Card), Card("1"), participants={"p": {"work": lambda card: object()}})
    assert run.status == "completed"


def yields(card):
    yield card


def call_first(call: Call, card: Card):
    pass


def misspelt_type(card: attrs.Card):
    pass


@pytest.mark.parametrize(
    ("handler", "advice"),
    [
        (yields, "yields"),
        (call_first, "takes the call first"),
        (misspelt_type, "cannot be found"),
        (str, "has no signature"),
    ],
)
def test_a_handler_that_cannot_work_is_a_finding(handler, advice):
    [found] = check(carrying(Card), {"p": {"work": handler}})
    assert advice in found.message


def test_string_annotations_of_a_callable_object_and_an_optional_call():
    seen = []

    class Work:
        def __call__(self, card: Card, context: Call | None = None):
            seen.append((card, context.attempt))

    simulate(carrying(Card), Card("1"), participants={"p": {"work": Work()}})
    assert seen == [(Card("1"), 1)]
