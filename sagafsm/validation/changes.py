"""Compares sagas with their released definitions, without a store."""

from collections.abc import Iterator, Mapping

from sagafsm.codec.schema import narrowings, shape_of
from sagafsm.core import edits
from sagafsm.core.edits import Breach, Subject
from sagafsm.definition import Definition, Flaw
from sagafsm.definition.graph import Paths
from sagafsm.validation.findings import Finding, finding

KEEP_THE_OLD = "keep the old class as it was, and make the change in a copy with the next version="


def unsafe_edits(old: Definition, new: Definition) -> list[tuple[Subject | None, str]]:
    """The edits that could fail an instance of `old`: what each touches, and what it does.

    Both have the same name and version.
    """
    paths = Paths(new)
    positions = edits.every_position(Paths(old))
    breaches = {breach for position in positions for breach in edits.breaches(paths, position)}
    narrowed = narrowings(shape_of(old.data_type), shape_of(new.data_type))
    return [
        *((breach.about, _worded(old, breach)) for breach in sorted(breaches)),
        *((Subject("field", path), problem) for path, problem in narrowed),
    ]


def breaking_changes(old: Definition, new: Definition) -> Iterator[Flaw]:
    """The unsafe edits, as `check` reports them."""
    for _, problem in unsafe_edits(old, new):
        message = f"{problem}, which instances of the released version {old.version} can trip on"
        yield Flaw("strands-instances", message, KEEP_THE_OLD, 0)


def _worded(old: Definition, breach: Breach) -> str:
    if not breach.is_missing:
        return f"it {breach}"
    # The released definition can say what kind of transition is gone.
    if (about := breach.about) and about.kind == "transition" and not about.option:
        return f"it no longer has {old.named[about.name].kind} '{about.name}'"
    return f"it no longer has {breach.what}"


def dropped(
    name: str, version: int, why: str, present: Mapping[tuple[str, int], Definition], file: str = ""
) -> Finding:
    """The finding for a version that is still needed and has no class.

    It is reported at another version of the saga, if there is one.
    """
    others = (each for each in present.values() if each.name == name)
    place = next(others, Definition(name, version, None, (), (), file=file or ".", line=1))
    message = f"version {version} {why}, and is not among the sagas checked"
    fix = "keep its class until its instances have ended"
    return finding(place, Flaw("strands-instances", message, fix, 0))
