"""Which changes to the data's fields would strand instances of a released version."""

from __future__ import annotations

import dataclasses
from typing import Literal, Optional

import pytest

from sagafsm.definition.serialization import from_json, to_json
from sagafsm.validation.changes import breaking_changes
from tests.dsl.card_sagas import box, carrying


def line(*names):
    return dataclasses.make_dataclass("Line", [(name, int) for name in names])


@pytest.mark.parametrize(
    ("released", "edited", "problems"),
    [
        (list[line("a")], list[line("a", "b")], ["its new field 'Line.b' has no default"]),
        (line("a", "b") | None, line("a") | None, ["it no longer has the field 'Line.b'"]),
        (Optional[int], int | None, []),  # noqa: UP045
        (Literal["a"], Literal["a", "b"], []),
        (list[int | None], list[int], ["its field 'item' was list[int | None]"]),
    ],
)
def test_the_release_gate_sees_inside_fields_and_past_spelling(released, edited, problems):
    old = from_json(to_json(carrying(box(released)).definition))
    found = breaking_changes(old, carrying(box(edited)).definition)
    assert [flaw.message.partition(",")[0] for flaw in found] == problems
