"""Finds the fields that a function reads and its argument surely lacks, without calling it.

It reads bytecode, because a function's source is not always there. Wherever the function or the
class could be doing something clever, it finds nothing.
"""

import dis
import functools
import inspect
import itertools
import operator
import types
import typing
from collections.abc import Iterator
from typing import Any

from sagafsm.codec import kinds, schema

AttributePath = tuple[str, ...]
"""One use of an argument: `order.card.number` is ("card", "number"), and `order` alone is ()."""

_LOADS_AN_ATTRIBUTE = "LOAD_ATTR", "LOAD_METHOD"
_INITIALISERS = "__init__", "__post_init__", "__attrs_post_init__", "model_post_init"


def missing_fields(function: object, kind: Any) -> Iterator[tuple[Any, str]]:
    """The fields that `function` reads and its argument, of type `kind`, lacks.

    Each comes as the record type that lacks it, which may be a nested one, and the field's name.
    """
    # What was used whole may have been tested, as by `hasattr`, or been given new attributes.
    used_whole: set[AttributePath] = set()
    for path in _uses(function):
        owner = kind
        for depth, name in enumerate(path):
            fields = schema.known_field_types(owner)
            if not fields or path[:depth] in used_whole:
                break
            if name not in fields:
                if _surely_lacks(typing.get_origin(owner) or owner, name):
                    yield owner, name
                break
            options = [each for each in schema.members(fields[name]) if each is not types.NoneType]
            owner = options[0] if len(options) == 1 else None
        used_whole.add(path)


def _uses(function: Any, position: int = 0) -> list[AttributePath]:
    """How a function uses the argument at this position, in order."""
    if isinstance(function, operator.attrgetter):
        return [tuple(dotted.split(".")) for dotted in function.__reduce__()[1]]
    if isinstance(function, functools.partial):
        return _uses(function.func, position + len(function.args))
    if isinstance(function, types.MethodType):
        return _uses(function.__func__, position + 1)
    if isinstance(function, types.FunctionType):
        code = function.__code__
        if position < code.co_argcount:
            return list(_uses_in(code, code.co_varnames[position]))
    elif callable(function) and inspect.isfunction(type(function).__call__):
        return _uses(type(function).__call__, position + 1)
    return [()]


def _uses_in(code: types.CodeType, variable: str) -> Iterator[AttributePath]:
    """How the code uses a variable, in the functions and comprehensions inside it too."""
    instructions = [each for each in dis.get_instructions(code) if each.opname != "EXTENDED_ARG"]
    # A `try` or a `with` may expect the error, and an assignment may bring another value.
    if any(
        instruction.opname == "PUSH_EXC_INFO" or _assigns(instruction, variable)
        for instruction in instructions
    ):
        yield ()
    is_shared = variable in code.co_cellvars + code.co_freevars
    load = "LOAD_DEREF" if is_shared else "LOAD_FAST"
    for index, instruction in enumerate(instructions):
        if (
            isinstance(instruction.argval, types.CodeType)
            and variable in instruction.argval.co_freevars
        ):
            yield from _uses_in(instruction.argval, variable)
        elif load in instruction.opname and variable in (names := _variables(instruction)):
            if variable in names[:-1]:
                yield ()
            if variable == names[-1]:
                yield _attributes(instructions[index + 1 :])


def _variables(instruction: dis.Instruction) -> tuple[object, ...]:
    """The variables that an instruction names. From Python 3.13, it can name two."""
    return instruction.argval if isinstance(instruction.argval, tuple) else (instruction.argval,)


def _assigns(instruction: dis.Instruction, variable: str) -> bool:
    stores = instruction.opname.count("STORE_FAST") + instruction.opname.count("STORE_DEREF")
    return variable in _variables(instruction)[:stores]


def _attributes(following: list[dis.Instruction]) -> AttributePath:
    """The attributes that are read next. Reading `__dict__` or the like uses their owner whole."""
    reads = itertools.takewhile(
        lambda instruction: (
            instruction.opname in _LOADS_AN_ATTRIBUTE and not instruction.argval.startswith("_")
        ),
        following,
    )
    return tuple(instruction.argval for instruction in reads)


def _surely_lacks(cls: type, name: str) -> bool:
    """Whether nothing in the class or its bases could give its objects this attribute."""
    if kinds.is_model(cls) and cls.model_config.get("extra") == "allow":  # type: ignore[attr-defined]
        return False
    if name in getattr(cls, "__dataclass_fields__", ()):
        return False
    own = [
        (attribute, value)
        for base in cls.__mro__[:-1]
        if not base.__module__.startswith("pydantic.")
        for attribute, value in vars(base).items()
    ]
    return name not in dir(cls) and not any(_may_provide(name, *each) for each in own)


def _may_provide(name: str, attribute: str, method: object) -> bool:
    """Whether this attribute of a class could give its objects an attribute called `name`."""
    if attribute in ("__getattr__", "__getattribute__"):
        return True
    if not isinstance(method, types.FunctionType):
        return False
    code = method.__code__
    # The `__init__` that attrs or dataclasses generate has no file, and sets only the fields.
    is_generated = attribute == "__init__" and code.co_filename.startswith("<")
    if attribute in _INITIALISERS and not is_generated and () in _uses(method):
        return True
    return name in code.co_names or name in code.co_consts
