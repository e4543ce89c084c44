"""Whether a child, or a handler that several versions share, can read the data it is sent."""

import pytest

from sagafsm import DefinitionError, Saga, State, check, compensation, step, subsaga
from sagafsm.validation import runnable
from tests.codec.libraries import in_each_library


def paying(kind, version=1):
    class Paying(Saga[kind], name="paying", version=version):
        new, done = State(initial=True), State(final=True)
        charge = step(new.to(done), at="shop")
        refund = compensation(charge)

    return Paying


def shop(kind):
    def refund(order: kind): ...

    return {"shop": {"charge": lambda order: None, "refund": refund}}


@in_each_library
@pytest.mark.parametrize("is_nested", [False, True])
def test_a_handler_may_not_take_the_class_of_a_version_that_renamed_a_field(record, is_nested):
    old, new = (record("Order", **{name: (str, "")}) for name in ("payment_id", "charge_id"))
    if is_nested:
        old, new = (record("Outer", orders=list[each]) for each in (old, new))
    both = paying(old), paying(new, 2)
    with pytest.raises(DefinitionError, match="version 1 .*charge_id.*payment_id"):
        runnable(both, shop(new))
    assert [each.code for each in check(both[0], shop(new), beside=both)] == ["handler-payload"]
    assert [each.code for each in check(both[0], shop(new))] == ["handler-fields"]
    assert runnable(both, shop(old | new))


@in_each_library
def test_a_handler_may_take_the_class_of_a_version_that_added_a_field(record):
    old, new = record("Order", cents=int), record("Order", cents=int, gift=(bool, False))
    assert check(paying(old), shop(new), beside=[paying(new, 2)]) == []


@in_each_library
@pytest.mark.parametrize(
    ("fields", "problem"),
    [
        ({"address": str}, "it lacks 'address'"),
        ({"cents": str}, "its 'cents' is int, which does not fit str"),
        ({"address": (str, "")}, None),
        ({"cents": float, "note": str}, None),
        ({"tags": list[int]}, None),
    ],
)
def test_a_child_that_surely_cannot_read_its_data_is_a_finding(record, fields, problem):
    class Parent(Saga[record("Order", cents=int, note=str | None, tags=list[str])]):
        new, done = State(initial=True), State(final=True)
        pay = subsaga(new.to(done), paying(record("Part", **fields)))

    found = [(each.code, problem in each.message) for each in check(Parent)]
    assert found == ([("child-data", True)] if problem else [])
