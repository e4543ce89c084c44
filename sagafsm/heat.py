"""The heat map: a saga's figures, written on its flow view."""

from collections.abc import Iterator

from sagafsm import limits
from sagafsm.definition import Definition
from sagafsm.rendering import Mark, Marks, render
from sagafsm.views.stats import (
    Stats,
    StepStats,
    count_text,
    counted,
    percent_text,
    seconds_text,
    title_text,
    undo_name,
)

_REASON_CHARACTERS = 24


def heat_svg(definition: Definition, stats: Stats) -> str:
    return render(definition, "svg", "flow", marks=heat_marks(definition, stats))


def heat_marks(definition: Definition, stats: Stats, *, caption: bool = True) -> Marks:
    """A step is as hot as it has failed often, compared with the one that has failed most."""
    worst = max(map(_badness, stats.steps.values()), default=(0, 0.0))
    marks = {name: _step_mark(each, worst, stats.estimated) for name, each in stats.steps.items()}
    uncalled = Mark("none in the sample" if stats.estimated else "no calls", heat=0)
    parts = definition.named.values()
    steps = {
        each.name: marks.pop(each.name, uncalled)
        for each in parts
        if each.kind == "step" or each.child
    }
    # An undo's usual fill would pass for heat. It gets no text, as it may be one that is not drawn.
    undos = {undo_name(each): Mark(heat=0) for each in parts if each.can_be_undone}
    return Marks(
        # A stuck instance is counted in the box "stuck": its state's step may not be to blame.
        states={state: Mark(f"{n:,} here") for state, n in (stats.states - stats.stuck).items()},
        transitions=steps,
        compensations=undos | marks,  # A step of an earlier version thus gets into the caption.
        ends={status: Mark(counted(n, "instance")) for status, n in stats.outcomes.items()},
        caption=list(_caption(stats)) if caption else [],
    )


def _badness(step: StepStats) -> tuple[int, float]:
    return step.failed, step.failure_rate


def _step_mark(step: StepStats, worst: tuple[int, float], estimated: bool) -> Mark:
    calls = counted(step.calls, "call", estimated)
    lines = [calls if step.p95 is None else f"{calls}, p95: {seconds_text(step.p95)}"]
    if not step.failed:
        return Mark(lines[0], heat=0)
    failed = counted(step.failed, "failed attempt", estimated)
    lines.append(f"{failed} ({percent_text(step.failure_rate)})")
    [(reason, count)] = step.failures.most_common(1)
    reason = limits.printable(reason)
    if len(reason) > _REASON_CHARACTERS:
        reason = reason[: _REASON_CHARACTERS - 1] + "…"
    lines.append(f"{count_text(count, estimated)} × {reason}")
    if _badness(step) < worst:  # The hottest fill is kept for the worst step.
        return Mark("\n".join(lines), heat=0.8 * step.failed / worst[0])
    return Mark("\n".join([*lines, "▲ FAILS MOST"]), line="thick", heat=1)


def _caption(stats: Stats) -> Iterator[str]:
    yield title_text(stats)
    yield ", ".join(f"{n:,} {status}" for status, n in stats.outcomes.items()) or "No instances"
    if any(each.failed for each in stats.steps.values()):
        yield "The redder a step, the more failed attempts it has."
    yield from stats.notes
