"""The `sequence` view: who sends what to whom, read from the events of a run.

`orchestrated` and `choreographed` turn events into messages, and `arranged` lays those out.
"""

import itertools
from collections.abc import Iterable, Iterator
from typing import Literal

import attrs

from sagafsm.core.handover import peers
from sagafsm.definition import Compensation, Definition, Transition
from sagafsm.views import Event
from sagafsm.views.narration import narrate

from . import words

MessageKind = Literal["command", "undo", "reply", "failure", "signal", "note"]
_LONGEST_REPEAT = 16
_PUBLISHED = ("succeeded", "rejected", "gave_up", "late_success", "completed", "compensated")
_REPLIES: dict[str, tuple[MessageKind, str]] = {
    "succeeded": ("reply", "ok"),
    "late_success": ("reply", "ok, but late"),
    "pending": ("reply", "will answer later"),
    "rejected": ("failure", "rejected"),
    "unavailable": ("failure", "unavailable"),
    "doubt": ("failure", "in doubt"),
}


@attrs.frozen
class Lifeline:
    """Somebody who sends or receives messages, drawn as a line down the page."""

    kind: Literal["saga", "participant", "outside", "bus"]
    name: str

    @property
    def label(self) -> str:
        name = words.clean(self.name)
        return f"{name} saga" if self.kind == "saga" else name


OUTSIDE = Lifeline("outside", "outside")
BUS = Lifeline("bus", "event bus")


@attrs.frozen
class Message:
    """An arrow between two lifelines, or a note, whose sender and receiver are the same."""

    kind: MessageKind
    sender: Lifeline
    receiver: Lifeline
    lines: tuple[str, ...]
    unwinding: bool = False
    event: int = attrs.field(default=0, eq=False)
    """Its place among the events."""


@attrs.frozen
class Passage:
    """Messages that happen `times` times in a row."""

    messages: list[Message]
    times: int


@attrs.frozen
class Section:
    """A stretch of the run that goes forward, or one that unwinds and is tinted."""

    passages: list[Passage]
    unwinding: bool


@attrs.frozen
class Sequence:
    lanes: dict[Lifeline, str]
    """The lifelines from left to right, each with its id. Users' templates read this name."""
    sections: list[Section]

    @property
    def length(self) -> int:
        return sum(len(each.messages) for section in self.sections for each in section.passages)


def arranged(messages: Iterable[Message], first: Iterable[Lifeline] = ()) -> Sequence:
    """Lay messages out. The lifelines in `first` go on the left, after only the outside world."""
    messages = list(messages)
    lanes = [*first, *(lane for each in messages for lane in (each.sender, each.receiver))]
    ordered = sorted(dict.fromkeys(lanes), key=lambda lane: lane != OUTSIDE)
    sections = [
        Section(list(_folded(list(group))), unwinding)
        for unwinding, group in itertools.groupby(messages, lambda each: each.unwinding)
    ]
    return Sequence({lane: f"p{number}" for number, lane in enumerate(ordered)}, sections)


def orchestrated(definition: Definition, events: Iterable[Event]) -> Sequence:
    """The saga's runner sends every command, and gets every reply."""
    sagas = {(each.name, each.version): _Narrator(each) for each in definition.family()}
    unwinding: set[str] = set()
    messages, last_key = [], None
    for place, event in enumerate(events):
        if event.kind == "unwinding":
            unwinding.add(event.id)
        narrator = sagas.get((event.saga, event.version))
        if narrator and (message := narrator.message(event, is_prompt=event.key == last_key)):
            last_key = event.key
            messages.append(attrs.evolve(message, unwinding=bool(unwinding), event=place))
        if event.kind in ("compensated", "abandoned"):
            unwinding.discard(event.id)
    return arranged(messages, [Lifeline("saga", definition.name)])


def choreographed(definition: Definition, events: Iterable[Event]) -> Sequence:
    """Each service does its own work and publishes the outcome, on which the next takes over."""
    narrator, messages, unwinding = _Narrator(definition), [], False
    holder = Lifeline("participant", next(iter(peers(definition)), definition.name))
    for event in events:
        unwinding |= event.kind == "unwinding"
        if (told := narrator.message(event, is_prompt=True)) is None:
            continue
        if event.kind == "sent" and told.receiver != holder:
            holder = told.receiver
            told = attrs.evolve(told, kind="signal", sender=BUS)
        elif event.kind in _PUBLISHED:
            kind = "reply" if told.kind == "note" else told.kind
            told = _message(
                kind, holder, BUS, words.joined(event.name, event.kind.replace("_", " "))
            )
        else:
            told = attrs.evolve(told, kind="note", sender=holder, receiver=holder)
        messages.append(attrs.evolve(told, unwinding=unwinding))
    return arranged(messages, [BUS])


class _Narrator:
    """Turns the events of one saga into messages."""

    def __init__(self, definition: Definition) -> None:
        self.named = definition.named
        self.lock = words.lock(definition)
        self.lifeline = Lifeline("saga", definition.name)
        self.commands = {each.name: each for each in definition.commands()}

    def message(self, event: Event, *, is_prompt: bool) -> Message | None:
        """The message for an event, or None if the event is not shown.

        A reply names its call, unless it `is_prompt`: it comes straight after that call.
        """
        name, kind = event.name or "", event.kind
        spec = self.commands.get(name) or self.named.get(name)
        if kind == "sent" and spec:
            text = _command(spec, undoing=event.is_compensation)
            return _message(
                "undo" if event.is_compensation else "command",
                self.lifeline,
                _lifeline_of(spec),
                *text,
            )
        if kind in _REPLIES and spec:
            sort, answer = _REPLIES[kind]
            reason = event.reason if event.reason != kind else None
            told = words.joined(None if is_prompt else name, answer, reason and f"({reason})")
            return _message(sort, _lifeline_of(spec), self.lifeline, told)
        if kind == "signal":
            return _message("signal", OUTSIDE, self.lifeline, f"signal {name}")
        if kind in ("started", "at_pivot", "moved_back") or event.by == "parent":
            return None
        text = self._remark(event)
        return _message("note", self.lifeline, self.lifeline, *text) if any(text) else None

    def _remark(self, event: Event) -> list[str | None]:
        """The lines of a note about an event that is no command, reply or signal."""
        transition = self.named.get(event.name or "")
        if event.kind == "moved" and transition:
            told = words.joined(transition.name, words.trigger(transition), words.guard(transition))
            final = "pivot passed: no way back" if transition.pivot else None
            if transition.checkpoint:
                final = "checkpoint: all up to here is final"
            return [told if transition.kind == "move" else None, words.update(transition), final]
        if event.kind == "unwinding":
            is_a_failure = event.name and event.reason != "abort"
            return [f"unwinding: {f'{event.name} failed' if is_a_failure else event.reason}"]
        if event.kind in ("completed", "compensated"):
            return [event.kind, f"in {event.state}"]
        if event.kind == "locked" and self.lock:
            return [self.lock]
        if event.kind == "gave_up":
            return [f"gives up on {event.name}"]
        return [narrate(event)]


def _lifeline_of(spec: Transition | Compensation) -> Lifeline:
    """Who receives a call: its participant, or the child saga."""
    if isinstance(spec, Transition) and spec.child:
        return Lifeline("saga", spec.child.name)
    return Lifeline("participant", spec.at or "?")


def _command(spec: Transition | Compensation, *, undoing: bool) -> list[str | None]:
    name = spec.name if spec.command in ("", spec.name) else f"{spec.command} ({spec.name})"
    if undoing or not isinstance(spec, Transition):
        return [f"undo: {name}"]
    return [name, words.items(spec), words.guard(spec), words.interruptible(spec)]


def _message(
    kind: MessageKind, sender: Lifeline, receiver: Lifeline, *texts: str | None
) -> Message:
    return Message(
        kind, sender, receiver, tuple(words.lines(*texts, width=24 if kind == "note" else 40))
    )


def _folded(messages: list[Message]) -> Iterator[Passage]:
    """Group messages, so that retries, loops and items of an `each` are told once with a count."""
    start = 0
    while start < len(messages):
        length, times = 1, 1
        is_an_answer = messages[start].kind in ("reply", "failure")
        for period in () if is_an_answer else range(1, _LONGEST_REPEAT + 1):
            if start + period < len(messages) and messages[start + period] == messages[start]:
                count = _repeats(messages, start, period)
                if count > 1 and count * period > max(length * times, 2):
                    length, times = period, count
        yield Passage(messages[start : start + length], times)
        start += length * times


def _repeats(messages: list[Message], start: int, period: int) -> int:
    """How often the `period` messages at `start` come in a row."""
    end = start + period
    while end < len(messages) and messages[end] == messages[end - period]:
        end += 1
    return (end - start) // period
