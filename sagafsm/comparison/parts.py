"""The changes to a saga's settings, states, transitions and compensations."""

from collections.abc import Hashable, Iterable, Iterator
from typing import Any

import attrs

from sagafsm.comparison import options
from sagafsm.comparison.model import Change, Verb, listed, quoted
from sagafsm.core.edits import Subject
from sagafsm.definition import Compensation, Definition, Node, Retry, Transition
from sagafsm.definition.graph import Paths

_KINDS = {"parallel": "parallel block", "subsaga": "sub-saga"}
_EFFECTS = {
    "after": "timers that are set keep their time",
    "since": "timers that are set keep their time",
    "deadline": "instances under way keep the deadline that they started with",
    "lock": "instances under way keep the keys that they started with",
}
_Declared = Definition | Node | Transition | Compensation | Retry


def _options_of(part: _Declared) -> Iterator[tuple[str, Any, Any]]:
    """The name, value and default of each option, with those of its `retry` among them."""
    for field in attrs.fields(type(part)):
        value = getattr(part, field.name)
        if isinstance(value, Retry):
            yield from _options_of(value)
        elif field.name in options.VALUES or field.name in options.FLAGS:
            yield field.name, value, field.default


def _differences(old: _Declared, new: _Declared, usual: str = "") -> Iterator[tuple[str, str]]:
    """Each option that differs, and the words for that. `usual` is the default for `attempts`."""
    for (option, before, _), (_, after, _) in zip(_options_of(old), _options_of(new), strict=True):
        if before is after:
            continue
        if option == "attempts":
            before, after = before or f"{usual} by default", after or f"{usual} by default"
        yield from ((option, text) for text in options.differences(option, before, after))


def _said(part: Node | Transition | Compensation) -> list[str]:
    """The options that a part was given."""
    return [
        options.said(option, value)
        for option, value, default in _options_of(part)
        if value != default and not (option in ("label", "command") and value == part.name)
    ]


def settings(old: Definition, new: Definition) -> Iterator[Change]:
    for option, text in _differences(old, new):
        effect = _EFFECTS.get(option, "")
        yield Change(Subject("saga", option=option), "changed", "saga", text, effect)


def state_title(name: str) -> str:
    return f"state {quoted(name)}"


def states(old: Definition, new: Definition) -> Iterator[Change]:
    for name in {**new.nodes, **old.nodes}:
        before, after = old.nodes.get(name), new.nodes.get(name)
        if before and after:
            for option, text in _differences(before, after):
                yield Change(Subject("state", name, option), "changed", state_title(name), text)
        elif node := before or after:
            verb: Verb = "added" if after else "removed"
            told = _said(attrs.evolve(node, final=False) if node.abort else node) if after else []
            yield Change(Subject("state", name), verb, state_title(name), "; ".join([verb, *told]))


def order(old: Definition, new: Definition) -> Iterator[Change]:
    """The states whose ways out compete in another order, or with a new one ahead of others."""
    for state, exits in new.exits.items():
        earlier = _rivals(old.exits.get(state, ()))
        for group, names in _rivals(exits).items():
            kept = [name for name in earlier.get(group, {}) if name in names]
            if list(names)[: len(kept)] != kept or len(names) > len(kept) + 1:
                words = "tries" if group is None else "of timers that fall due together, prefers"
                was = f"{listed(earlier[group])} → " if group in earlier else ""
                text = f"{words} {was}{listed(names)}, in that order"
                yield Change(Subject("state", state, "order"), "changed", state_title(state), text)


def _rivals(exits: tuple[Transition, ...]) -> dict[Hashable, dict[str, None]]:
    """The groups of a state's exits within which the order declared decides.

    Those that are tried on entering it have the key None. The others are timers that can tie.
    """
    any_can_tie = any(callable(each.after) for each in exits)
    groups: dict[Hashable, dict[str, None]] = {}
    for each in exits:
        if each.kind != "wait":
            tie = (each.since is None, None if any_can_tie or each.since else each.after)
            groups.setdefault(tie if each.is_timer else None, {})[each.name] = None
    return groups


class Transitions:
    """The changes to the transitions of a saga, and to their compensations."""

    def __init__(self, old: Definition, new: Definition) -> None:
        self._old, self._new, self._paths = old, new, Paths(new)
        self._old_blocks, self._new_blocks = (
            {part.name: whole for whole in saga.transitions for part in whole.members}
            for saga in (old, new)
        )

    def changes(self) -> Iterator[Change]:
        for name, after in self._new.named.items():
            before = self._old.named.get(name)
            yield from self._edited(before, after) if before else [self._added(after)]
            yield from _compensation(before, after)
        for name, before in self._old.named.items():
            if name not in self._new.named:
                undo = before.compensation
                text = f"removed, with its compensation {quoted(undo.name)}" if undo else "removed"
                told = [text, f"it was {_outline(before, self._old_blocks.get(name))}"]
                yield Change(Subject("transition", name), "removed", quoted(name), "; ".join(told))

    def _added(self, new: Transition) -> Change:
        told = [f"added, {_outline(new, self._new_blocks.get(new.name))}", *_said(new)]
        effect = self._reach_of_timer(new, dict(new.edges)) if new.is_timer else ""
        about = Subject("transition", new.name)
        return Change(about, "added", quoted(new.name), "; ".join(told), effect)

    def _reach_of_timer(self, timer: Transition, sources: Iterable[str]) -> str:
        waiting = [state for state in sources if state in self._old.nodes]
        if not (waiting and timer.is_timer):
            return ""
        return f"instances that already wait in {listed(waiting)} get it, so it may fire at once"

    def _edited(self, old: Transition, new: Transition) -> Iterator[Change]:
        def change(option: str, text: str, effect: str = "") -> Change:
            about = Subject("transition", new.name, option)
            return Change(about, "changed", quoted(new.name), text, effect)

        if old.kind != new.kind:
            yield change("kind", f"{_kind(old)} → {_kind(new)}")
        was_in, is_in = self._old_blocks.get(old.name), self._new_blocks.get(new.name)
        if (was_in and was_in.name) != (is_in and is_in.name):
            leaves = [f"leaves the parallel block {quoted(was_in.name)}"] if was_in else []
            joins = [f"joins the parallel block {quoted(is_in.name)}"] if is_in else []
            yield change("members", " and ".join(leaves + joins))
        elif was_in and is_in and (old.edges, new.edges) == (was_in.edges, is_in.edges):
            old = attrs.evolve(old, edges=new.edges)  # A block speaks for its members' edges.
        if text := _edge_difference(old, new):
            new_sources = dict(new.edges).keys() - dict(old.edges).keys()
            yield change("edges", text, self._reach_of_timer(new, sorted(new_sources)))
        for option, text in _differences(old, new, self._usual_attempts(is_in or new)):
            effect = _EFFECTS.get(option, "") if old.is_timer and new.is_timer else ""
            if option == "after" and not old.is_timer:
                effect = self._reach_of_timer(new, dict(new.edges))
            elif option == "atomic":
                effect = "a rejection is taken to have had " + ("no" if new.atomic else "some")
                effect += " effect"
            yield change(option, text, effect)

    def _usual_attempts(self, whole: Transition) -> str:
        is_late = whole.pivot or self._paths.runs_after(whole)
        is_early = not whole.pivot and (self._paths.runs_before(whole) or not is_late)
        sides = [False] * is_early + [True] * is_late
        return " or ".join(str(Retry().allowed(patient=patient)) for patient in sides)


def _compensation(old: Transition | None, new: Transition) -> Iterator[Change]:
    before, after, step = old.compensation if old else None, new.compensation, quoted(new.name)

    def change(verb: Verb, undo: Compensation, option: str, text: str, effect: str = "") -> Change:
        about = Subject("transition", new.name, f"compensation.{option}".rstrip("."))
        return Change(about, verb, quoted(undo.name), text, effect)

    if before and after:
        if before.name != after.name:
            yield change("changed", after, "name", f"renamed from {quoted(before.name)}")
        for option, text in _differences(before, after, str(Retry().allowed(patient=True))):
            yield change(
                "changed", after, "address" if option in ("at", "command") else option, text
            )
    elif before:
        yield change("removed", before, "", f"removed, so nothing undoes {step}")
    elif after:
        text = "; ".join([f"added, the compensation of {step}", *_said(after)])
        covered = (
            "calls already made too" if new.kind == "step" else "only instances that come later"
        )
        yield change("added", after, "", text, f"it covers {covered}" if old else "")


def _kind(transition: Transition) -> str:
    return "a " + ("timer" if transition.is_timer else _KINDS.get(transition.kind, transition.kind))


def _edges(edges: Iterable[tuple[str, str]]) -> str:
    sources: dict[str, list[str]] = {}
    for source, target in edges:
        sources.setdefault(target, []).append(source)
    return " and ".join(f"from {listed(sources[end])} to {quoted(end)}" for end in sources)


def _edge_difference(old: Transition, new: Transition) -> str:
    before, after = dict(old.edges), dict(new.edges)
    gone = [(source, target) for source, target in old.edges if after.get(source) != target]
    come = [(source, target) for source, target in new.edges if before.get(source) != target]
    if len(old.edges) == len(new.edges) == len(gone) == 1:
        for end, words in enumerate(("starts from", "leads to")):
            if gone[0][1 - end] == come[0][1 - end]:
                return f"{words} {quoted(gone[0][end])} → {quoted(come[0][end])}"
    told = (("now" if gone else "also", come), ("no longer", gone))
    return "; ".join(f"{words} leads {_edges(edges)}" for words, edges in told if edges)


def _outline(transition: Transition, block: Transition | None) -> str:
    if block:
        return f"{_kind(transition)} in the parallel block {quoted(block.name)}"
    members = f" of {listed(each.name for each in transition.members)}" * bool(transition.members)
    return f"{_kind(transition)}{members} {_edges(transition.edges)}"
