"""No field of a definition can change without a word from the comparison."""

import attrs
import pytest

from sagafsm.codec.sensitive import SensitiveShape
from sagafsm.codec.shapes import FieldShape
from sagafsm.comparison.sagas import Release, compare
from sagafsm.definition import Compensation, Definition, Node, Retry, Transition
from sagafsm.definition.describe import Described

FIELD = FieldShape("int", True)
SHAPE = SensitiveShape("Data", {"n": FIELD}, {"Part": {"n": FIELD}}, {})
UNDO = Compensation("undo", "p", "undo")
STEP = Transition("go", "step", (("a", "b"),), at="p", command="go", compensation=UNDO)
STATE = Node("a", "a", initial=True)
SAGA = Definition("s", 1, SHAPE, (STATE, Node("b", "b", final=True)), (STEP,))
FUNCTION = Described("n > 1")
# For each class: a saga in which an instance of it is replaced, and that instance.
PLACES = {
    Definition: (lambda saga: saga, SAGA),
    Node: (lambda node: attrs.evolve(SAGA, states=(*SAGA.states, node)), Node("c", "c")),
    Transition: (lambda step: attrs.evolve(SAGA, transitions=(step,)), STEP),
    Compensation: (lambda undo: PLACES[Transition][0](attrs.evolve(STEP, compensation=undo)), UNDO),
    Retry: (lambda retry: PLACES[Transition][0](attrs.evolve(STEP, retry=retry)), Retry()),
    SensitiveShape: (lambda shape: attrs.evolve(SAGA, data_type=shape), SHAPE),
    FieldShape: (lambda f: PLACES[SensitiveShape][0](attrs.evolve(SHAPE, fields={"n": f})), FIELD),
}
OTHER_VALUES = {
    **dict.fromkeys(("when", "send", "each", "update", "lock"), FUNCTION),
    **dict.fromkeys(("after", "deadline", "attempts"), 7),
    **dict.fromkeys(("into", "since"), "a"),
    "edges": (("a", "a"),),
    "otherwise": ((None, "b"),),
    "retry": Retry(3),
    "members": (attrs.evolve(STEP, name="member"),),
    "child": attrs.evolve(SAGA, name="child"),
    "compensation": None,
    "data_type": attrs.evolve(SHAPE, name="Other"),
    "states": (*SAGA.states, Node("c", "c")),
    "transitions": (),
    "index": ("n",),
    "fields": {},
    "parts": {"Part": {}},
    "details": {"n": {"key": "N"}},
    "sensitive": (("n",),),
}
# The first two are no change. JSON lacks the others, so the tests of code above cover them.
NOT_HERE = {"line", "file", "ignore", "flaws"}


@pytest.mark.parametrize(
    ("cls", "name"),
    [(cls, f.name) for cls in PLACES for f in attrs.fields(cls) if f.name not in NOT_HERE],
)
def test_every_field_of_a_definition_is_compared(cls, name):
    """A new field fails here until `sagafsm/comparison/options.py` has words for it."""
    saga_with, part = PLACES[cls]
    value = getattr(part, name)
    if name in OTHER_VALUES:
        other = OTHER_VALUES[name]
    else:
        assert isinstance(value, bool | int | float | str), f"give OTHER_VALUES a {name}"
        other = not value if isinstance(value, bool) else value + type(value)(1)
    old, new = saga_with(part), saga_with(attrs.evolve(part, **{name: other}))
    assert compare(Release("old", [old]), Release("new", [new])).changes
