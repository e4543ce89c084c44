"""Compares sagas with their released definitions, without a store."""

import ast
from collections.abc import Iterator, Mapping

from sagafsm.codec.schema import FieldShape, shape_of
from sagafsm.core import edits
from sagafsm.core.edits import Breach
from sagafsm.definition import Definition, Flaw
from sagafsm.definition.graph import Paths
from sagafsm.validation.findings import Finding, finding

KEEP_THE_OLD = "keep the old class as it was, and make the change in a copy with the next version="


def breaking_changes(old: Definition, new: Definition) -> Iterator[Flaw]:
    """The edits that could fail an instance of `old`. Both have the same name and version."""
    paths = Paths(new)
    positions = edits.every_position(Paths(old))
    breaches = {breach for position in positions for breach in edits.breaches(paths, position)}
    problems = [_worded(old, breach) for breach in sorted(breaches)]
    before, after = shape_of(old.data_type), shape_of(new.data_type)
    problems += _field_changes(before.fields, after.fields)
    for name, fields in before.parts.items():
        problems += _field_changes(fields, after.parts.get(name, fields), f"{name}.")
    for problem in problems:
        message = f"{problem}, which instances of the released version {old.version} can trip on"
        yield Flaw("strands-instances", message, KEEP_THE_OLD, 0)


def _worded(old: Definition, breach: Breach) -> str:
    if not breach.is_missing:
        return f"it {breach}"
    # The released definition can say what kind of transition is gone.
    kinds = {f"transition '{name}'": f"{each.kind} '{name}'" for name, each in old.named.items()}
    return f"it no longer has {kinds.get(breach.what, breach.what)}"


def _field_changes(
    before: dict[str, FieldShape], after: dict[str, FieldShape], owner: str = ""
) -> Iterator[str]:
    """The changes to a record's fields after which its stored values may not be readable."""
    for name, field in after.items():
        if name not in before:
            if field.required:
                yield f"its new field '{owner}{name}' has no default"
        elif not _choices(before[name].type) <= _choices(field.type):
            yield f"its field '{owner}{name}' was {before[name].type}, and is {field.type}"
    yield from (
        f"it no longer has the field '{owner}{name}'" for name in before if name not in after
    )


def _choices(written: str) -> set[str]:
    """What a type allows, however it is spelt: `Optional[List[int]]` is `list[int] | None`."""
    try:
        return _choices_in(ast.parse(written, mode="eval").body)
    except (SyntaxError, ValueError, RecursionError):
        return set(written.split(" | "))


def _choices_in(node: ast.expr) -> set[str]:
    if isinstance(node, ast.BinOp):
        return _choices_in(node.left) | _choices_in(node.right)
    if not isinstance(node, ast.Subscript):
        return {ast.unparse(node).replace("NoneType", "None")}
    outer = ast.unparse(node.value)
    inner = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
    if outer in ("Optional", "Union", "Literal"):
        choices = {choice for each in inner for choice in _choices_in(each)}
        return choices | {"None"} if outer == "Optional" else choices
    return {f"{outer.lower()}{[sorted(_choices_in(each)) for each in inner]}"}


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
