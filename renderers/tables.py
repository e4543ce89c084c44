"""The facts of a saga as tables of plain text, for the Markdown and HTML pages."""

from typing import NamedTuple

from sagafsm.definition import Compensation, Definition, Transition
from sagafsm.definition.describe import describe_duration
from sagafsm.definition.graph import Paths

from . import words


class Table(NamedTuple):
    columns: list[str]
    rows: list[list[str]]


def tables(definition: Definition) -> list[Table]:
    paths = Paths(definition)
    steps = [
        _step_row(paths, whole, part)
        for whole in definition.transitions
        if whole.makes_calls
        for part in whole.parts
    ]
    undos = [
        [undo.name, undo.at, part.name, *_limits(undo, patience=[True])]
        for part in definition.named.values()
        if (undo := part.compensation)
    ]
    moves = [
        [
            each.name,
            ", ".join(f"{source} → {target}" for source, target in each.edges),
            words.joined(words.trigger(each, " "), words.guard(each)) or "at once",
            words.joined(*_marks(each), words.update(each), by="; "),
        ]
        for each in definition.transitions
        if not each.makes_calls
    ]
    found = [
        (["Step", "Participant", "Compensation", "Retries", "Timeout", "Notes"], steps),
        (["Compensation", "Participant", "Undoes", "Retries", "Timeout"], undos),
        (["Move or wait", "States", "Taken", "Notes"], moves),
    ]
    return [
        Table(columns, [list(map(words.clean, row)) for row in rows])
        for columns, rows in found
        if rows
    ]


def _step_row(paths: Paths, whole: Transition, part: Transition) -> list[str]:
    """The row of `part`, which is the transition `whole` or one of its members."""
    is_late = paths.runs_after(whole)
    is_early = paths.runs_before(whole) or not is_late
    # The pivot and the steps after it get more attempts. A step can be on both sides of it.
    patience = []
    if is_early and not whole.pivot:
        patience.append(False)
    if is_late or whole.pivot:
        patience.append(True)
    notes = words.joined(
        *_marks(whole),
        None if is_early else "after the pivot",
        None if part is whole else f"in parallel ({whole.name})",
        None if part.command in ("", part.name) else f"command {part.command}",
        words.guard(part),
        words.items(part),
        words.interruptible(part),
        None if part.atomic else "undone even if rejected",
        *(f"{f'on {why}' if why else 'otherwise'} → {state}" for why, state in whole.otherwise),
        by="; ",
    )
    undo = part.compensation.name if part.compensation else "none"
    if part.child:
        undo = "the child's own" if part.can_be_undone and is_early and not whole.pivot else "none"
        return [part.name, f"saga {part.child.name}", undo, "", "", notes]
    return [part.name, part.at, undo, *_limits(part, patience), notes]


def _marks(transition: Transition) -> list[str]:
    return ["pivot"] * transition.pivot + ["checkpoint"] * transition.checkpoint


def _limits(spec: Transition | Compensation, patience: list[bool]) -> tuple[str, str]:
    """The cells for retries and timeout. `patience` has each way that the call can be retried."""
    counts = list(dict.fromkeys(spec.retry.allowed(patient=patient) for patient in patience))
    pause = describe_duration(min(spec.retry.delay, spec.retry.max_delay))
    retries = f"{' or '.join(map(str, counts))} attempts, from {pause} apart"
    return "1 attempt" if counts == [1] else retries, describe_duration(spec.timeout)
