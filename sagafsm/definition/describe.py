"""Readable words for a definition's functions, types and durations."""

import ast
import copy
import functools
import inspect
import linecache
import operator
import sys
from types import CodeType
from typing import Any, NoReturn

import attrs

_UNITS = ((86400, "day"), (3600, "h"), (60, "min"))


@attrs.frozen
class Described:
    """Stands for a function in a definition that was read from JSON. It cannot run."""

    text: str

    def __call__(self, data: Any) -> NoReturn:
        raise TypeError(f"'{self.text}' was read from JSON and is only a description")


def describe_duration(seconds: float) -> str:
    """The duration in the largest unit that divides it, such as "3 days" or "90 s"."""
    for size, unit in _UNITS:
        if seconds >= size and seconds % size == 0:
            count = int(seconds // size)
            return f"{count} days" if unit == "day" and count > 1 else f"{count} {unit}"
    return f"{seconds:.10g} s"


def describe_function(function: Any) -> str:
    """A function's name in words, or a lambda's expression without its parameter."""
    if isinstance(function, Described):
        return function.text
    if isinstance(function, functools.partial):
        return describe_function(function.func)
    if isinstance(function, operator.attrgetter):
        return ", ".join(function.__reduce__()[1])
    name = getattr(function, "__name__", type(function).__name__)
    if name != "<lambda>":
        return name.replace("_", " ").strip()
    code = function.__code__
    if isinstance(node := source_of(code), ast.Lambda):
        parameter = code.co_varnames[0] if code.co_argcount else ""
        return ast.unparse(_WithoutParameter(parameter).visit(copy.deepcopy(node.body)))
    return f"a function of {', '.join(code.co_names) or 'the data'}"


@attrs.frozen
class _WithoutParameter(ast.NodeTransformer):
    """Rewrites `order.amount` as `amount`, where `order` is the parameter."""

    parameter: str

    def visit_Attribute(self, node: ast.Attribute) -> ast.AST:
        if isinstance(node.value, ast.Name) and node.value.id == self.parameter:
            return ast.Name(node.attr)
        return self.generic_visit(node)


def source_of(code: CodeType) -> ast.Lambda | ast.FunctionDef | None:
    """The syntax tree of a function, if its file can be read."""
    lines = linecache.getlines(code.co_filename)
    on_line = _functions(_Source(lines)).get((code.co_firstlineno, code.co_name), [])
    if code.co_name != "<lambda>":
        return on_line[0] if on_line else None
    # It is the innermost lambda on its line whose body holds all of its instructions.
    spans = [
        ((line, column or 0), (end_line or line, end_column))
        for line, end_line, column, end_column in code.co_positions()
        if line and end_column
    ]
    fitting = [
        node
        for node in on_line
        if all(
            (node.lineno, node.col_offset) <= start
            and end <= (node.end_lineno or 0, node.end_col_offset or 0)
            for start, end in spans
        )
    ]
    return fitting[-1] if fitting and (spans or len(on_line) == 1) else None


@attrs.frozen
class _Source:
    """A file's lines, as the key of a cache. `linecache` gives the same list until it rereads."""

    lines: list[str] = attrs.field(eq=id)


@functools.lru_cache(maxsize=32)
def _functions(source: _Source) -> dict[tuple[int, str], list[ast.Lambda | ast.FunctionDef]]:
    """The functions in a file, by the line on which each starts and by its name."""
    found: dict[tuple[int, str], list[ast.Lambda | ast.FunctionDef]] = {}
    try:
        tree = ast.parse("".join(source.lines))
    except SyntaxError:  # The file was edited after it was imported.
        return found
    for node in ast.walk(tree):
        if isinstance(node, ast.Lambda):
            found.setdefault((node.lineno, "<lambda>"), []).append(node)
        elif isinstance(node, ast.FunctionDef):
            first = min([node.lineno, *(each.lineno for each in node.decorator_list)])
            found[first, node.name] = [node]
    return found


def signature_of(function: Any, *, follow_wrapped: bool = True) -> inspect.Signature:
    """A function's signature, even if an annotation names what only a type checker imports."""
    options: dict[str, Any] = {"follow_wrapped": follow_wrapped}
    if sys.version_info >= (3, 14):
        from annotationlib import Format

        options["annotation_format"] = Format.FORWARDREF
    return inspect.signature(function, **options)
