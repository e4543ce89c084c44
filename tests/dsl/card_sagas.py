"""Small sagas around a payment card, or around any data type that a test gives."""

from __future__ import annotations

import dataclasses

import attrs

from sagafsm import (
    Saga,
    State,
    compensation,
    step,
)


@attrs.frozen
class Card:
    number: str


class Paying(Saga[Card]):
    new, paid, done = State(initial=True), State(), State(final=True)
    charge = step(new.to(paid), at="payments")
    ship = step(paid.to(done), at="shipping", pivot=True)
    refund = compensation(charge)


def carrying(kind, into=None):
    class Carrying(Saga[kind]):
        new, done = State(initial=True), State(final=True)
        work = step(new.to(done), at="p", undo=False, into=into)

    return Carrying


def box(kind):
    return dataclasses.make_dataclass("Box", [("item", kind)])
