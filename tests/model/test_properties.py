"""Whatever passes `check` keeps the guarantees, whatever goes wrong.

For a longer run, set SAGAFSM_EXAMPLES (plans to draw) and SAGAFSM_SEED.
"""

import ast
import os
import random
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, seed, settings
from hypothesis import strategies as st

from tests.model.generated import THEMES, plans, timed_plan
from tests.model.participants import AIMED_FAULTS, CALL_FAULTS, HOLD_UPS
from tests.model.reached import MUST_BE_REACHED, constructs
from tests.model.world import UPSETS, Schedule, World

EXAMPLES = int(os.environ.get("SAGAFSM_EXAMPLES", 400))
SEED = int(os.environ.get("SAGAFSM_SEED", 1))
RUNS = 16
"""For each plan, since building its class and chart costs more than running it."""


def check_beyond_the_pivot(plan):
    """What `check` must have refused there. Too few runs get that far to rely on them."""
    assert not any(way.checkpoint for kid in plan.family()[1:] for way in kid.ways), (
        "check let a child have a checkpoint"
    )
    pivots = [way for way in plan.ways if way.pivot and not way.checkpoint]
    states = [state for way in pivots for state in way.edges.values()]
    for state in states:
        assert state != "aborted", "check let through an Abort after the pivot"
        for way in (way for way in plan.ways if state in way.edges):
            onward = [] if way.checkpoint else [way.edges[state]]
            states += sorted({*onward, *way.otherwise.values()} - set(states))
            for part in way.parts:
                if part.kind == "step" and part.undo and not (part.compensation or part.pivot):
                    assert part.atomic and not way.otherwise, "check let a clean-up be missing"


def examples(count):
    quiet = {"database": None, "deadline": None, "suppress_health_check": list(HealthCheck)}
    return settings(max_examples=count, report_multiple_bugs=False, **quiet)


def schedules(start, most_faults):
    """Each has only a few kinds of fault, so that those meet each other often."""
    dice = random.Random(start)
    for _ in range(RUNS):
        kinds = dice.sample(CALL_FAULTS, dice.randint(1, 4)) + dice.sample(
            UPSETS, dice.randrange(4)
        )
        kinds += HOLD_UPS * (dice.random() < 0.3) + ("downtime",) * (dice.random() < 0.2)
        kinds += tuple(kind for kind, odds in AIMED_FAULTS.items() if dice.random() < odds)
        yield Schedule(dice.getrandbits(32), dice.randint(0, most_faults), tuple(kinds))


@pytest.mark.timeout(max(180, EXAMPLES // 2))
def test_whatever_passes_check_ends_all_kept_all_undone_or_rightly_stuck():
    seen = Counter()

    def holds(plan, start, most_faults):
        for each in plan.family():
            check_beyond_the_pivot(each)
        for schedule in schedules(start, most_faults):
            for member in World(plan, schedule, seen).run().members.values():
                seen.update(constructs(member.life))

    numbers = st.integers(0, 2**32)
    timed_plans = st.builds(timed_plan, numbers, with_steps=st.just(True))
    themed = [(st.builds(theme, numbers), EXAMPLES // 5) for theme in THEMES]
    for some_plans, count in ((plans(), EXAMPLES * 5 // 8), (timed_plans, EXAMPLES // 4), *themed):
        cases = given(some_plans, numbers, st.sampled_from([3, 8, 12, 20]))
        seed(SEED)(examples(count)(cases(holds)))()
    print(*(f"{count:9,} {name}" for name, count in sorted(seen.items())), sep="\n")
    assert not {name: seen[name] for name in MUST_BE_REACHED if seen[name] < 5}


@seed(SEED)
@examples(30)
@given(plans(simple=True, bugs=False))
def test_simple_plans_have_only_steps_and_moves(plan):
    assert {way.kind for way in plan.saga.definition.transitions} <= {"step", "move"}
    World(plan, Schedule(0, 3)).run()
    assert not plan.bug.raised


def test_the_model_shares_no_code_with_the_core():
    files = [Path(__file__).with_name(f"{name}.py") for name in ("judge", "records", "rules")]
    nodes = [node for file in files for node in ast.walk(ast.parse(file.read_text()))]
    imports = [ast.unparse(n) for n in nodes if isinstance(n, ast.Import | ast.ImportFrom)]
    assert imports
    assert not [line for line in imports if "sagafsm" in line]
