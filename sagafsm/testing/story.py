"""What happened in a scenario, in plain words and as a sequence diagram."""

from typing import Literal, NamedTuple

from sagafsm.messages import Command, Outcome
from sagafsm.support.escaping import mermaid_text
from sagafsm.testing.choices import FAULTS


class Beat(NamedTuple):
    kind: Literal["call", "held", "note"]
    command: Command | None = None
    outcome: Outcome | None = None
    """What the handler did. None if it did not run."""
    fault: str | None = None
    heard: bool = True
    text: str = ""


def _result(outcome: Outcome) -> str:
    if outcome.kind == "succeeded":
        return "succeeds"
    if outcome.kind == "rejected":
        return f"is rejected ({outcome.reason})"
    return f"raises {outcome.details or 'Unavailable'}"


def _words(beat: Beat) -> str:
    """What becomes of the command, as the end of a sentence."""
    if beat.kind == "held":
        return f"{beat.text}, and {_result(beat.outcome)}" if beat.outcome else beat.text
    if beat.fault is None:
        return _result(beat.outcome) if beat.outcome else "gets no answer"
    unexpected = beat.outcome and beat.outcome.kind != "succeeded"
    return FAULTS[beat.fault] + (
        f" (the handler {_result(beat.outcome)})" if unexpected and beat.outcome else ""
    )


def _folded(beats: list[Beat]) -> list[tuple[Beat, str]]:
    """Attempts of one call that go the same way are told once."""
    told: list[tuple[Beat, str, int]] = []
    for beat in beats:
        words = _words(beat) if beat.command else beat.text
        last = told[-1] if told else None
        if (
            last
            and beat.command
            and last[0].command
            and (last[0].command.key, last[1]) == (beat.command.key, words)
        ):
            told[-1] = last[0], words, last[2] + 1
        else:
            told.append((beat, words, 1))
    return [(beat, words + f" ({count} times)" * (count > 1)) for beat, words, count in told]


def in_words(beats: list[Beat]) -> str:
    lines = (
        f"{beat.command.declaration} {words}."
        if beat.command
        else f"{words[0].upper()}{words[1:]}."
        for beat, words in _folded(beats)
    )
    return "\n".join(f"{number:3}. {line}" for number, line in enumerate(lines, 1))


def as_mermaid(beats: list[Beat], sender: str) -> str:
    names = dict.fromkeys(beat.command.participant for beat in beats if beat.command)
    ids = {name: f"p{number}" for number, name in enumerate(names, 1)}
    lines = [f"participant p0 as {mermaid_text(sender)}"]
    lines += [f"participant {id} as {mermaid_text(name)}" for name, id in ids.items()]
    for beat, words in _folded(beats):
        if beat.command is None:
            lines.append(f"Note over p0: {mermaid_text(words)}")
            continue
        id, name = ids[beat.command.participant], mermaid_text(beat.command.declaration)
        lines.append(f"p0{'->>' if beat.outcome else '-x'}{id}: {name}")
        if beat.heard:
            lines.append(f"{id}-->>p0: {mermaid_text(words)}")
        else:
            lines.append(f"Note over p0,{id}: {mermaid_text(words)}")
    return "\n  ".join(["sequenceDiagram", *lines])
