"""Turns a class body into a `Definition`.

Nothing here raises. A mistake becomes a `Flaw`, so that `check` can report all of them at once.
"""

from collections.abc import Iterable, Mapping
from typing import Any

import attrs

from sagafsm.definition import Compensation, Definition, Flaw, Node, Transition
from sagafsm.dsl import notation, options
from sagafsm.dsl.declarations import Declaration
from sagafsm.dsl.notation import Abort, Edge, State

RESERVED = ("definition", "chart")
_RECENT_FLAWS = 20
"""A flaw is compared with this many before it, so that a large class takes linear time."""


@attrs.frozen
class Assignment:
    """One `name = value` in a class body."""

    name: str
    value: Any
    line: int


class Builder:
    """Reads the assignments of one class body, and collects the flaws that it meets."""

    def __init__(self, body: list[Assignment], line: int) -> None:
        self._line = line
        self._flaws: list[Flaw] = []
        self._used_links: set[int] = set()
        self._body = self._without_repeats(body)
        self._names = {id(each.value): each.name for each in self._body}
        self._states = [each for each in self._body if isinstance(each.value, State)]
        self._declared = [each for each in self._body if isinstance(each.value, Declaration)]

    def flaw(self, code: str, message: str, fix: str, line: int) -> None:
        """Record a mistake, unless it has just been recorded."""
        if (flaw := Flaw(code, message, fix, line)) not in self._flaws[-_RECENT_FLAWS:]:
            self._flaws.append(flaw)

    def build(self, class_name: str, settings: dict[str, Any], **facts: Any) -> Definition:
        """`settings` are the class's keywords, which are checked. `facts` are kept as given."""
        accepted = self._valid_options(Assignment(class_name, None, self._line), settings)
        nodes = tuple(map(self._node, self._states))
        transitions = {
            each.name: transition
            for each in self._declared
            if each.value.word not in ("compensation", "parallel")
            and (transition := self._transition(each))
        }
        for each in self._declared:
            if each.value.word == "compensation":
                self._attach_compensation(each, transitions)
        # Exits are tried in the order declared. A block takes the place of its first member.
        places = {name: place for place, name in enumerate(transitions)}
        for each in self._declared:
            if each.value.word == "parallel" and (block := self._parallel(each, transitions)):
                transitions[block.name] = block
                places[block.name] = min(places[member.name] for member in block.members)
        self._report_unused_notation()
        for each in self._declared:
            self._report_unknown_options_and_unnamed_uses(each)
        return Definition(
            **{"name": class_name, "version": 1, **accepted, **facts},
            states=nodes,
            transitions=tuple(sorted(transitions.values(), key=lambda each: places[each.name])),
            flaws=tuple(self._flaws),
            line=self._line,
        )

    def _without_repeats(self, body: list[Assignment]) -> list[Assignment]:
        """The assignments with one name for each part, and one part for each name."""
        kept: dict[str, Assignment] = {}
        named: dict[int, Assignment] = {}
        for each in body:
            is_part = isinstance(each.value, State | Declaration)
            earlier = kept.get(each.name)
            if earlier and (is_part or isinstance(earlier.value, State | Declaration)):
                message = f"'{each.name}' is declared twice, first on line {earlier.line}"
                self.flaw("duplicate-name", message, "rename one of them", each.line)
                if not isinstance(earlier.value, State | Declaration):
                    kept[each.name] = each
                elif is_part:
                    # Keep both, so that one mistake does not bring a string of findings.
                    again = attrs.evolve(each, name=f"{each.name} (line {each.line})")
                    kept[again.name] = again
            elif is_part and (twin := named.get(id(each.value))):
                message = f"'{each.name}' is a second name for '{twin.name}'"
                self.flaw("duplicate-name", message, "keep one name", each.line)
            else:
                kept[each.name] = named[id(each.value)] = each
                if is_part and each.name in RESERVED:
                    message = f"'{each.name}' is a name that every saga class has already"
                    self.flaw("duplicate-name", message, "rename it", each.line)
        return list(kept.values())

    def _valid_options(self, owner: Assignment, given: Mapping[str, Any]) -> dict[str, Any]:
        """The plain options that are valid. The others are left at their defaults."""
        accepted = {}
        for option, value in given.items():
            if option not in options.RULES or (value is None and option not in options.NEVER_NONE):
                continue
            is_valid, wanted = options.RULES[option]
            if is_valid(value):
                accepted[option] = options.normalized(value)
            elif value == "" and option == "at":
                self._bad_option(owner, "names no participant", 'add at="name"')
            else:
                shown = getattr(value, "__name__", None) or repr(value)[:80]
                self._bad_option(owner, f"has {option}={shown}", f"give {wanted}")
        return accepted

    def _bad_option(self, owner: Assignment, problem: str, fix: str) -> None:
        self.flaw("bad-option", f"'{owner.name}' {problem}", fix, owner.line)

    def _unsupported(self, owner: Assignment, features: Iterable[tuple[str, str]]) -> None:
        for feature, fix in features:
            message = f"'{owner.name}' uses {feature}, which a saga does not run"
            self.flaw("unsupported-feature", message, fix, owner.line)

    def _node(self, each: Assignment) -> Node:
        state = each.value
        self._unsupported(each, notation.unsupported_in_state(state))
        label = str(state.name or each.name)
        return Node(
            name=each.name,
            label=label,
            initial=bool(state.initial),
            final=bool(state.final),
            abort=isinstance(state, Abort),
            line=each.line,
        )

    def _state_name(self, owner: Assignment, state: object, role: str) -> str | None:
        """The attribute name of a state. Anything else is a flaw, and gives None."""
        if isinstance(state, State) and id(state) in self._names:
            return self._names[id(state)]
        fix = "use a State() that is an attribute of this class"
        self._bad_option(owner, f"has {role} that is not a state of this saga", fix)
        return None

    def _edges(self, owner: Assignment, edge: object) -> tuple[tuple[str, str], ...]:
        """The names of each source and target in `a.to(b)`, or in several joined with `|`."""
        if not isinstance(edge, Edge) or not len(edge):
            self._bad_option(owner, "has no edge", "pass source.to(target) first")
            return ()
        self._used_links |= notation.link_ids(edge)
        self._unsupported(owner, notation.unsupported_in_edge(edge))
        edges: dict[str, str] = {}
        for source, target in notation.pairs(edge):
            if notation.is_any(source):
                self._unsupported(owner, [("from_.any()", "name the sources: from_(a, b)")])
                continue
            start = self._state_name(owner, source, "a source")
            end = self._state_name(owner, target, "a target")
            if start in edges:
                fix = "declare one transition for each target, with when="
                self._unsupported(owner, [(f"two targets from '{start}'", fix)])
            elif start and end:
                edges[start] = end
        return tuple(edges.items())

    def _otherwise(self, owner: Assignment) -> tuple[tuple[str | None, str], ...]:
        """The `otherwise` option as (reason, state) pairs, in which None is any reason."""
        given = owner.value.options.get("otherwise")
        if given is None:
            return ()
        routes = []
        by_reason = given if isinstance(given, Mapping) else {None: given}
        for reason, state in by_reason.items():
            reason = getattr(reason, "value", reason)  # An enum's member stands for its value.
            if reason is not None and not options.is_name(reason):
                self._bad_option(owner, f"has the reason {reason!r}", "use strings as reasons")
            elif name := self._state_name(owner, state, "an otherwise"):
                routes.append((reason, name))
        return tuple(routes)

    def _transition(self, each: Assignment) -> Transition | None:
        """A step, move, wait or sub-saga, or None if it has no usable edge."""
        word, given = each.value.word, each.value.options
        fields = self._valid_options(each, given)
        if word == "step":
            fields.setdefault("command", each.name)
            if given["at"] is None:
                self._bad_option(each, "names no participant", 'add at="name"')
        if given.get("since") is not None:
            fields["since"] = self._state_name(each, given["since"], "a since")
            if given["after"] is None:
                self._bad_option(each, "has since= without after=", "add after=")
        if given.get("each") and given.get("send"):
            self._bad_option(each, "has both each= and send=", "let each= list the payloads")
        if word == "subsaga":
            fields["child"] = getattr(given["child"], "definition", None)
            if not isinstance(fields["child"], Definition):
                fields["child"] = None
                self._bad_option(each, "has a child that is not a saga", "pass a Saga class")
        if not (edges := self._edges(each, given["edge"])):
            return None
        otherwise = self._otherwise(each)
        return Transition(each.name, word, edges, otherwise=otherwise, line=each.line, **fields)

    def _declared_name(self, owner: Assignment, part: object, words: tuple[str, ...]) -> str | None:
        """The attribute name of a declaration made by one of `words`, or None after a flaw."""
        if isinstance(part, Declaration) and id(part) in self._names and part.word in words:
            return self._names[id(part)]
        shown = f"'{self._names[id(part)]}'" if id(part) in self._names else "something unnamed"
        fix = f"name a {' or '.join(words)} that is an attribute of this class"
        if isinstance(part, Declaration):
            self._used_links |= notation.link_ids(part.options.get("edge") or Edge())
            if part.word in ("parallel", "subsaga") and "wait" in words:
                fix = "compensate the steps inside it instead"
        self._bad_option(owner, f"cannot apply to {shown}", fix)
        return None

    def _attach_compensation(self, each: Assignment, transitions: dict[str, Transition]) -> None:
        """Replace the compensated transition in `transitions` by one that has it."""
        given = each.value.options
        name = self._declared_name(each, given["transition"], ("step", "move", "wait"))
        if name not in transitions:
            return
        undone = transitions[name]
        if undone.compensation:
            message = f"'{undone.compensation.name}' and '{each.name}' both compensate '{name}'"
            self.flaw("two-compensations", message, "keep one, or split the step", each.line)
            return
        if undone.kind != "step" and given["at"] is None:
            problem = f"names no participant, and the {undone.kind} '{name}' has none"
            self._bad_option(each, problem, 'add at="name"')
        if not undone.undo:
            self._bad_option(each, f"compensates '{name}', which has undo=False", "remove one")
        fields = {"at": undone.at, "command": each.name, **self._valid_options(each, given)}
        compensation = Compensation(each.name, line=each.line, **fields)
        transitions[name] = attrs.evolve(undone, compensation=compensation)

    def _parallel(self, each: Assignment, transitions: dict[str, Transition]) -> Transition | None:
        """A parallel block. Its members are taken out of `transitions`."""
        members = []
        for part in each.value.options["members"]:
            name = self._declared_name(each, part, ("step", "subsaga"))
            if name in transitions:
                members.append(transitions.pop(name))
            elif name:
                self._bad_option(each, f"takes '{name}', which is taken", "list a member once")
        if not members:
            self._bad_option(each, "has no members", "pass it steps or sub-sagas")
            return None
        return Transition(
            each.name,
            "parallel",
            members[0].edges,
            otherwise=self._otherwise(each),
            members=tuple(members),
            line=each.line,
            **self._valid_options(each, each.value.options),
        )

    def _report_unknown_options_and_unnamed_uses(self, each: Assignment) -> None:
        word = each.value.word
        for option in each.value.unknown:
            fix = options.fix_for_unknown(option, word, list(each.value.options))
            self._bad_option(each, f"has {option}=, which {word}() does not take", fix)
        for user in each.value.used_by:
            if id(user) not in self._names:
                fix = f"write name = {user.word}(...), with no comma after it"
                self._bad_option(each, f"is in a {user.word}(...) that has no name", fix)

    def _report_unused_notation(self) -> None:
        """Report python-statemachine notation that no declaration took up."""
        events = {each.name for each in self._declared}
        for each in self._body:
            if isinstance(each.value, Edge):
                shared = notation.link_ids(each.value) <= self._used_links
                self._used_links |= notation.link_ids(each.value)
                if shared:
                    continue
            if stray := notation.unsupported_attribute(each.name, each.value, events):
                self._unsupported(each, [stray])
        for each in self._states:
            for target in notation.unused_targets(each.value, self._used_links):
                edge = f"{each.name}.to({self._names.get(id(target), '...')})"
                fix = "assign it to a name, wrapped in step(...), move(...) or wait(...)"
                self._unsupported(each, [(f"a bare or unnamed {edge}", fix)])
