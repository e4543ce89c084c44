"""What happened in a scenario of `explore`, in plain words and as a sequence diagram."""

from collections.abc import Mapping
from typing import NamedTuple

import attrs

from sagafsm.messages import Command, Outcome
from sagafsm.simulation.faults import Fault
from sagafsm.support.escaping import mermaid_text


class Delivery(NamedTuple):
    """What became of one copy of an attempt."""

    command: Command
    outcome: Outcome | None = None
    """What the handler did, or None if it did not run."""
    fault: Fault | None = None
    is_heard: bool = True
    """A reply reached the runner."""
    arrival: str = ""
    """For a copy that is late or repeated: how it comes, such as "arrives again"."""


class Turn(NamedTuple):
    """An entry in a story of several instances, with the letter of the one that it is about."""

    who: str
    entry: Delivery | str
    result: str = ""
    """What the handler returned, where that is worth telling."""


Story = list[Delivery | str | Turn]
"""A scenario's deliveries in order, and between them notes such as "the deadline passes"."""


@attrs.define
class _Line:
    """One line of a story as it is told. A note has no delivery."""

    delivery: Delivery | None
    words: str
    who: str = ""
    times: int = 1

    @property
    def text(self) -> str:
        return f"{self.words} ({self.times} times)" if self.times > 1 else self.words


def in_words(story: Story) -> str:
    """The story as a numbered list."""
    sentences = []
    for number, line in enumerate(_lines(story), 1):
        if line.delivery:
            sentence = f"{line.delivery.command.declaration} {line.text}"
        else:
            sentence = line.text if line.who else line.text[0].upper() + line.text[1:]
        sentences.append(f"{number:3}. {line.who and f'{line.who}: '}{sentence}.")
    return "\n".join(sentences)


def as_mermaid(story: Story, senders: Mapping[str, str]) -> str:
    """The story as a sequence diagram. `senders` has a label for each letter, or one for "".

    The participants stand between the first sender and the others, so that the calls of two
    instances come at them from opposite sides.
    """
    lines = _lines(story)
    names = dict.fromkeys(line.delivery.command.participant for line in lines if line.delivery)
    ids = {name: f"p{number}" for number, name in enumerate(names, 1)}
    first, *others = senders
    sender_ids = {first: "p0"} | {who: f"p{n}" for n, who in enumerate(others, len(ids) + 1)}
    lanes = [("p0", senders[first]), *((id, name) for name, id in ids.items())]
    lanes += [(sender_ids[who], senders[who]) for who in others]
    rows = [f"participant {id} as {mermaid_text(label)}" for id, label in lanes]
    for line in lines:
        delivery, text = line.delivery, mermaid_text(line.text)
        sender = sender_ids[line.who or first]
        if delivery is None:
            rows.append(f"Note over {sender}: {text}")
            continue
        id = ids[delivery.command.participant]
        arrow = "->>" if delivery.outcome else "-x"
        rows.append(f"{sender}{arrow}{id}: {mermaid_text(delivery.command.declaration)}")
        reply = f"{id}-->>{sender}" if delivery.is_heard else f"Note over {sender},{id}"
        rows.append(f"{reply}: {text}")
    return "\n  ".join(["sequenceDiagram", *rows])


def _lines(story: Story) -> list[_Line]:
    """The lines to tell. Successive attempts of a call that go the same way share one."""
    lines: list[_Line] = []
    for each in story:
        who, entry, result = each if isinstance(each, Turn) else Turn("", each)
        if isinstance(entry, str):
            lines.append(_Line(None, entry, who))
            continue
        words = _what_became_of(entry) + (result and f", with the result {result}")
        previous = lines[-1].delivery if lines else None
        if previous and previous.command.key == entry.command.key and lines[-1].words == words:
            lines[-1].times += 1
        else:
            lines.append(_Line(entry, words, who))
    return lines


def _what_became_of(delivery: Delivery) -> str:
    """The end of a sentence that begins with the name of the step or compensation."""
    outcome, fault = delivery.outcome, delivery.fault
    if outcome is None:
        return fault.words if fault else "gets no answer"
    if delivery.arrival:
        return f"{delivery.arrival}, and {_result(outcome)}"
    if fault is None:
        return _result(outcome)
    if outcome.kind == "succeeded":
        return fault.words
    return f"{fault.words} (the handler {_result(outcome)})"


def _result(outcome: Outcome) -> str:
    if outcome.kind == "succeeded":
        return "succeeds"
    if outcome.kind == "rejected":
        return f"is rejected ({outcome.reason})"
    if outcome.kind == "pending":
        return f"will answer later, by the reference {outcome.reference!r}"
    return f"raises {outcome.details or 'Unavailable'}"
