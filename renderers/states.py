"""The `states` view: states are boxes, and steps and compensations are arrows."""

from sagafsm.definition import Definition, Node, Transition
from sagafsm.definition.graph import Arc

from . import words
from .model import ArrowRole, BoxRole, Diagram, Key
from .routes import Routes, leaves_traces, undone_parts
from .ways import Ways


def states_diagram(definition: Definition, *, as_child: bool = False, prefix: str = "") -> Diagram:
    routes = Routes(definition, as_child=as_child)
    diagram = Diagram(definition.name, "states", prefix, words.caption(definition))
    on_spine = {*routes.starts[:1], *(arc.target for arc in routes.spine)}
    spine = set(map(id, routes.spine))
    start = diagram.box(("start",), "start", []) if routes.starts else None
    boxes, ways = {}, Ways(diagram)
    for name in routes.order:
        node = definition.nodes[name]
        title = words.lines(node.label) or words.lines(name)
        notes = ["abort"] if node.abort else []
        boxes[name] = diagram.box(("state", name), _role(node), title, notes)
        boxes[name].spine = name in on_spine
    for name in routes.starts:
        assert start is not None
        start.spine = True
        ways.add(("started", name), start, boxes[name], "forward", []).spine = True

    arcs = [arc for name in routes.order for arc in routes.arcs[name]]
    for arc in arcs:
        transition, source, target = arc.transition, boxes[arc.source], boxes[arc.target]
        if arc.failed:
            key: Key = ("otherwise", transition.name, arc.source, arc.target)
            text = words.lines(f"{transition.name} {words.failure(arc)}", width=24)
            arrow = ways.add(key, source, target, "otherwise", text)
        else:
            role: ArrowRole = "pivot" if arc.is_irreversible else "forward"
            text = _forward_lines(arc, words.condition(routes.definition, arc))
            key = ("moved", transition.name, arc.source)
            signal = transition.name if words.is_only_a_signal(transition) else None
            arrow = ways.add(key, source, target, role, text, signal=signal, alone=not signal)
        arrow.spine |= id(arc) in spine
        arrow.backward = routes.is_backward(arc)
    for arc in routes.never:
        text = [*_forward_lines(arc, words.guard(arc.transition)), "never taken"]
        key = ("never", arc.transition.name, arc.source)
        arrow = ways.add(key, boxes[arc.source], boxes[arc.target], "never", text)
        arrow.backward = routes.is_backward(arc)

    for arc in (arc for arc in arcs if not arc.failed and undone_parts(arc.transition)):
        transition, source = arc.transition, boxes[arc.source]
        key, text = ("undo", transition.name, arc.source), _undo_lines(transition)
        if routes.passes_back(arc):
            arrow = ways.add(key, boxes[arc.target], source, "undo", text, alone=True)
            arrow.backward = not routes.is_backward(arc)
        elif _cleans_up(routes, arc):
            # Nothing unwinds from its target, so the instance has not left the source.
            text = words.lines(f"if {transition.name} fails midway,", width=40) + text
            ways.add(key, source, source, "undo", text)
    ways.write_labels()
    return diagram


def _role(node: Node) -> BoxRole:
    if node.abort:
        return "compensated"
    return "completed" if node.final else "state"


def _cleans_up(routes: Routes, arc: Arc) -> bool:
    """Whether a failure of this arc's transition can set off its own compensations."""
    transition = arc.transition
    can_fail = arc.source in routes.paths.before or bool(transition.otherwise)
    return can_fail and leaves_traces(transition) and not transition.pivot


def _forward_lines(arc: Arc, condition: str | None) -> list[str]:
    transition = arc.transition
    texts = [
        condition and f"{condition}:",
        transition.name,
        words.worker(transition) or words.trigger(transition),
        words.items(transition),
        words.update(transition),
        words.interruptible(transition),
        "in parallel:" if transition.members else None,
    ]
    for part in transition.members:
        texts.append(words.joined("•", part.name, words.worker(part)))
        texts += [f"   {detail}" for detail in words.of_a_member(part)]
    return words.lines(*texts, *words.finality(transition))


def _undo_lines(transition: Transition) -> list[str]:
    named = [
        (part.compensation.name if part.compensation else part.name, words.undo_worker(part))
        for part in undone_parts(transition)
    ]
    if transition.members:
        return words.lines("undo:", *(words.joined("•", *each) for each in named))
    name, worker = named[0]
    return words.lines(f"undo: {name}", worker)
