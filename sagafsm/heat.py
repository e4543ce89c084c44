"""The heat map: a saga's figures, written on its flow view."""

from collections.abc import Iterator

from sagafsm.definition import Definition
from sagafsm.rendering import Mark, Marks, render
from sagafsm.views.stats import (
    Stats,
    StepStats,
    count_text,
    percent_text,
    period_text,
    seconds_text,
)

_REASON_CHARACTERS = 24


def heat_svg(definition: Definition, stats: Stats) -> str:
    return render(definition, "svg", "flow", marks=heat_marks(definition, stats))


def heat_marks(definition: Definition, stats: Stats, *, caption: bool = True) -> Marks:
    """A step is as hot as it has failed often, compared with the one that has failed most."""
    most = max((each.failed for each in stats.steps.values()), default=0)
    marks = {name: _step_mark(each, most, stats.estimated) for name, each in stats.steps.items()}
    never_called = Mark("no calls", heat=0)
    calling = [each for each in definition.named.values() if each.kind == "step" or each.child]
    steps = {each.name: never_called for each in calling}
    steps |= {name: mark for name, mark in marks.items() if name in definition.named}
    return Marks(
        states={state: _state_mark(stats, state) for state in stats.states},
        transitions=steps,
        compensations={name: mark for name, mark in marks.items() if name not in steps},
        caption=list(_caption(stats, most)) if caption else [],
    )


def _step_mark(step: StepStats, most: int, estimated: bool) -> Mark:
    calls = count_text(step.calls, estimated) + (" call" if step.calls == 1 else " calls")
    lines = [calls if step.p95 is None else f"{calls}, p95 {seconds_text(step.p95)}"]
    if not step.failed:
        return Mark(lines[0], heat=0)
    lines.append(f"{count_text(step.failed, estimated)} failed ({percent_text(step.failure_rate)})")
    reason = next(iter(step.failures))
    if len(reason) > _REASON_CHARACTERS:
        reason = reason[: _REASON_CHARACTERS - 1] + "…"
    others = len(step.failures) - 1
    lines.append(f"{reason} +{others:,} more" if others else reason)
    if step.failed < most:
        return Mark("\n".join(lines), heat=0.8 * step.failed / most)
    return Mark("\n".join([*lines, "▲ FAILS MOST"]), line="thick", heat=1)


def _state_mark(stats: Stats, state: str) -> Mark:
    stuck = f", {stats.stuck[state]:,} stuck" if stats.stuck[state] else ""
    return Mark(f"{stats.states[state]:,} here{stuck}")


def _caption(stats: Stats, most: int) -> Iterator[str]:
    outcomes = ", ".join(f"{count:,} {status}" for status, count in stats.outcomes.items())
    yield f"Instances {period_text(stats)}: {outcomes or 'none'}."
    if most:
        yield "The darker a step, the more of its attempts failed."
    yield from stats.notes
