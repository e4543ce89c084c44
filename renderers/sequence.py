"""The `sequence` view: who sends what to whom, read from the events of a run.

`orchestrated` and `choreographed` make messages of the turns of a run. `arranged` lays those out.
"""

import itertools
from collections.abc import Iterable, Iterator
from typing import Literal

import attrs

from sagafsm.core.handover import peers
from sagafsm.definition import Compensation, Definition, Transition
from sagafsm.views import Event

from . import words
from .notes import note
from .turns import Turn, turns

MessageKind = Literal["command", "undo", "reply", "failure", "signal", "note"]
_LONGEST_REPEAT = 16
_PUBLISHED = ("succeeded", "rejected", "gave_up", "late_success", "completed", "compensated")
_REPLIES: dict[str, tuple[MessageKind, str]] = {
    "succeeded": ("reply", "ok"),
    "late_success": ("reply", "ok, but late"),
    "pending": ("reply", "will answer later"),
    "rejected": ("failure", "rejected"),
    "unavailable": ("failure", "unavailable"),
    "doubt": ("failure", "error"),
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
    turn: Turn | None = attrs.field(default=None, eq=False)
    """What it tells of."""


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
    unwinding: set[str] = set()
    messages, last_key = [], None
    for turn in turns(definition, events):
        event = turn.event
        if turn.kind == "unwinding":
            unwinding.add(event.id)
        if message := _message_for(turn, is_prompt=event.key == last_key):
            last_key = event.key
            messages.append(attrs.evolve(message, unwinding=bool(unwinding), turn=turn))
        if turn.kind in ("compensated", "abandoned"):
            unwinding.discard(event.id)
    return arranged(messages, [Lifeline("saga", definition.name)])


def choreographed(definition: Definition, events: Iterable[Event]) -> Sequence:
    """Each service does its own work and publishes the outcome, on which the next takes over."""
    messages = []
    holder = Lifeline("participant", next(iter(peers(definition)), definition.name))
    for turn in turns(definition, events):
        if (told := _message_for(turn, is_prompt=True)) is None:
            continue
        if turn.kind == "sent" and told.receiver != holder:
            holder = told.receiver
            told = attrs.evolve(told, kind="signal", sender=BUS)
        elif turn.kind in _PUBLISHED:
            kind = "reply" if told.kind == "note" else told.kind
            text = words.joined(turn.event.name, turn.kind.replace("_", " "))
            told = _message(kind, holder, BUS, text)
        else:
            told = attrs.evolve(told, kind="note", sender=holder, receiver=holder)
        messages.append(attrs.evolve(told, unwinding=turn.cause is not None))
    return arranged(messages, [BUS])


def _message_for(turn: Turn, *, is_prompt: bool) -> Message | None:
    """The message for a turn, or None if the turn is not shown.

    A reply names its call, unless it `is_prompt`: it comes straight after that call.
    """
    event, kind, spec = turn.event, turn.kind, turn.spec
    saga = Lifeline("saga", turn.saga.name)
    if kind == "sent" and spec:
        text = _command(spec, undoing=event.is_compensation)
        sort: MessageKind = "undo" if event.is_compensation else "command"
        return _message(sort, saga, _lifeline_of(spec), *text)
    if kind in _REPLIES and spec and not turn.is_silence:
        sort, answer = _REPLIES[kind]
        if kind == "rejected" and isinstance(spec, Transition) and spec.child:
            answer = "turned back"
        reason = event.reason if event.reason not in (kind, "error", "abort") else None
        undoes_a_child = event.is_compensation and isinstance(spec, Transition)
        call = f"undo of {event.name}" if undoes_a_child else event.name
        told = words.joined(None if is_prompt else call, answer, reason and f"({reason})")
        doubt = "it may have happened" if kind == "doubt" else None
        return _message(sort, _lifeline_of(spec), saga, words.joined(told, doubt, by=": "))
    if kind == "signal":
        return _message("signal", OUTSIDE, saga, f"signal {event.name}")
    if kind in ("started", "at_pivot", "moved_back") or (turn.is_child and kind == "cancel"):
        return None
    if kind == "cancel":
        return _message("signal", OUTSIDE, saga, words.joined("cancel", event.by, by=" by "))
    text = note(turn)
    return _message("note", saga, saga, *text) if any(text) else None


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
        turn = messages[start].turn
        is_an_answer = messages[start].kind in ("reply", "failure") or (turn and turn.is_silence)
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
