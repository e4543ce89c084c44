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
        _step(paths, whole, part)
        for whole in definition.transitions
        if whole.makes_calls
        for part in whole.parts
    ]
    undos = [
        [undo.name, undo.at, part.name, *_limits(undo, [True])]
        for part in definition.named.values()
        if (undo := part.compensation)
    ]
    moves = [
        [
            each.name,
            ", ".join(f"{source} → {target}" for source, target in each.edges),
            words.joined(words.trigger(each, " "), words.guard(each)) or "at once",
            "pivot" * each.pivot,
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


def _step(paths: Paths, whole: Transition, part: Transition) -> list[str]:
    is_late = paths.runs_after(whole)
    is_early = paths.runs_before(whole) or not is_late
    patience = [False] * (is_early and not whole.pivot) + [True] * (is_late or whole.pivot)
    notes = words.joined(
        "pivot" * whole.pivot,
        "after the pivot" * (not is_early),
        f"in parallel ({whole.name})" * (part is not whole),
        f"command {part.command}" * (part.command not in ("", part.name)),
        words.guard(part),
        words.items(part),
        "undone even if rejected" * (not part.atomic),
        *(f"{f'on {why}' if why else 'otherwise'} → {state}" for why, state in whole.otherwise),
        by="; ",
    )
    undo = part.compensation.name if part.compensation else "none"
    if part.child:
        undo = "the child's own" if part.undo and is_early and not whole.pivot else "none"
        return [part.name, f"saga {part.child.name}", undo, "", "", notes]
    return [part.name, part.at, undo, *_limits(part, patience), notes]


def _limits(rules: Transition | Compensation, patience: list[bool]) -> tuple[str, str]:
    counts = list(dict.fromkeys(rules.retry.allowed(patient=patient) for patient in patience))
    pause = describe_duration(min(rules.retry.delay, rules.retry.max_delay))
    retries = f"{' or '.join(map(str, counts))} attempts, from {pause} apart"
    return "1 attempt" if counts == [1] else retries, describe_duration(rules.timeout)
