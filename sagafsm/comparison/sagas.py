"""Pairs the sagas of two releases, and marks the changes that the deploy gates would refuse."""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

import attrs

from sagafsm.comparison import data, parts, renames
from sagafsm.comparison.model import Change, Comparison, SagaChanges, listed, quoted
from sagafsm.comparison.snapshots import ReadShape
from sagafsm.core.edits import Subject
from sagafsm.definition import Definition, Node
from sagafsm.definition.graph import Paths
from sagafsm.errors import SagaError
from sagafsm.validation.changes import unsafe_edits

_Sagas = Mapping[tuple[str, int], Definition]
_NewNames = Mapping[tuple[str, str], str]
"""The new name of each renamed part, by its kind and its old name."""
_WHOLE = Subject("saga")
_HARMS = {
    "at": "calls that were already made went to the old participant",
    "into": "results that have already come were not kept there",
    "edges": "an instance may be taking it from the old state",
    "otherwise": "an instance may be taking the old route, and cannot unwind",
    "pivot": "instances that have taken it disagree about what can be undone",
    "checkpoint": "instances that have taken it disagree about what is final",
    "compensation.address": "instances owe their undo as it was declared",
    "lock": "instances with and without keys would run side by side",
}
"""Why a change to an option is unsafe, where the change itself does not say."""


class Release(NamedTuple):
    """One side: what the user called it, and its sagas as snapshots or as read from JSON."""

    name: str
    sagas: list[Definition]


def compare(old: Release, new: Release) -> Comparison:
    before, after = _by_key(old), _by_key(new)
    versions: dict[str, list[int]] = {}
    for name, version in sorted(before):
        versions.setdefault(name, []).append(version)
    parents = _parents([*before.values(), *after.values()])
    versioned = {name for name, version in (*before, *after) if version != 1}
    found = []
    for key in sorted({*before, *after}):
        name, version = key
        title = quoted(name) + f", version {version}" * (name in versioned)
        if key in parents:
            title += f" (a child of {listed(parents[key])})"
        if key not in after:
            text = "removed, though it may still have instances"
            gone = Change(_WHOLE, "removed", "saga", text, problems=("it has no class",))
            found.append(SagaChanges(title, before[key], None, (gone,)))
        elif key in before:
            found.append(_edited(title, before[key], after[key]))
        elif name in versions:
            base = max(
                (each for each in versions[name] if each < version), default=versions[name][0]
            )
            found.append(_new_version(title, before[name, base], after[key]))
        else:
            nothing = Definition(name, version, after[key].data_type, (), ())
            changes = Change(_WHOLE, "added", "saga", "added"), *_changes(nothing, after[key])
            found.append(SagaChanges(title, None, after[key], changes))
    changed = sorted((each for each in found if each.changes), key=_is_safe)
    empty = (f"{quoted(each.name)} holds no saga." for each in (old, new) if not each.sagas)
    gaps = (*empty, *_gaps(old, before, after), *_gaps(new, after, before))
    return Comparison(tuple(changed), tuple(dict.fromkeys(gaps)))


def _is_safe(saga: SagaChanges) -> bool:
    return not saga.changes[0].is_unsafe


def _by_key(release: Release) -> _Sagas:
    """A release's sagas and their children, by name and version."""
    found: dict[tuple[str, int], Definition] = {}
    for saga in (member for each in release.sagas for member in each.family()):
        twin = found.setdefault((saga.name, saga.version), saga)
        if twin != saga and any(_changes(twin, saga)):
            files = f" ({twin.file} and {saga.file})" if saga.file else ""
            raise SagaError(
                f"{release.name} has two different sagas '{saga.name}' of version {saga.version}"
                f"{files}; name one file, or give one another name= or version=."
            )
    return found


def _parents(sagas: Iterable[Definition]) -> dict[tuple[str, int], dict[str, None]]:
    found: dict[tuple[str, int], dict[str, None]] = {}
    for saga in sagas:
        for child in filter(None, (each.child for each in saga.named.values())):
            found.setdefault((child.name, child.version), {})[saga.name] = None
    return found


def _changes(old: Definition, new: Definition) -> Iterator[Change]:
    if not (_has_code(old) and _has_code(new)):
        old = attrs.evolve(old, ignore=new.ignore)  # JSON does not have it.
    yield from parts.settings(old, new)
    yield from parts.states(old, new)
    yield from parts.Transitions(old, new).changes()
    yield from parts.order(old, new)
    yield from data.data_changes(old.data_type, new.data_type)


def _has_code(saga: Definition) -> bool:
    return isinstance(saga.data_type, ReadShape)


def _with_renames(old: Definition, new: Definition) -> tuple[Definition, list[Change], _NewNames]:
    """The old saga under the new names, all the changes, and the new name of each renamed part."""
    states = renames.renamed_states(old, new)
    old = renames.with_names(old, states, {})
    transitions = renames.renamed_transitions(old, new)
    old = renames.with_names(old, {}, transitions)
    names = {("state", a): b for a, b in states.items()}
    names |= {("transition", a): b for a, b in transitions.items()}
    changes = [
        Change(
            Subject(kind, name, "name"),
            "changed",
            parts.state_title(name) if kind == "state" else quoted(name),
            f"renamed from {quoted(was)}",
        )
        for (kind, was), name in names.items()
    ]
    return old, [*changes, *_changes(old, new)], names


def _new_version(title: str, base: Definition, new: Definition) -> SagaChanges:
    """No instance of another version runs on this one, so none of its differences is unsafe."""
    old, changes, _ = _with_renames(base, new)
    text = f"added, {'compared with' if changes else 'the same as'} version {base.version}"
    changes = [attrs.evolve(each, effect="") for each in changes]
    return SagaChanges(title, old, new, (Change(_WHOLE, "added", "saga", text), *changes))


def _edited(title: str, released: Definition, new: Definition) -> SagaChanges:
    old, changes, new_names = _with_renames(released, new)
    known = {change.about for change in changes}

    def refused(before: Definition, after: Definition) -> dict[Subject, list[str]]:
        """What the gates say, by the change that it is about."""
        found: dict[Subject, list[str]] = {}
        for about, problem in unsafe_edits(before, after):
            about = about or _WHOLE
            if about.option == "members" and about not in known:  # Its block has been renamed.
                about = Subject(about.kind, before.terms_of[about.name].transition)
            if name := new_names.get((about.kind, about.name)):
                about = Subject(about.kind, name, "name")
            elif (whole := Subject(about.kind, about.name)) in known:
                about = whole
            found.setdefault(about, []).append(problem)
        return found

    problems = refused(released, new)
    for pair in _with_nothing_missing(released, old, new, new_names) if problems else ():
        problems = {k: v for k, v in refused(*pair).items() if k in known} | problems
    changes = [
        attrs.evolve(
            each, problems=tuple(problems[each.about]), effect=_HARMS.get(each.about.option, "")
        )
        if each.about in problems
        else each
        for each in changes
    ]
    changes += _consequences(new, {k: v for k, v in problems.items() if k not in known})
    return SagaChanges(title, old, new, tuple(sorted(changes, key=lambda c: not c.is_unsafe)))


def _with_nothing_missing(
    released: Definition, old: Definition, new: Definition, new_names: _NewNames
) -> Iterator[tuple[Definition, Definition]]:
    """The edit as it would be if no state were gone, and then if no transition were renamed.

    The gates say nothing more about a part once they find it missing, so the other edits to it,
    or to its ways out, would pass for safe.
    """
    states = {was: name for (kind, was), name in new_names.items() if kind == "state"}
    removed = [Node(name, name) for name in old.nodes if name not in new.nodes]
    restored = attrs.evolve(new, states=(*new.states, *removed))
    if states or removed:
        yield renames.with_names(released, states, {}), restored
    if len(new_names) > len(states):
        yield old, restored


def _consequences(new: Definition, problems: Mapping[Subject, list[str]]) -> Iterator[Change]:
    """What the gates refuse about parts that were not edited themselves.

    Moving a pivot, say, puts states on its other side. Those that fare alike share a line.
    """
    paths = Paths(new)
    groups: dict[str, dict[str, list[str]]] = {}
    for about, texts in problems.items():
        if about.kind != "state":
            yield from (Change(about, "changed", "saga", quoted(t), problems=(t,)) for t in texts)
        else:
            is_reached = about.name in paths.before or about.name in paths.after
            fate = f"now reached {about.option}" if is_reached else "no longer reached"
            groups.setdefault(fate, {}).setdefault(about.name, []).extend(texts)
    for fate, found in groups.items():
        names = [name for name in new.nodes if name in found]
        title = f"state{'s' * (len(names) > 1)} {listed(names)}"
        all_texts = tuple(text for texts in found.values() for text in texts)
        about = Subject("state", names[0], "place")
        yield Change(about, "changed", title, fate, problems=all_texts, states=tuple(names))


def _gaps(release: Release, sagas: _Sagas, others: _Sagas) -> Iterator[str]:
    """What one side does not say about the sagas that both have."""
    side, names = quoted(release.name), {name for name, _ in others}
    for saga in sagas.values():
        shape = saga.data_type
        if saga.flaws:
            yield (
                f"In {side}, {quoted(saga.name)} has mistakes, and what is wrong was left out; "
                "run sagafsm check."
            )
        if saga.name not in names:
            continue
        if not _has_code(saga):
            yield (
                f"{side} has no code, so these were not compared: named functions' bodies, the "
                "constants that functions read, the data's defaults and validators, and ignore=."
            )
        if not data.is_complete(shape):
            yield (
                f"{side} was written by sagafsm 0.1.0, so these were not compared: the data's "
                "bounds, enum members, stored keys and sensitive fields, and what is inside "
                "aliases, typed dicts and named tuples."
            )
        owners = {"": shape.fields} | {f"{name}.": each for name, each in shape.parts.items()}
        if vague := [
            owner + name
            for owner, own in owners.items()
            for name, field in own.items()
            if data.is_vague(shape, field)
        ]:
            fields = f"{listed(vague)} in {quoted(saga.name)}"
            yield f"{side} says too little about a type, so it was not compared: {fields}."
