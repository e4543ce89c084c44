"""The turns of a run: its events, each with the circumstances that a reader needs to follow it.

`sequence` makes a short message of a turn, and `explanations` a sentence. Both only report what the
history says has happened, so neither holds a saga rule.
"""

from collections.abc import Iterable, Iterator
from typing import Literal

import attrs

from sagafsm.core.keys import call_key, split_key
from sagafsm.core.records import EntryKind, counterpart
from sagafsm.core.status import HistoryReader
from sagafsm.definition import Compensation, Definition, Transition
from sagafsm.views import Event

Cause = Literal["parent", "abort", "deadline", "cancel", "failure"]
_MOST_LISTED = 4
_SILENCES = ("timeout", "interrupted", "crash", "shutdown", "connection_lost")
_ENDS_A_REST = ("signal", "cancel", "deadline", "dead_letter", "abandoned")


@attrs.frozen(eq=False)
class Turn:
    """An event, or with the kind "waits" the rest in the state to which that event has led."""

    kind: EntryKind | Literal["waits"]
    event: Event
    place: int
    """The event's place in the run."""
    saga: Definition
    is_child: bool
    spec: Transition | Compensation | None
    """What the event names. None if it names nothing, or what an edit has removed."""
    transition: Transition | None
    """The same, but for a compensation the transition that it undoes."""
    failure: Event | None
    """The last failure of the call that it is about. For sending an undo, that call is the step."""
    is_in_doubt: bool
    """Whether that call may have had its effect, although it has not succeeded."""
    following: Event | None
    """The instance's next event."""
    cause: Cause | None
    """Why the instance unwinds, once it does."""
    has_undone: bool
    has_checkpoint: bool
    standing: tuple[Transition, ...]
    """When it ends as compensated: the steps that may have happened, and have no compensation."""

    @property
    def state(self) -> str:
        """The label of the state that the instance is in."""
        node = self.saga.nodes.get(self.event.state)
        return node.label if node and node.label.strip() else self.event.state

    @property
    def is_silence(self) -> bool:
        """Whether a call is in doubt because no reply has come."""
        return self.kind == "doubt" and self.event.reason in _SILENCES

    @property
    def is_tried_again(self) -> bool:
        return self.following is None or self.following.kind != "gave_up"

    @property
    def signals(self) -> list[str]:
        return [each.name for each in self.saga.exits[self.event.state] if each.kind == "wait"]

    @property
    def timers(self) -> list[Transition]:
        return [each for each in self.saga.exits[self.event.state] if each.is_timer]


def turns(definition: Definition, events: Iterable[Event]) -> Iterator[Turn]:
    """The turns of an instance and its children. Events of other sagas are passed over."""
    run = list(events)
    sagas = {(each.name, each.version): each for each in definition.family()}
    readers: dict[str, _Reader] = {}
    for place, (event, following) in enumerate(zip(run, _following(run), strict=True)):
        if saga := sagas.get((event.saga, event.version)):
            if event.id not in readers:
                readers[event.id] = _Reader(saga, root=next(iter(readers.values()), None))
            turn = readers[event.id].read(event, place, following)
            yield turn
            if _comes_to_rest(saga, event, following):
                yield attrs.evolve(turn, kind="waits")


def _following(events: list[Event]) -> list[Event | None]:
    """For each event, the next one of the same instance."""
    found: list[Event | None] = []
    next_of: dict[str, Event] = {}
    for event in reversed(events):
        found.append(next_of.get(event.id))
        next_of[event.id] = event
    return found[::-1]


def _comes_to_rest(saga: Definition, event: Event, following: Event | None) -> bool:
    """Whether the instance enters a state, and does nothing until a signal or a timer comes."""
    if event.kind not in ("started", "locked", "moved", "otherwise"):
        return False
    if all(each.is_immediate for each in saga.exits.get(event.state, ())):
        return False
    if following is None or following.kind in _ENDS_A_REST:
        return event.kind != "started" or saga.lock is None  # Its locks come first.
    taken = saga.named.get(following.name or "")
    return taken is not None and taken.is_timer and following.kind != "stuck"


class _Reader:
    """Remembers what has happened to one instance."""

    def __init__(self, saga: Definition, root: "_Reader | None") -> None:
        self._saga, self._root = saga, root
        self._history = HistoryReader()
        self._undoing = {
            each.compensation.name: each for each in saga.named.values() if each.compensation
        }
        self._failure_by_key: dict[str, Event] = {}
        self._failure_by_name: dict[str | None, Event] = {}
        self._standing: dict[str, Transition] = {}
        self._cause: Cause | None = None
        self._cancel: Event | None = None
        self._has_undone = self._has_checkpoint = False

    def read(self, event: Event, place: int, following: Event | None) -> Turn:
        name = event.name or ""
        transition = self._undoing.get(name) or self._saga.named.get(name)
        self._remember(event, transition)
        failure = self._failure_behind(event)
        is_in_doubt = failure is not None and failure.key in self._history.keys_in_doubt
        if transition and (event.kind == "succeeded" or is_in_doubt):
            self._note_if_standing(transition)
        return Turn(
            kind=event.kind,
            event=event,
            place=place,
            saga=self._saga,
            is_child=self._root is not None,
            spec=transition and transition.spec(undoing=name in self._undoing),
            transition=transition,
            failure=failure,
            is_in_doubt=is_in_doubt,
            following=following,
            cause=self._cause,
            has_undone=self._has_undone,
            has_checkpoint=self._has_checkpoint,
            standing=tuple(self._standing.values()) if event.kind == "compensated" else (),
        )

    def _remember(self, event: Event, transition: Transition | None) -> None:
        kind = event.kind
        self._history.read(kind, event.key, final=event.final)
        if kind in ("rejected", "unavailable", "doubt") and event.key:
            self._failure_by_key[event.key] = self._failure_by_name[event.name] = event
            self._has_undone |= bool(transition and transition.child)  # It has undone itself.
        elif kind in ("succeeded", "late_success") and event.key:
            self._failure_by_key.pop(event.key, None)
            self._has_undone |= event.is_compensation
        elif kind == "cancel":
            self._cancel = event
        elif kind == "unwinding":
            self._cause = self._cause_of(event)
        elif kind == "moved" and transition and transition.checkpoint:
            self._has_checkpoint, self._has_undone = True, False
            self._standing.clear()

    def _cause_of(self, event: Event) -> Cause:
        node = self._saga.nodes.get(event.state)
        if self._cancel and self._cancel.by == "parent":
            return "parent"
        if event.name is None:
            return "deadline" if event.reason == "deadline" else "cancel"
        return "abort" if node and node.abort else "failure"

    def _failure_behind(self, event: Event) -> Event | None:
        if event.key is None:
            return self._failure_by_name.get(event.name)
        if event.kind == "sent" and event.is_compensation and (parts := split_key(event.key)):
            return self._failure_by_key.get(call_key(parts.uid, counterpart(parts.number)))
        return self._failure_by_key.get(event.key)

    def _note_if_standing(self, step: Transition) -> None:
        """A child's step that nothing undoes stands for the whole run too."""
        if not step.can_be_undone and not step.pivot:
            self._standing[step.name] = step
            if self._root:
                self._root._note_if_standing(step)


def listed(texts: Iterable[str], last: str) -> str:
    """Such as "a, b or c", where `last` is "or". Of a long list, only the first are named."""
    found = list(texts)
    if len(found) > _MOST_LISTED:
        found[_MOST_LISTED - 1 :] = [f"{len(found) - _MOST_LISTED + 1} others"]
    return f" {last} ".join(filter(None, [", ".join(found[:-1]), *found[-1:]]))
