"""Random edits to a generated saga, safe and unsafe alike. Each function changes one plan."""

import copy

from sagafsm import DefinitionError, check
from tests.model.generated import PARTICIPANTS, Undo, Way, saga_of


def edited(plan, kind, dice):
    """A copy of the plan with one edit, perhaps in a child. None if none passes `check`."""
    for _ in range(4):
        new = copy.deepcopy(plan)
        try:
            EDITS[kind](dice.choice(new.family()), dice, new)
            for each in reversed(new.family()):
                each.saga = saga_of(each)
        except (IndexError, DefinitionError):  # It has nothing to choose from, or is no saga.
            continue
        if not any(finding.severity == "error" for finding in check(new.saga)):
            return new
    return None


def _steps(plan):
    """A step that counts a loop's turns is left alone, or the loop might never end."""
    return [part for part in plan.parts() if part.kind == "step" and part.into != "turns"]


def _undone(plan):
    return [part for part in plan.parts() if part.compensation]


def _blocks(plan):
    return [way for way in plan.ways if way.members]


def _new_step(edges):
    return Way("added", "step", edges, "post", attempts=2, compensation=Undo("undo_added", "post"))


def _elsewhere(at, dice):
    return dice.choice([each for each in PARTICIPANTS if each != at])


def add_a_step(plan, dice, root):
    way = dice.choice(plan.ways)
    source, target = dice.choice(list(way.edges.items()))
    way.edges[source] = "between"
    plan.states.insert(1, "between")
    plan.ways.append(_new_step({"between": target}))


def add_a_member(plan, dice, root):
    block = dice.choice(_blocks(plan))
    block.members.append(_new_step(block.edges))


def add_a_wait(plan, dice, root):
    way = dice.choice([way for way in plan.ways if way.kind == "wait"])
    plan.ways.append(Way("added", "wait", dict(way.edges), pivot=way.pivot))


def add_a_timer(plan, dice, root):
    """It leads forward, because one that led back could close a loop that never ends."""
    place = plan.states.index
    waits = [way for way in plan.ways if way.kind == "wait"]
    way = dice.choice([w for w in waits if all(place(a) < place(b) for a, b in w.edges.items())])
    plan.ways.append(Way("added", "move", dict(way.edges), after=3.0, pivot=way.pivot))


def add_a_compensation(plan, dice, root):
    part = dice.choice([part for part in plan.parts() if not (part.compensation or part.undo)])
    part.undo = True
    if not part.child:
        part.compensation = Undo(f"undo_{part.name}", part.at)


def change_patience(plan, dice, root):
    dice.choice(_steps(plan)).attempts = dice.randint(1, 3)
    plan.deadline = dice.choice([None, 12, 40])
    for way in plan.ways:
        if isinstance(way.after, float):
            way.after *= 2


def remove_a_wait_or_timer(plan, dice, root):
    """A `since` timer stays, because it ends a loop."""
    ways = [way for way in plan.ways if way.kind == "wait" or (way.after and not way.since)]
    plan.ways.remove(dice.choice(ways))


def change_otherwise(plan, dice, root):
    way = dice.choice([way for way in plan.ways if way.otherwise])
    way.otherwise = dice.choice([{}, {None: next(iter(way.edges.values()))}])


def rename_a_state(plan, dice, root):
    old = dice.choice([state for state in plan.states if state not in ("done", "aborted")])

    def renamed(state):
        return "renamed" if state == old else state

    plan.states = list(map(renamed, plan.states))
    for way in {*plan.ways, *plan.parts()}:
        way.edges = {renamed(source): renamed(target) for source, target in way.edges.items()}
        way.otherwise = {reason: renamed(state) for reason, state in way.otherwise.items()}
        way.since = renamed(way.since)


def rename_a_transition(plan, dice, root):
    dice.choice([*plan.ways, *plan.parts()]).name += "_renamed"


def remove_a_member(plan, dice, root):
    block = dice.choice([way for way in _blocks(plan) if len(way.members) > 2])
    block.members.remove(dice.choice(block.members))


def leave_a_block(plan, dice, root):
    block = dice.choice(_blocks(plan))
    member = dice.choice(block.members)
    member.when, member.otherwise, member.edges = None, block.otherwise, block.edges
    plan.ways[plan.ways.index(block)] = member


def start_elsewhere(plan, dice, root):
    """A transition is moved behind a new state, so it no longer leaves the one that it did."""
    way = dice.choice([way for way in plan.ways if way.kind in ("step", "subsaga")])
    source = dice.choice(list(way.edges))
    plan.states.insert(1, "between")
    plan.ways.insert(plan.ways.index(way), Way("added", "move", {source: "between"}, when=way.when))
    way.edges["between"] = way.edges.pop(source)


def drop_a_compensation(plan, dice, root):
    part = dice.choice([part for part in plan.parts() if part.compensation or part.child])
    part.compensation, part.undo = None, False


def redirect_a_compensation(plan, dice, root):
    undo = dice.choice(_undone(plan)).compensation
    if dice.random() < 0.5:
        undo.at = _elsewhere(undo.at, dice)
    else:
        undo.name += "_renamed"


def redirect_a_step(plan, dice, root):
    step = dice.choice(_steps(plan))
    step.at = _elsewhere(step.at, dice)


def change_into(plan, dice, root):
    step = dice.choice([step for step in _steps(plan) if step.into and not step.each])
    step.into = dice.choice([field for field in ("a", "b", "c", None) if field != step.into])


def drop_each(plan, dice, root):
    part = dice.choice([part for part in plan.parts() if part.each])
    part.each = part.into = None


def move_the_pivot(plan, dice, root):
    """The pivot goes to another transition, or away. One in a child is its parent's too."""
    for way in (way for each in root.family() for way in each.ways if way.pivot):
        way.pivot, way.undo = False, way.kind != "step"
    # A pivot that makes no call leaves no terms behind, so those are drawn more often.
    without_calls = [way for way in plan.ways if way.kind in ("move", "wait")]
    way = dice.choice([None, *plan.ways, *without_calls * 3])
    while way:
        way.pivot, way.undo, way.compensation = True, True, None
        later = plan.states[max(map(plan.states.index, way.edges)) + 1 :]
        for other in plan.ways:
            if set(other.edges) <= set(later) and other.atomic and not other.otherwise:
                other.compensation = None  # Past the pivot it needs none.
        callers = [(each, w) for each in root.family() for w in each.ways if w.child is plan]
        plan, way = callers[0] if callers else (None, None)


def move_a_checkpoint(plan, dice, root):
    """One is added or removed."""
    way = dice.choice([way for way in root.ways if way.checkpoint] * 3 + root.ways)
    way.checkpoint = not way.checkpoint


EDITS = {
    edit.__name__: edit
    for edit in (
        *(add_a_step, add_a_member, add_a_wait, add_a_timer, add_a_compensation, change_patience),
        *(change_otherwise, rename_a_state, rename_a_transition, remove_a_member, leave_a_block),
        *(start_elsewhere, drop_a_compensation, redirect_a_compensation, redirect_a_step),
        *(change_into, drop_each, move_the_pivot, move_a_checkpoint, remove_a_wait_or_timer),
    )
}
