"""The old and the new saga in one diagram, with the changes marked in words, lines and colours.

It shows states and transitions as they are declared. The `flow` view would not do: its ways back
are worked out from one definition, and would be true of neither if two were merged.
"""

from collections.abc import Sequence

from sagafsm.comparison.model import Change, Comparison, SagaChanges, Verb, written
from sagafsm.core.edits import Subject
from sagafsm.definition import Definition, Node
from sagafsm.definition.graph import Arc
from sagafsm.rendering import Mark

from .. import words
from ..model import ArrowRole, Box, BoxRole, Diagram, Key
from ..routes import Routes
from .folding import MOST_MARKED, UNCHANGED, UNSAFE, fold

_SIGNS = {"added": "+", "removed": "−"}
_EMPHASES = {
    "added": Mark(colour="green", line="thick"),
    "removed": Mark(colour="red", line="dotted"),
    "changed": Mark(colour="amber", line="dashed"),
}
_LONGEST_TAG = 100
_MOST_TOLD = 4
"""If more fields or members of one part have changed, they are only named."""


def changes_diagram(comparison: Comparison, most_marked: int = MOST_MARKED) -> Diagram:
    """All the changed sagas, side by side, with at most so many marked boxes and arrows."""
    whole = Diagram("changes", "states")
    for number, saga in enumerate(comparison.sagas):
        prefix = f"saga{number + 1}_" if number else ""
        part = _Builder(saga, prefix, is_alone=len(comparison.sagas) == 1).diagram
        whole.boxes += part.boxes
        whole.arrows += part.arrows
    if not comparison.sagas:
        whole.box(("nothing",), "state", ["No changes"]).emphasis = UNCHANGED
    fold(whole, most_marked)
    return whole


def _tags(changes: Sequence[Change], *, titled: bool = False) -> list[str]:
    """The changes in short. The picture itself shows what an added or removed part is."""
    edits, others = [], []
    for change in changes:
        is_told = change.verb == "changed" or change.about.kind == "saga"
        text = written(change.text) if is_told else change.verb
        text = text if len(text) <= _LONGEST_TAG else text[: _LONGEST_TAG - 3] + "..."
        if titled and change.title != "saga":
            is_brief = change.verb == "changed" and len(changes) > _MOST_TOLD
            text = written(change.title) + ("" if is_brief else f": {text}")
        if len(text) > words.WIDTH:
            text = text.replace(" → ", "\n→ ", 1)
        text += UNSAFE * change.is_unsafe
        if change.verb == "changed":
            edits.append(text)
        else:
            others.append(f"{_SIGNS[change.verb]} {text}")
    bullets = [f"• {each}" for each in dict.fromkeys(edits)] if len(edits) > 1 else edits
    return words.lines(*others, "changed:" if edits else None, *bullets)


def _emphasis(changes: Sequence[Change], verb: Verb | None = None) -> Mark:
    """The line says what happened to a part. Red says that it is gone, or that this is unsafe."""
    if not (changes or verb):
        return UNCHANGED
    mark = _EMPHASES[verb or "changed"]
    return Mark(colour="red", line=mark.line) if any(c.is_unsafe for c in changes) else mark


class _Builder:
    """Builds the diagram of one saga."""

    def __init__(self, saga: SagaChanges, prefix: str, *, is_alone: bool) -> None:
        self.diagram = Diagram("changes", "states", prefix)
        self._changes: dict[tuple[str, str], list[Change]] = {}
        for change in saga.changes:
            kind, name, option = change.about
            kind = "undo" if option.startswith("compensation") else kind
            for each in change.states or [name]:
                key = ("saga", "") if kind in ("saga", "field") else (kind, each)
                self._changes.setdefault(key, []).append(change)
        own = self._changes.get(("saga", ""), [])
        if is_alone and not own:
            self._heading = self.diagram.box(("start",), "start", [])
        else:
            title = words.lines(f"Saga {written(saga.title)}")
            self._heading = self.diagram.box(("start",), "step", title)
        self._heading.tags = _tags(own, titled=True)
        whole = next((each.verb for each in own if each.about == Subject("saga")), None)
        self._heading.emphasis = _emphasis(own, whole)
        if saga.new:
            nothing = Definition("", 0, None, (), ())
            self._old = Routes(saga.old or nothing, all_taken=True)
            self._new = Routes(saga.new, all_taken=True)
            self._add_states()
            self._add_transitions()
            self._add_compensations()

    def _add_states(self) -> None:
        old, new = self._old.definition.nodes, self._new.definition.nodes
        on_spine = {*self._new.starts[:1], *(arc.target for arc in self._new.spine)}
        for name in dict.fromkeys([*self._new.order, *self._old.order]):
            node, changes = new.get(name) or old[name], self._changes.get(("state", name), [])
            title = words.lines(node.label) or words.lines(name)
            box = self.diagram.box(("state", name), _role(node), title, ["abort"] * node.abort)
            verb: Verb | None = "removed" if name not in new else None if name in old else "added"
            box.tags, box.emphasis = _tags(changes), _emphasis(changes, verb)
            box.spine = name in on_spine
        for name in self._new.starts:
            arrow = self.diagram.arrow(
                ("started", name), self._heading, self._box(name), "forward", []
            )
            arrow.emphasis, arrow.spine, self._heading.spine = UNCHANGED, True, True

    def _box(self, state: str) -> Box:
        return self.diagram.box_of["state", state]

    def _add_transitions(self) -> None:
        old, new = (
            {_key(arc): arc for state in routes.order for arc in routes.arcs[state]}
            for routes in (self._old, self._new)
        )
        spine = set(map(_key, self._new.spine))
        for key, arc in {**old, **new}.items():
            verb: Verb | None = "removed" if key not in new else None if key in old else "added"
            tags, changes = self._remarks(arc, verb)
            label = _label(arc, changes, is_gone=verb == "removed")
            role: ArrowRole = "otherwise" if arc.failed else "forward"
            ends = self._box(arc.source), self._box(arc.target)
            arrow = self.diagram.arrow(key, *ends, role, [*label, *tags])
            arrow.emphasis, arrow.spine = _emphasis(changes, verb), key in spine
            arrow.backward = (self._new if key in new else self._old).is_backward(arc)

    def _remarks(self, arc: Arc, verb: Verb | None) -> tuple[list[str], list[Change]]:
        """What to write on an arrow, and the changes that this tells of."""
        name = arc.transition.name
        own = self._changes.get(("transition", name), [])
        route = "otherwise" if arc.failed else "edges"
        tags, changes = [], []
        if whole := [each for each in own if not each.about.option]:
            return _tags(whole), whole
        if verb:
            # It is the way which has gone that can strand an instance.
            changes = [each for each in own if each.about.option == route and verb == "removed"]
            unsafe = UNSAFE * any(each.is_unsafe for each in changes)
            tags = [f"{_SIGNS[verb]} {'new' if verb == 'added' else 'old'} route{unsafe}"]
        if arc.failed or verb == "removed":
            return tags, changes
        own = [each for each in own if each.about.option not in ("edges", "otherwise")]
        earlier = self._old.definition.named.get(name)
        members = dict.fromkeys(p.name for t in (arc.transition, earlier) if t for p in t.members)
        inner = [each for part in members for each in self._changes.get(("transition", part), ())]
        return [*tags, *_tags(own), *_tags(inner, titled=True)], [*own, *inner]

    def _add_compensations(self) -> None:
        """Only those that have changed are drawn, each as an arrow back over its transition."""
        old, new = self._old.definition.named, self._new.definition.named
        for name, part in {**old, **new}.items():
            changes = self._changes.get(("undo", name), [])
            if name not in new:
                changes = self._changes["transition", name]
            undo = part.compensation or (old[name].compensation if name in old else None)
            if not (changes and undo):
                continue
            text = [*words.lines(f"undo: {undo.name}"), *_tags(changes)]
            routes = self._new if name in new else self._old
            for source, target in part.edges:
                ends = self._box(target), self._box(source)
                arrow = self.diagram.arrow(("undo", name, source), *ends, "undo", list(text))
                arrow.emphasis = _emphasis(changes, changes[0].verb)
                arrow.backward = routes.place[source] < routes.place[target]


def _role(node: Node) -> BoxRole:
    return "compensated" if node.abort else "completed" if node.final else "state"


def _key(arc: Arc) -> Key:
    ends = arc.transition.name, arc.source, arc.target
    return ("otherwise", *ends, *filter(None, [arc.reason])) if arc.failed else ("moved", *ends)


def _label(arc: Arc, changes: Sequence[Change], *, is_gone: bool) -> list[str]:
    """What an arrow is, leaving out what its marks say."""
    transition = arc.transition
    if arc.failed:
        return words.lines(f"{transition.name} {words.failure(arc)}")
    if is_gone:
        return words.lines(transition.name)
    details = {
        "child" if transition.child else "at": words.worker(transition),
        "after": words.trigger(transition, " "),
        "when": words.guard(transition),
        "members": f"{len(transition.members)} in parallel" if transition.members else None,
        "pivot": "pivot" * transition.pivot,
        "checkpoint": "checkpoint" * transition.checkpoint,
    }
    told = {each.about.option for each in changes if each.about.name == transition.name}
    return words.lines(transition.name, *(details[each] for each in details if each not in told))
