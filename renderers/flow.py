"""The `flow` view: steps run down the page, and their compensations run back up beside them."""

from sagafsm.definition import Definition, Transition
from sagafsm.definition.graph import Arc, always_taken

from . import words
from .ladder import grid
from .model import Arrow, ArrowRole, Box, BoxRole, Diagram, Key
from .routes import Routes, cancel_reaches_child, is_batch, leaves_traces, undone_parts
from .unwinding import END, ways_back
from .ways import Ways

STUCK: Key = ("stuck",)


def flow_diagram(definition: Definition, *, as_child: bool = False, prefix: str = "") -> Diagram:
    return _FlowBuilder(Routes(definition, as_child=as_child), prefix).diagram


def has_box(transition: Transition) -> bool:
    """Whether a transition gets a box. A plain move, wait or timer is only an arrow."""
    is_final = transition.pivot or transition.checkpoint
    return transition.makes_calls or is_final or transition.compensation is not None


class _FlowBuilder:
    """Builds the diagram: the forward boxes, their arrows, the rungs, and then the way back."""

    def __init__(self, routes: Routes, prefix: str) -> None:
        self.routes, self.definition = routes, routes.definition
        name, caption = self.definition.name, words.caption(self.definition)
        self.diagram = Diagram(name, "flow", prefix, caption)
        self.boxes, self.ways = self.diagram.box_of, Ways(self.diagram)
        self.back, self.forks = ways_back(routes)
        """Where unwinding goes first from each state, and the choices of each fork."""
        self._way_back_keys: list[Key] = []
        self._linked_count = 0
        """How many boxes of the way back have got their onward arrows."""
        self._spine = set(map(id, routes.spine))

        start = self.diagram.box(("start",), "start", []) if routes.starts else None
        for state in routes.order:
            self._add_boxes(state)
        self._place = self._reading_places()
        for state in routes.starts:
            assert start is not None
            target = self.boxes["state", state]
            _put_on_spine(self.ways.add(("started", state), start, target, "forward", []))
        for state in routes.order:
            for arc in routes.arcs[state]:
                self._add_forward(arc)
        for arc in routes.never:
            self._add_never(arc)
        for state in routes.order:
            self._add_failures(state)
        self._link_ways_back()
        self._add_cancels()
        self._add_stuck_compensations()
        self.ways.write_labels()
        self._lay_out()

    def _add_boxes(self, state: str) -> None:
        """Add the boxes of a state and its steps. A state that only runs a step shares its box."""
        node, exits = self.definition.nodes[state], self.definition.exits[state]
        key, title = ("state", state), words.lines(node.label) or words.lines(state)
        is_only_a_step = len(exits) == 1 and always_taken(exits[0]) and has_box(exits[0])
        if node.abort and not exits and state in self.back:
            self.diagram.box(key, "abort", title, ["abort"])
        elif node.final:
            ending = "abort" if node.abort else "completed"
            notes = [] if title == [ending] else [ending]
            self.diagram.box(key, "compensated" if node.abort else "completed", title, notes)
        elif any(not each.is_immediate for each in exits):
            self.diagram.box(key, "wait", title, ["waits"])
        elif any(each.when for each in exits):
            self.diagram.box(key, "choice", words.lines(node.label, width=16) or title)
        elif not is_only_a_step:
            self.diagram.box(key, "state", title, [] if exits else ["no way out"])
        for transition in filter(has_box, exits):
            box = self._step_box(transition, transition.target(state))
            self.boxes.setdefault(key, box)

    def _reading_places(self) -> dict[Box, int]:
        """Number the forward boxes from the top down.

        A step with several sources comes after the last of them that leads forward to its target.
        """
        order = {self.diagram.boxes[0]: (-1, 0)} if self.routes.starts else {}
        for place, state in enumerate(self.routes.order):
            order.setdefault(self.boxes["state", state], (place, 0))
            for arc in self.routes.arcs[state]:
                box = self.boxes.get(("step", arc.transition.name, arc.target))
                if box and not arc.failed and not (box in order and self.routes.is_backward(arc)):
                    order[box] = (place, 1)
        return {box: place for place, box in enumerate(sorted(order, key=order.__getitem__))}

    def _step_box(self, transition: Transition, target: str) -> Box:
        key = ("step", transition.name, target)
        if key not in self.boxes:
            role: BoxRole = "pivot" if transition.pivot else "step"
            notes = words.lines(
                "in parallel: all must succeed" if transition.members else words.worker(transition),
                words.items(transition),
                words.update(transition),
                words.interruptible(transition),
                *words.finality(transition),
                None if transition.undo else "needs no undo",
            )
            box = self._transition_box(key, role, words.lines(transition.name), notes)
            for part in transition.members:
                notes = words.lines(words.worker(part), *words.of_a_member(part))
                self.diagram.part(box, ("step", part.name, target), words.lines(part.name), notes)
        return self.boxes[key]

    def _transition_box(self, key: Key, role: BoxRole, title: list[str], notes: list[str]) -> Box:
        """The box of a step or its undo. Its id names the target only if there are several."""
        targets = {target for _, target in self.definition.named[key[1]].edges}
        known_as = key if len(targets) > 1 else key[:2]
        return self.diagram.box(key, role, title, notes, known_as=known_as)

    def _add_forward(self, arc: Arc) -> None:
        transition, entry = arc.transition, self.boxes["state", arc.source]
        box = self.boxes.get(("step", transition.name, transition.target(arc.source)), entry)
        on_spine, text = id(arc) in self._spine, []
        if not arc.failed:
            named = words.joined(
                None if box is not entry else transition.name, words.trigger(transition), by="\n"
            )
            update = None if has_box(transition) else words.update(transition)
            condition = words.condition(self.definition, arc)
            text = words.lines(named, condition, update, width=words.LABEL_WIDTH)
        arrows, add, target = [], self.ways.add, self.boxes["state", arc.target]
        if box is not entry and (on_spine or not arc.failed):
            arrows.append(add(("chosen", transition.name, arc.source), entry, box, "forward", text))
        key: Key = ("moved", transition.name, arc.source)
        if arc.failed:
            key = ("otherwise", transition.name, arc.source, arc.target)
            text = words.lines(words.failure(arc), _clean_up(transition))
            arrows.append(add(key, box, target, "otherwise", text))
        elif has_box(transition):
            arrows.append(add(key, box, target, "forward", ["runs again"] if box is target else []))
        else:
            signal = transition.name if words.is_only_a_signal(transition) else None
            arrows.append(add(key, box, target, "forward", text, signal=signal))
        for arrow in arrows if on_spine else ():
            _put_on_spine(arrow)

    def _add_never(self, arc: Arc) -> None:
        key, text = ("never", arc.transition.name, arc.source), [arc.transition.name, "never taken"]
        source, target = self.boxes["state", arc.source], self.boxes["state", arc.target]
        self.ways.add(key, source, target, "never", words.lines(*text))

    def _add_failures(self, state: str) -> None:
        """Add the arrows by which an instance in this state begins to unwind, or gets stuck."""
        exits, entry = self.definition.exits[state], self.boxes["state", state]
        if entry.role == "abort":
            self.ways.add(("abort", state), entry, self._way_back(self.back[state]), "undo", [])
        elif state in self.back and (entry.role == "wait" or not exits):
            text = "cancelled" if exits else "its parent unwinds"
            if exits and self.definition.deadline is not None:
                text = "cancelled or out of time"
            self.ways.add(
                ("cancel", state), entry, self._way_back(self.back[state]), "fails", [text]
            )
        if entry.role == "choice" and not any(map(always_taken, exits)):
            self._get_stuck(entry, "no guard passes")
        for transition in (each for each in exits if each.makes_calls):
            box = self.boxes["step", transition.name, transition.target(state)]
            if transition.pivot:
                self._get_stuck(box, "child is stuck" if transition.child else "in doubt")
            if state in self.routes.paths.after and not _always_goes_on(transition):
                self._get_stuck(box, "fails")
            if state in self.back and not _always_goes_on(transition):
                self._add_rungs(transition, state, box)

    def _add_rungs(self, transition: Transition, state: str, box: Box) -> None:
        """The arrows from a step that fails before the pivot, to where unwinding begins."""
        without_effect, with_effect = "fails", "in doubt"
        if is_batch(transition):
            without_effect = with_effect = "any fails"
        elif not transition.atomic and leaves_traces(transition):
            without_effect, with_effect = "unavailable", "rejected or in doubt"
        elif transition.otherwise:
            without_effect = "other failure"
        if cancel_reaches_child(transition):
            without_effect += " or cancelled"
        has_traces = leaves_traces(transition) and not transition.pivot
        if not (has_traces and is_batch(transition)):
            target = self._way_back(self.back[state])
            self.ways.add(("fails", transition.name, state), box, target, "fails", [without_effect])
        if has_traces:
            target = self._way_back(("undo", transition.name, transition.target(state)))
            role: ArrowRole = "fails" if is_batch(transition) else "doubt"
            self.ways.add(("doubt", transition.name, state), box, target, role, [with_effect])

    def _add_cancels(self) -> None:
        """Add a "cancelled" rung where no failure leads back, as `otherwise` takes them all."""
        for arc in reversed(self.routes.paths.arcs):
            whole = arc.transition
            if arc.failed or arc.source not in self.back or not _always_goes_on(whole):
                continue
            is_undone = undone_parts(whole) and not whole.pivot
            key = ("undo", whole.name, arc.target) if is_undone else self.back[arc.source]
            if cancel_reaches_child(whole) if whole.pivot else key not in self.boxes:
                box = self.boxes["step", whole.name, arc.target]
                way = ("cancel", whole.name, arc.source)
                self.ways.add(way, box, self._way_back(key), "fails", ["cancelled"])
                self._link_ways_back()

    def _way_back(self, key: Key) -> Box:
        """A box of the way back. It is made on demand, so only what unwinding reaches is drawn."""
        if key in self.boxes:
            return self.boxes[key]
        if key == END:
            return self.diagram.box(key, "compensated", ["compensated"])
        self._way_back_keys.append(key)
        if key[0] == "fork":
            return self.diagram.box(key, "junction", [])
        transition = self.definition.named[key[1]]
        if transition.members:
            title = words.lines(f"undo {transition.name}")
            box = self._transition_box(key, "undo", title, ["all that may have happened"])
            for part in undone_parts(transition):
                texts = words.lines(words.undo_name(part)), words.lines(words.undo_worker(part))
                self.diagram.part(box, ("undo", part.name, key[2]), *texts)
            return box
        undoes = f"undoes {transition.name}" if transition.compensation else None
        notes = words.lines(words.undo_worker(transition), undoes, width=44)
        if is_batch(transition):
            notes.append("each that may have happened")
        return self._transition_box(key, "undo", words.lines(words.undo_name(transition)), notes)

    def _link_ways_back(self) -> None:
        """Give each new box of the way back its onward arrows, which may add more boxes."""
        while self._linked_count < len(self._way_back_keys):
            key = self._way_back_keys[self._linked_count]
            self._linked_count += 1
            if key[0] == "fork":
                onward = self.forks[key]
            else:
                edges = self.definition.named[key[1]].edges
                sources = (start for start, end in edges if end == key[2] and start in self.back)
                onward = list(dict.fromkeys(self.back[source] for source in sources))
            for each in onward:
                self.ways.add((*key, *each), self.boxes[key], self._way_back(each), "undo", [])

    def _get_stuck(self, source: Box, text: str) -> Arrow:
        """Add an arrow to the one "stuck" box."""
        if STUCK not in self.boxes:
            notes = ["needs a person"]
            if any(each.child for each in self.definition.named.values()):
                notes.append("also while a child is stuck")
            self.diagram.box(STUCK, "stuck", ["stuck"], notes)
        return self.ways.add((*STUCK, source.id), source, self.boxes[STUCK], "stuck", [text])

    def _add_stuck_compensations(self) -> None:
        """Add one arrow to "stuck" that stands for the failure of any compensation."""
        steps = {
            self.boxes["step", *key[1:]]: key for key in self._way_back_keys if key[0] == "undo"
        }
        if steps:
            last = max(steps, key=lambda step: (step.spine, self._place[step]))
            self._get_stuck(self.boxes[steps[last]], "any undo fails").from_lane = True

    def _lay_out(self) -> None:
        boxes, undos, forks = self.boxes, {}, {}
        for key in self._way_back_keys:
            if key[0] == "undo":
                undos[boxes["step", *key[1:]]] = boxes[key]
            else:
                forks[boxes["state", key[1]]] = boxes[key]
        grid.place(self.diagram, list(self._place), undos, forks)


def _put_on_spine(arrow: Arrow) -> None:
    arrow.spine = arrow.source.spine = arrow.target.spine = True


def _always_goes_on(transition: Transition) -> bool:
    """Whether it has an `otherwise` for every reason, so that its failure never unwinds."""
    return any(reason is None for reason, _ in transition.otherwise)


def _clean_up(transition: Transition) -> str | None:
    """A remark on what is undone before an `otherwise` route is taken."""
    if not leaves_traces(transition):
        return None
    if is_batch(transition):
        return "(undone first)"
    name = words.undo_name(transition)
    return f"({name} first, if in doubt)" if transition.atomic else f"({name} first)"
