"""The sequence diagrams of choreography and of `explore`, drawn by real Mermaid."""

import pytest

from definitions import booking, order, trip
from sagafsm import SagaError, render
from sagafsm.testing import ScenarioFailed, explore
from tests.support.browser import browser, mermaid  # noqa: F401
from tests.support.sagas import Data, abc
from tests.testing.test_explore import CannotBlock


def test_choreography_has_a_bus_and_no_runner(mermaid):  # noqa: F811
    text = render(order.OrderSaga, view="sequence", fail="reserve_stock", choreography=True)
    assert [line.strip() for line in text.splitlines() if "p0" in line][1:] == [
        "p1-->>p0: create_order succeeded",
        "p0-)p2: reserve_stock",
        "p2--xp0: reserve_stock rejected",
        "p0-)p1: undo#58; cancel_order",
        "p1-->>p0: cancel_order succeeded",
        "p1-->>p0: compensated",
    ]
    shown = mermaid.draw(text)["texts"]
    assert {"event bus", "orders", "inventory"} <= set(shown) and "order saga" not in shown
    assert (
        "sms"
        in mermaid.draw(render(booking.BookingSaga, view="sequence", choreography=True))["texts"]
    )
    with pytest.raises(SagaError, match="needs a coordinator"):
        render(trip.TripSaga, view="sequence", choreography=True)


def test_a_failure_of_explore_is_drawn_with_its_text_intact(mermaid):  # noqa: F811
    with pytest.raises(ScenarioFailed) as raised:
        explore(abc(name="a; #b <i>", pivot=True), Data(), CannotBlock)
    shown = mermaid.draw(raised.value.mermaid)["texts"]
    assert {"a; #b <i> saga", "undo_b"} <= set(shown)
    assert any("compensated; its reply" in text for text in shown)
