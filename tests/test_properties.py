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

from tests.generated import plans
from tests.world import CALL_FAULTS, UPSETS, Schedule, World

EXAMPLES = int(os.environ.get("SAGAFSM_EXAMPLES", 400))
SEED = int(os.environ.get("SAGAFSM_SEED", 1))
RUNS = 16
"""For each plan, since building its class and chart costs more than running it."""

WORK = (
    *("", " with when", " with send", " with each", " over its limit", " with into"),
    *(" as pivot", " with undo=False", " in parallel", " undone"),
)
MUST_BE_REACHED = {
    *(kind + how for kind in ("step", "subsaga") for how in WORK),
    *(kind + how for kind in ("move", "wait") for how in ("", " as pivot", " undone")),
    *(f"{kind} undone with send" for kind in ("step", "move", "wait")),
    *("step with atomic=False", "move with when", "move with after", "move with since"),
    *("wait with into", "wait with early=False", "parallel", "skipped member", "empty each"),
    *("merge", "loop", "Abort", "deadline", "grandchild", "child with a pivot"),
    *(f"fault: {kind}" for kind in CALL_FAULTS + UPSETS),
    *(f"event: {kind}" for kind in ("otherwise", "retry", "resumed", "withdrawn", "dead_letter")),
    *("cancel accepted", "cancel refused", "resolved as succeeded", "resolved as no effect"),
    *(f"child recalled when {status}" for status in ("running", "completed", "stuck")),
    *(
        f"{who} ends {status}"
        for who in ("root", "child")
        for status in ("completed", "compensated", "stuck", "abandoned")
    ),
    *("stuck: compensation failed", "stuck: function raised", "stuck: result does not fit"),
    *("stuck: no way on", "stuck: pivot in doubt", "stuck: failed after the pivot"),
    *("stuck: late pivot", "stuck: child stuck", "stuck: child abandoned"),
    "a blocked key refused its step",
    "a step landed late, and was undone",
    "a step landed late, and its reply was lost",
}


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
        yield Schedule(dice.getrandbits(32), dice.randint(0, most_faults), tuple(kinds))


@pytest.mark.timeout(max(180, EXAMPLES // 2))
def test_whatever_passes_check_ends_all_kept_all_undone_or_rightly_stuck():
    seen = Counter()

    @seed(SEED)
    @examples(EXAMPLES)
    @given(plans(), st.integers(0, 2**32), st.sampled_from([3, 8, 12, 20]))
    def holds(plan, start, most_faults):
        for schedule in schedules(start, most_faults):
            World(plan, schedule, seen).run()

    holds()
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
    tree = ast.parse(Path(__file__).with_name("model.py").read_text())
    imports = [ast.unparse(n) for n in ast.walk(tree) if isinstance(n, ast.Import | ast.ImportFrom)]
    assert imports
    assert not [line for line in imports if "sagafsm" in line]
