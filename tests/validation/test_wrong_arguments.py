"""A wrong argument to `check`, `simulate`, `explore` or a JSON reader is explained."""

from __future__ import annotations

from datetime import date

import pytest

from definitions import loan
from sagafsm import (
    SagaError,
    check,
    codec,
)
from sagafsm.cli.json_input import json_value
from sagafsm.testing import explore, simulate
from tests.dsl.card_sagas import Card, Paying


@pytest.mark.parametrize(
    ("attempt", "advice"),
    [
        (lambda: simulate(Paying, Card("1"), participants={"payment": {}}), "mean 'payments'"),
        (lambda: simulate(Paying, Card("1"), ["ship"]), "maps names to faults"),
        (lambda: simulate(Paying, Card("1"), signals=[(1, "ship")]), "no wait 'ship'"),
        (lambda: simulate(loan.LoanSaga, loan.sample, signals=[(1, "denny")]), "mean 'deny'"),
        (lambda: explore(loan.LoanSaga, loan.sample, dict, results={"expire": 1}), "no step or"),
        (lambda: check(Paying, [object()]), "give a mapping"),
        (lambda: explore(Paying, Card("1"), world=Card), "world cannot be made"),
        (lambda: codec.parse('"02/01/2020"', date), 'ISO 8601, such as "2030-12-31"'),
        (lambda: json_value('{"amount": 1, "amount": 900}', "It"), "'amount' is given 2 times"),
        (lambda: json_value('{\n"a": 1\n"b": 2}', "It"), "line 3, column 1"),
        (lambda: json_value('{"a": NaN}', "It"), "NaN is not a JSON number"),
        (lambda: json_value("[" * 100_000, "It"), "nests deeper"),
        (lambda: explore(Paying, Card("1"), world=dict, faults={"ship": "reject"}), "the most"),
    ],
)
def test_wrong_arguments_are_explained(attempt, advice):
    with pytest.raises(SagaError, match=advice):
        attempt()
