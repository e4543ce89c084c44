"""`explore_together` finds each kind of race, and tells it plainly."""

from typing import Annotated

import attrs
import pytest

from definitions import order as ordering
from sagafsm import (
    Saga,
    SagaError,
    Sensitive,
    State,
    step,
)
from sagafsm.testing import explore_together
from tests.support.browser import Mermaid, chromium
from tests.testing.racing import (
    Job,
    LosesAnUpdate,
    Oversells,
    ReadsDirty,
    failure_of,
    jobs,
    one_key,
    two_steps,
)

RACES = [
    (LosesAnUpdate, [10, 20], ["A: first", "B: first", "B: second", "A: second"]),
    (Oversells, [1, 1], ["A: first", "B: first", "B: second", "A: second"]),
    (ReadsDirty, [10, -10], ["A: first", "B: first", "B: second", "A: second", "A: undo"]),
]


@pytest.mark.parametrize("has_barrier", [False, True])
@pytest.mark.parametrize("is_async", [False, True])
@pytest.mark.parametrize(("shop", "amounts", "expected"), RACES)
def test_a_race_is_found_and_a_lock_prevents_it(shop, amounts, expected, is_async, has_barrier):
    world = type("World", (shop,), {"is_async": is_async, "has_barrier": has_barrier})
    instances = jobs(two_steps("job"), *amounts)
    failure = failure_of(instances, world)
    steps = [line.split()[1:3] for line in failure.words.splitlines()[3:] if "the saga" not in line]
    assert [" ".join(each) for each in steps] == expected
    assert failure.replay == "(turn)#2:B"
    assert failure_of(instances, world, replay=failure.replay).words == failure.words
    assert explore_together(jobs(two_steps("job", lock=one_key), *amounts), world).bounds == []


def test_the_story_is_in_plain_words():
    failure = failure_of(jobs(two_steps("payment"), 10, -10), ReadsDirty)
    assert failure.problem.startswith(
        "A is compensated, B is completed, and the world's check fail"
    )
    assert failure.words.splitlines() == [
        """A is the saga 'payment' with {"amount":10,"seen":null,"items":[]}.""",
        """B is the saga 'payment' with {"amount":-10,"seen":null,"items":[]}.""",
        "",
        "  1. A: first succeeds, with the result 10.",
        "  2. B: first succeeds, with the result 0.",
        "  3. B: second succeeds.",
        "  4. B: the saga is completed.",
        "  5. A: second is rejected (bounced).",
        "  6. A: undo succeeds.",
        "  7. A: the saga is compensated.",
    ]
    assert str(failure).endswith("(instances, world=ReadsDirty, replay='(turn)#2:B')")


def test_mermaid_draws_a_lane_for_each_instance():
    failure = failure_of(jobs(two_steps("payment"), 10, -10), ReadsDirty)
    with chromium() as browser:
        texts = Mermaid(browser).draw(failure.mermaid)["texts"]
    assert {"A: payment saga", "shop", "B: payment saga", "is rejected (bounced)"} <= set(texts)


def test_a_story_hides_what_is_sensitive():
    @attrs.frozen
    class Login:
        password: Annotated[str, Sensitive]
        token: Annotated[str | None, Sensitive] = None

    class SignIn(Saga[Login]):
        new, done = State(initial=True), State(final=True)
        issue = step(new.to(done), at="p", into="token", pivot=True)

    class World:
        def __init__(self):
            self.participants = {"p": {"issue": lambda login: "secret-token"}}

        def check(self, instances):
            return False

    assert "secret" not in str(failure_of([(SignIn, Login("secret-word"))] * 2, World))


def test_a_race_that_needs_a_fault_is_found_with_one():
    class DepositsClear(ReadsDirty):
        has_barrier = True

        def second(self, job): ...

    instances = jobs(two_steps("payment"), 10, -10)
    assert explore_together(instances, DepositsClear).unreached == ["undo"]
    assert failure_of(instances, DepositsClear, faults=1).replay == "(turn)#2:B A.second:reject"


def test_wrong_use_is_named():
    saga = two_steps("job")
    for instances, options, words in [
        (saga, {}, "takes pairs"),
        ([saga, Job()], {}, "takes pairs"),
        (jobs(saga, 1), {}, "For one instance, use explore"),
        ([(saga, Job()), (saga, {"amount": "x"})], {}, "not a valid Job"),
        (jobs(saga, 1, 2), {"results": {"frist": 1}}, "did you mean 'first'"),
        (jobs(saga, 1, 2), {"replay": "(turn):C"}, "does not fit"),
    ]:
        with pytest.raises(SagaError, match=words):
            explore_together(instances, Oversells, **options)


def test_a_world_that_checks_one_instance_is_told_of_the_list():
    failure = failure_of([(ordering.OrderSaga, ordering.sample)] * 2, ordering.World)
    assert "check is given a list of instances" in failure.problem
