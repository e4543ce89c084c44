"""Flows from microservices-patterns/ftgo-application and from AWS's long-lived transactions."""

import attrs
import pytest

from sagafsm import Saga, State, compensation, move, step
from tests.support.sagas import simulate


@attrs.frozen
class Order:
    ticket_id: int | None = None


class CreateOrder(Saga[Order]):
    created = State(initial=True)
    pending, valid, ticketed, authorized, confirmed = (State() for _ in range(5))
    approved = State(final=True)

    begin = move(created.to(pending))
    validate = step(pending.to(valid), at="consumer", undo=False)
    create_ticket = step(valid.to(ticketed), at="kitchen", into="ticket_id")
    authorize = step(ticketed.to(authorized), at="accounting", pivot=True)
    confirm_ticket = step(authorized.to(confirmed), at="kitchen")
    approve_order = step(confirmed.to(approved), at="order")

    reject_order = compensation(begin, at="order")
    cancel_ticket = compensation(create_ticket)


@pytest.mark.parametrize(
    ("failing", "status", "calls"),
    [
        (None, "completed", "validate create_ticket authorize confirm_ticket approve_order"),
        ("validate", "compensated", "validate reject_order"),
        ("authorize", "compensated", "validate create_ticket authorize cancel_ticket reject_order"),
        ("confirm_ticket", "stuck", "validate create_ticket authorize confirm_ticket"),
    ],
)
def test_ftgo_create_order(failing, status, calls):
    faults = {failing: "reject"} if failing else {}
    run = simulate(CreateOrder, Order(), faults, results={"create_ticket": 7})
    assert (run.status, run.calls) == (status, calls.split())
    for command in run.commands:
        if command.name in ("cancel_ticket", "confirm_ticket"):
            assert command.payload == '{"ticket_id":7}'


class LongLived(Saga[Order]):
    new = State(initial=True)
    ordered, paid = State(), State()
    reserved = State(final=True)

    process_order = step(new.to(ordered), at="orders", atomic=False)
    process_payment = step(ordered.to(paid), at="payments", atomic=False)
    reserve_inventory = step(paid.to(reserved), at="inventory", atomic=False)

    update_order_status = compensation(process_order)
    process_refund = compensation(process_payment)
    release_inventory = compensation(reserve_inventory)


@pytest.mark.parametrize("fault", ["reject", "timeout"])
def test_aws_undoes_the_failing_step_too(fault):
    run = simulate(LongLived, Order(), {"reserve_inventory": fault})
    assert run.status == "compensated"
    assert run.calls == [
        *("process_order", "process_payment", "reserve_inventory"),
        *("release_inventory", "process_refund", "update_order_status"),
    ]
