"""Rules about compensations, the pivot and children: those that keep a saga all or nothing."""

from collections.abc import Iterator

from sagafsm import limits
from sagafsm.definition import Definition, Flaw, Transition
from sagafsm.definition.graph import Paths, loops


def compensations(paths: Paths) -> Iterator[Flaw]:
    """Every step that may have to be undone has a compensation, and every compensation can run."""
    for whole in paths.definition.transitions:
        before, after = paths.runs_before(whole), paths.runs_after(whole)
        for part in whole.parts:
            if part.pivot:
                continue
            # After the pivot, a compensation runs only to clean up after its own step's failure.
            cleans_up = after and part.makes_calls and (bool(whole.otherwise) or not part.atomic)
            fix = f"add compensation({part.name}), or undo=False if it leaves nothing to undo"
            if part.kind == "step" and part.undo and not part.compensation:
                if before:
                    message = f"'{part.name}' can run before the pivot and has no compensation"
                    yield Flaw("missing-compensation", message, fix, part.line)
                elif cleans_up:
                    why = "otherwise=" if whole.otherwise else "atomic=False"
                    message = f"'{part.name}' has {why}, so its failure can leave an effect behind"
                    yield Flaw("missing-cleanup", message, fix, part.line)
            elif part.compensation and part.checkpoint and not part.makes_calls:
                name, line = part.compensation.name, part.compensation.line
                message = f"'{name}' never runs, as '{part.name}' is a checkpoint"
                yield Flaw("unused-compensation", message, "remove one of the two", line)
            elif part.compensation and after and not before and not cleans_up:
                name, line = part.compensation.name, part.compensation.line
                message = f"'{name}' never runs, as '{part.name}' comes after the pivot"
                yield Flaw("unused-compensation", message, "remove it, or move the pivot", line)


def undos_of_each(paths: Paths) -> Iterator[Flaw]:
    """A compensation's `send=` sees only the data, so it cannot tell one item from another."""
    for part in paths.definition.named.values():
        if part.each and (undo := part.compensation) and undo.send:
            message = (
                f"'{undo.name}' has send=, so the undo of every item of '{part.name}' gets the "
                "same payload"
            )
            fix = (
                "remove send=, so that each undo gets its own item, and that item's result as "
                'call.result; if one payload is meant, give the saga ignore=["same-undo-for-each"]'
            )
            yield Flaw("same-undo-for-each", message, fix, undo.line)


def pivots(paths: Paths) -> Iterator[Flaw]:
    """A pivot succeeds whole or not at all, and nothing after it asks to unwind."""
    for whole in paths.definition.transitions:
        for part in (whole, *whole.members):
            if not part.pivot:
                continue
            for problem, fix in _pivot_problems(whole, part):
                yield Flaw("bad-pivot", f"the pivot '{part.name}' {problem}", fix, part.line)
    for arc in paths.arcs:
        crosses = arc.source in paths.before and arc.leads_past_a_pivot
        stays_past = arc.source in paths.after and not arc.is_checkpoint
        if paths.definition.nodes[arc.target].abort and (crosses or stays_past):
            message = f"'{arc.transition.name}' leads to Abort() '{arc.target}' after the pivot"
            fix = "lead to a State(final=True), through steps that make amends"
            yield Flaw("abort-after-pivot", message, fix, arc.transition.line)
    both = paths.before & paths.after
    # Only the state where the two sides meet is reported, and not all that follow from it.
    meetings = {arc.target for arc in paths.arcs if arc.source not in both or arc.is_irreversible}
    for state in paths.definition.states:
        if state.name in both & meetings and not state.final:
            message = f"'{state.name}' can be reached both before and after the pivot"
            fix = "give each side its own states, so that a failure there has one meaning"
            yield Flaw("both-sides-of-pivot", message, fix, state.line)


def _pivot_problems(whole: Transition, pivot: Transition) -> Iterator[tuple[str, str]]:
    """Each problem with its fix. `whole` is the pivot itself, or the block that holds it."""
    if pivot.compensation:
        yield f"has the compensation '{pivot.compensation.name}'", "remove it, or pivot=True"
    if not pivot.atomic:
        yield "has atomic=False, and nothing could clean up after it", "make the step atomic"
    if pivot.interruptible:
        yield "has interruptible=True, and nothing could undo it", "remove that, or pivot=True"
    if pivot.each or whole.members:
        problem = "has each=" if pivot.each else f"is in the parallel block '{whole.name}'"
        yield f"{problem}, so it could half succeed", "make a single step or a move the pivot"


def checkpoints(paths: Paths) -> Iterator[Flaw]:
    """A checkpoint is a whole transition of a saga that nobody else can undo."""
    for whole in paths.definition.transitions:
        for part in whole.parts:
            if part.checkpoint and part is not whole:
                message = f"'{part.name}' has checkpoint=True, but is a member of '{whole.name}'"
                yield Flaw("bad-option", message, "move it to parallel(...)", part.line)
            if part.child and part.child.checkpoints:
                message = (
                    f"the child '{part.child.name}' of '{part.name}' has the checkpoint "
                    f"'{min(part.child.checkpoints)}', so it could not be undone whole"
                )
                fix = "move the checkpoint to this saga, and run the child once in each turn"
                yield Flaw("child-checkpoint", message, fix, part.line)


def loops_over_time(paths: Paths) -> Iterator[Flaw]:
    """A loop that goes on for months should not undo all its turns when one fails."""
    for loop in loops(paths.undoable()):
        timer = next((arc.transition for arc in loop if arc.transition.is_timer), None)
        parts = (part for arc in loop if not arc.failed for part in arc.transition.parts)
        step = next((part for part in parts if part.makes_calls and part.can_be_undone), None)
        if timer and step:
            message = (
                f"a failure or a cancel in the loop through '{timer.name}' undoes '{step.name}' "
                "for every earlier turn"
            )
            fix = (
                "give checkpoint=True to the transition that ends a turn; if undoing them all is "
                'meant, give the saga ignore=["loop-undoes-earlier-turns"]'
            )
            yield Flaw("loop-undoes-earlier-turns", message, fix, timer.line)


def children(paths: Paths) -> Iterator[Flaw]:
    """A child can be undone for as long as its parent can, and children nest only so deep."""
    definition = paths.definition
    for whole in definition.transitions:
        for part in whole.parts:
            if part.child is None:
                continue
            below = part.child.family()
            pivot = next((t for each in below for t in each.named.values() if t.pivot), None)
            alone = not part.each and not whole.members
            if pivot and not (alone and (part.pivot or not paths.runs_before(whole))):
                message = (
                    f"the child '{part.child.name}' of '{part.name}' has the pivot '{pivot.name}'"
                )
                fix = "run it alone, with pivot=True or after the pivot; or take its pivot out"
                yield Flaw("child-pivot", message, fix, part.line)
            if part.child.lock:
                message = (
                    f"the child '{part.child.name}' of '{part.name}' has lock=, so it could wait "
                    "for its own parent"
                )
                fix = "move lock= to this saga: its children work under its locks"
                yield Flaw("child-lock", message, fix, part.line)
            if any(each.name == definition.name for each in below):
                message = f"'{part.name}' leads to a child that is also named '{definition.name}'"
                fix = "repeat work with a loop or each=, and give a different saga its own name"
                yield Flaw("recursive-child", message, fix, part.line)
            elif _depth(part.child) == limits.CHILD_DEPTH:
                message = f"below '{part.name}', children nest deeper than {limits.CHILD_DEPTH}"
                yield Flaw("child-too-deep", message, "merge some levels", part.line)


def _depth(definition: Definition) -> int:
    """How many levels of children are below this saga."""
    level, depth = [definition], -1
    while level:
        found = (each.child for parent in level for each in parent.named.values() if each.child)
        level, depth = list({id(child): child for child in found}.values()), depth + 1
    return depth


RULES = (compensations, undos_of_each, pivots, checkpoints, loops_over_time, children)
