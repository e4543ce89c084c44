"""`diff` calls unsafe just what the deploy gates refuse, and it misses no edit.

For a longer run, set SAGAFSM_EXAMPLES (plans to draw) and SAGAFSM_SEED.
"""

import os
import random
import re
import sys
from collections import Counter

from sagafsm.renderers.changes.formats import FORMATS
from sagafsm.renderers.changes.picture import changes_diagram

from sagafsm.cli.check import _against_release
from sagafsm.comparison.sagas import Release, compare
from sagafsm.comparison.snapshots import snapshot
from sagafsm.definition.serialization import from_json, to_json
from tests.comparison.editing import edit, line_of_steps, release
from tests.model.edited import EDITS, edited
from tests.model.generated import THEMES, random_plan

EXAMPLES = int(os.environ.get("SAGAFSM_EXAMPLES", 24))
SEED = int(os.environ.get("SAGAFSM_SEED", 1))


def edited_pairs():
    """A random saga, and the same after one to three edits."""
    dice = random.Random(SEED)
    for number in range(EXAMPLES):
        seed = dice.randrange(10**9)
        old = THEMES[number % 2](seed) if number % 3 else random_plan(seed, 3)
        for _ in range(4):
            new = old
            for kind in dice.sample(sorted(EDITS), dice.choice([1, 2, 3])):
                new = edited(new, kind, dice) or new
            yield old.saga.definition, new.saga.definition


def test_the_unsafe_changes_are_those_that_check_against_reports(tmp_path):
    verdicts, file = Counter(), tmp_path / "released.json"
    for old, new in edited_pairs():
        file.write_text(text := to_json(old))
        found = compare(Release("old", [from_json(text)]), Release("new", [snapshot(new)]))
        refused = _against_release(file, {(each.name, each.version): each for each in new.family()})
        refused = {re.sub(", which inst.*", "", each.message) for each in refused}
        refused = {re.sub("version 1 was released.*", "it has no class", each) for each in refused}
        marked = {
            f"Saga '{saga.old.name}': {problem}"
            for saga in found.sagas
            for change in saga.changes
            for problem in change.problems
        }
        # Behind a part that is gone, the diff also marks what the gate would refuse next.
        is_gone = any(each.about.option in ("", "name") for each in found.changes if each.is_unsafe)
        assert marked >= refused if refused and is_gone else marked == refused
        unsafe = [change for change in found.changes if change.is_unsafe]
        unplaced = [each for each in unsafe if (each.title, each.verb) == ("saga", "changed")]
        assert not unplaced, "each is marked on the part that was edited"
        assert bool(found.changes) == (text != to_json(new))
        diagram = changes_diagram(found)
        drawn = [*(box.tags for box in diagram.boxes), *(arrow.lines for arrow in diagram.arrows)]
        assert any("UNSAFE" in line for lines in drawn for line in lines) == bool(unsafe)
        verdicts["unsafe" if unsafe else "safe" if found.changes else "same"] += 1
    assert min(verdicts["unsafe"], verdicts["safe"]) >= EXAMPLES // 3, verdicts


def test_the_work_grows_no_faster_than_the_saga():
    """It counts calls, because time depends on the machine."""

    def calls(steps):
        source = line_of_steps(steps, checkpoints=True)
        after = edit("at='p", "at='q", "True)\n    u", "False)\n    u", source=source)
        sides, count = (release(source), release(after)), Counter()
        sys.setprofile(lambda *event: count.update("n"))
        try:
            FORMATS["markdown"](compare(*sides))
        finally:
            sys.setprofile(None)
        return count["n"]

    calls(5)  # The first one compiles the template.
    assert calls(160) < 4.2 * calls(40)
