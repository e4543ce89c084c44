"""A python-statemachine class that is taken for a saga leads to the table that ports it."""

import pytest
from statemachine import State, StateChart, StateMachine

from sagafsm import DefinitionError, check
from sagafsm.dsl.notation import porting_advice
from tests.project.test_docs import anchors
from tests.support.helpers import ROOT


@pytest.mark.parametrize("base", [StateMachine, StateChart])
def test_the_error_names_the_class_and_a_heading_of_the_manual(base):
    class Door(base):
        shut, opened = State(initial=True), State(final=True)
        push = shut.to(opened)

    with pytest.raises(DefinitionError, match="Door is a python-statemachine class") as raised:
        check(Door)
    page, anchor = str(raised.value).split()[-1].rstrip(".").split("#")
    assert anchor in anchors(ROOT / page)


def test_importing_the_library_is_not_enough():
    assert porting_advice([StateMachine, StateChart, State, int, 1]) == ""
