"""No edit that the rule lets through can cost a refund, whichever releases run.

For a longer run, set SAGAFSM_EXAMPLES (plans to draw) and SAGAFSM_SEED.
"""

import os
import random
from collections import Counter

import pytest

from sagafsm.core.records import ENDED
from sagafsm.definition.serialization import from_json, to_json
from sagafsm.validation.changes import breaking_changes
from tests.model.deploys import Family, Release
from tests.model.edited import EDITS, edited
from tests.model.generated import THEMES, random_plan

EXAMPLES = int(os.environ.get("SAGAFSM_EXAMPLES", 120))
SEED = int(os.environ.get("SAGAFSM_SEED", 1))
EDITS_OF_A_PLAN, FAMILIES_OF_A_PLAN = 4, 5
ALWAYS_SAFE = {"add_a_member", "add_a_wait", "add_a_timer", "add_a_compensation", "change_patience"}
PLACES = ("mid-call", "in doubt", "waiting", "unwinding", "stuck", "past the pivot", "a child")


def passes_against(old, new):
    return all(
        name in new.plans
        and not any(
            breaking_changes(from_json(to_json(each.definition)), new.paths[name].definition)
        )
        for name, each in old.paths.items()
    )


def places_of(stored):
    machine = stored.machine()
    head = machine.head
    facts = (
        machine.sent_count,
        any(call.doubt for call in machine.unsettled_calls()),
        head.phase == "forward" and not head.in_transition,
        head.phase == "unwinding",
        machine.is_stuck,
        head.pivoted,
        head.parent,
    )
    return [place for place, holds in zip(PLACES, facts, strict=True) if holds]


def assert_keeps_timer_and_signals(release, stored):
    """To lose either leaves the books in order, so they cannot show it."""
    machine = stored.machine()
    if machine.head.phase == "forward":
        names = [signal.name for signal in machine.held_signals.values()]
        names += machine.head.timer[:1] if machine.head.timer else []
        assert all(release.way(stored.row.saga, name) for name in names), "it would be lost"


def stopped(old, seed):
    """A family that the old release has run for a while, and that is still live."""
    whole, length = Family(old, seed), 0
    while whole.root.row.status not in ENDED and whole.next([old]):
        length += 1
    family = Family(old, seed)
    for _ in range(random.Random(seed).randrange(length)):
        family.next([old])
    return family


def finish(family, order_at):
    """`order_at(turn)` gives the releases that are up, the quickest to claim first."""
    try:
        for stored in family.live():  # A new release has resting instances claimed once.
            stored.row.due = family.now
        for turn in range(5000):
            if not family.next(order_at(turn)):
                return family.judge()
        raise AssertionError("it never comes to rest")
    except Exception as error:
        error.add_note("\n".join(family.trace[-50:]))
        raise


def deploy(old, new, family, seen, *, is_safe_for_all):
    """Finish one family in each way that the rule allows, and say what its verdict was."""
    dice = random.Random(family.seed)
    is_safe = not any(new.breaches(each) for each in family.live())
    assert is_safe or not is_safe_for_all, "--against is laxer than the live rule"
    if is_safe:
        for stored in family.live():
            assert_keeps_timer_and_signals(new, stored)
    places = {place for each in family.live() for place in places_of(each)}
    seen.update(f"{place}: {'safe' if is_safe else 'unsafe'}" for place in places)
    rollback_at = dice.randint(1, 8)
    # An edition that the store knows starts whatever the verdict, so two can always meet.
    ways = {
        "both": lambda turn: dice.sample([old, new], 2),
        "rollback": lambda turn: [new, old] if turn < rollback_at else [old, new],
    }
    if is_safe:
        ways["new"] = lambda turn: [new]
    for name, order_at in ways.items():
        seen[f"{name}: {finish(family.copy(old), order_at)}"] += 1
    return "safe for all" if is_safe_for_all else "safe for these" if is_safe else "unsafe"


@pytest.mark.timeout(max(180, EXAMPLES))
def test_every_instance_ends_whole_or_wholly_undone_across_any_edit():
    seen, made = Counter(), Counter()
    for number in range(EXAMPLES):
        dice = random.Random(f"{SEED}/{number}")
        plan = random_plan(dice.getrandbits(32), dice.randint(2, 5), bugs=False)
        if number % 5 == 0:
            plan = THEMES[number // 5 % len(THEMES)](dice.getrandbits(32))
        old = Release("old", plan)
        families = [stopped(old, dice.getrandbits(32)) for _ in range(FAMILIES_OF_A_PLAN)]
        # The kinds that few plans allow get their turn first.
        candidates = (
            (kind, edited(plan, kind, dice)) for kind in sorted(EDITS, key=made.__getitem__)
        )
        for _, (kind, changed) in zip(
            range(EDITS_OF_A_PLAN), filter(all, candidates), strict=False
        ):
            made[kind] += 0.25 if kind == "move_the_pivot" else 1  # It has the most cases.
            new = Release("new", changed)
            is_safe_for_all = passes_against(old, new)
            for family in families:
                try:
                    verdict = deploy(old, new, family, seen, is_safe_for_all=is_safe_for_all)
                except Exception as error:
                    error.add_note(f"plan {number}, edit {kind}")
                    raise
                seen[f"{kind}: {verdict}"] += 1

    print(*(f"{count:9,} {name}" for name, count in sorted(seen.items())), sep="\n")
    risky = EDITS.keys() - ALWAYS_SAFE - {"add_a_step", "change_otherwise"}
    expected = [
        *(f"{kind}: safe for all" for kind in (*ALWAYS_SAFE, "add_a_step", "change_otherwise")),
        *(f"{kind}: {verdict}" for kind in risky for verdict in ("safe for these", "unsafe")),
        *(f"{place}: {verdict}" for place in PLACES for verdict in ("safe", "unsafe")),
        *(f"{way}: {end}" for way in ("both", "rollback", "new") for end in ENDED[:2]),
    ]
    assert not [name for name in expected if not seen[name]]
    assert not [kind for kind in ALWAYS_SAFE if seen[f"{kind}: unsafe"]]
