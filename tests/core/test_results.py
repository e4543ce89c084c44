"""A result that is an object with none of its class's fields is never taken for an empty one."""

import dataclasses
from typing import TypedDict

import attrs
import pydantic
import pytest

from sagafsm import BlockingRunner, Refused, Saga, State, compensation, step, subsaga
from sagafsm.testing import simulate

FOREIGN = {"paymentId": "p1"}


@attrs.frozen
class Attrs:
    payment_id: str | None = None


@dataclasses.dataclass
class Plain:
    payment_id: str | None = None


class Model(pydantic.BaseModel):
    id: str | None = pydantic.Field(None, alias="payment_id")


class Dict(TypedDict, total=False):
    payment_id: str


def paying(kind, **options):
    data = dataclasses.make_dataclass("Order", [("payment", kind | None, None)])

    class Paying(Saga[data]):
        new, paid, done = State(initial=True), State(), State(final=True)
        charge = step(new.to(paid), at="p", **{"into": "payment"} | options)
        ship = step(paid.to(done), at="q", pivot=True)
        refund = compensation(charge)

    return Paying


@pytest.mark.parametrize("cls", [Attrs, Plain, Model, Dict])
@pytest.mark.parametrize(
    ("kind_of", "wrap", "options"),
    [
        (lambda cls: cls, lambda one: one, {}),
        (lambda cls: list[cls | None], lambda one: [None, one], {}),
        (lambda cls: dict[str, cls], lambda one: {"card": one}, {}),
        (lambda cls: tuple[cls, ...], lambda one: one, {"each": lambda order: [1, 2]}),
    ],
)
def test_it_is_a_bad_result_unless_a_field_is_there(cls, kind_of, wrap, options):
    saga = paying(kind_of(cls), **options)
    run = simulate(saga, {}, results={"charge": wrap(FOREIGN)})
    assert (run.status, run.cause.reason) == ("stuck", "bad_result")
    assert "none of the fields" in run.cause.details and "of call" in run.cause.details
    for result in (FOREIGN | {"payment_id": "p1"}, {"payment_id": None} if cls is not Dict else {}):
        assert simulate(saga, {}, results={"charge": wrap(result)}).status == "completed"
    assert simulate(saga, {}).status == "completed"


@pytest.mark.parametrize(
    ("kind", "result", "status"),
    [
        (Attrs, {}, "stuck"),
        (Attrs, None, "completed"),
        (Attrs | dict, FOREIGN, "completed"),
        (attrs.make_class("NoFields", []), FOREIGN, "completed"),
        (pydantic.RootModel[list[Model]], [FOREIGN], "stuck"),
    ],
)
def test_the_edges(kind, result, status):
    assert simulate(paying(kind), {}, results={"charge": result}).status == status


def test_a_childs_data_is_a_result_too():
    class Child(Saga[attrs.make_class("Other", {"other": attrs.field(default=1, type=int)})]):
        done = State(initial=True, final=True)

    class Parent(Saga[paying(Attrs).definition.data_type]):
        new, done = State(initial=True), State(final=True)
        pay = subsaga(new.to(done), Child, into="payment")

    assert simulate(Parent, {}).cause.reason == "bad_result"


def test_resolve_refuses_it_and_takes_a_better_one():
    saga = paying(Attrs)
    handlers = {"charge": lambda order: FOREIGN, "refund": id, "ship": lambda order: None}
    with BlockingRunner([saga], {"p": handlers, "q": handlers}, ":memory:") as runner:
        assert runner.run(saga, {}, "o").status == "stuck"
        with pytest.raises(Refused, match="none of the fields of Attrs: payment_id"):
            runner.resolve("o", "charge", succeeded=True, result=FOREIGN)
        runner.resolve("o", "charge", succeeded=True, result={"payment_id": "p1"})
        assert runner.wait("o", timeout=20).data.payment == Attrs("p1")


def test_an_undo_gets_it_as_plain_json():
    seen = []

    def charge(order) -> Attrs:
        return FOREIGN

    handlers = {"charge": charge, "refund": lambda order, call: seen.append(call.result)}
    simulate(paying(Attrs, into=None), {}, {"ship": "reject"}, participants={"p": handlers})
    assert seen == [FOREIGN]
