"""What a function runs: its own code, and the helpers, classes and constants that it reads.

A guard such as `is_large` or `amount > LIMIT` can change while its description stays the same.
None of it is run, and the code of libraries is not followed.
"""

import ast
import contextlib
import datetime
import dis
import enum
import functools
import linecache
import numbers
import operator
import os
import re
import sys
import uuid
from collections.abc import Iterable, Iterator, Mapping, Set
from types import (
    BuiltinMethodType,
    CodeType,
    FunctionType,
    MappingProxyType,
    MethodType,
    MethodWrapperType,
    ModuleType,
)
from typing import Any, Literal, NamedTuple

import attrs

from sagafsm.codec import kinds
from sagafsm.codec.records import is_generated
from sagafsm.codec.schema import classes_in
from sagafsm.codec.shapes import known_fields, shape_of
from sagafsm.definition.describe import describe_duration, source_of

ITSELF = ""
"""The name under which a function has its own code."""

_NUMBERS = (numbers.Number, datetime.timedelta, type(None))
_SAID_BY_REPR = (
    *(*_NUMBERS, str, bytes, range, datetime.date, datetime.time, uuid.UUID, re.Pattern),
    *(operator.attrgetter, operator.itemgetter, operator.methodcaller),
)
_DEEPEST = 32
_LONGEST_SHOWN = 200
_ADDRESS = re.compile(" at 0x[0-9a-fA-F]+")
_LITERAL = re.compile(r"""["]([^"\n]*)"|'([^'\n]*)'""")


class Fact(NamedTuple):
    """What one name stands for: code, a plain value, or one that is compared and never shown."""

    kind: Literal["code", "plain", "hidden"]
    text: str


Facts = Mapping[str, tuple[Fact, ...]]
"""By name. Two modules can each have a name, so there may be several facts for one."""
_Named = tuple[str, Any]


class Reader:
    """Reads the functions of one saga, and remembers what they share."""

    def __init__(self, module: str) -> None:
        self._own_package = module.partition(".")[0]
        self._known: dict[int, tuple[Any, Fact, list[_Named]]] = {}
        self._modules: set[str] = set()
        self._literals: set[str] = set()
        """The texts in quotes in those modules, which are the ones whose code has been read."""

    def facts(self, roots: Iterable[_Named], skipping: Iterable[type] = ()) -> Facts:
        """The facts about these values and all that they read, short of the classes to skip."""
        found: dict[str, tuple[Fact, ...]] = {}
        queue, seen = list(roots), set(map(id, skipping))
        for name, value in queue:
            if id(value := _solid(value)) in seen:
                continue
            if id(value) not in self._known:
                further: list[_Named] = []
                self._known[id(value)] = value, self._fact(value, further), further
            _, fact, further = self._known[id(value)]
            if fact not in found.setdefault(name, ()):
                found[name] += (fact,)
            if further:
                seen.add(id(value))
                queue += ((_joined(name, inner), each) for inner, each in further)
        return found

    def _fact(self, value: Any, further: list[_Named]) -> Fact:
        """Adds what the value leads to. A name that begins with "." is a part of this one."""
        if isinstance(value, FunctionType):
            return self._function(value, further)
        if isinstance(value, type):
            return self._class(value, further)
        leaves: list[Any] = []
        text = _text(value, leaves, 0)
        for each in leaves:
            if each is value:
                further += self._inside(value)
            elif not isinstance(each, _SAID_BY_REPR):
                further.append((getattr(each, "__name__", ".") if callable(each) else ".", each))
        is_shown = len(text) <= _LONGEST_SHOWN and all(map(self._can_show, leaves))
        return Fact("plain" if is_shown else "hidden", text)

    def _can_show(self, value: Any) -> bool:
        """A text that the code does not spell out may be a secret from the environment."""
        return value in self._literals if isinstance(value, str) else isinstance(value, _NUMBERS)

    def _note_literals(self, module: str) -> None:
        if module not in self._modules:
            self._modules.add(module)
            file = getattr(sys.modules.get(module), "__file__", None) or ""
            self._literals.update(
                a or b for a, b in _LITERAL.findall("".join(linecache.getlines(file)))
            )

    def _inside(self, value: Any) -> Iterator[_Named]:
        """The parts of an object that is neither a function, a class nor a plain value."""
        if isinstance(value, functools.partial):
            yield ".", value.func
            yield from ((f"args[{n}]", each) for n, each in enumerate(value.args))
            yield from value.keywords.items()
        elif isinstance(value, MethodType | BuiltinMethodType | MethodWrapperType):
            yield from ((".", getattr(value, "__func__", None)), (".", value.__self__))
        elif isinstance(value, property):
            yield ".", value.fget
        elif isinstance(value, functools.cached_property):
            yield ".", value.func
        elif hasattr(type(value), "get_secret_value"):
            yield ".", repr(value.get_secret_value()).encode()
        elif self._is_users(type(value).__module__):
            yield type(value).__name__, type(value)
            state: Any = object.__getstate__(value)  # Its `__dict__`, or that and its slots.
            for attributes in state if isinstance(state, tuple) else [state]:
                yield from (
                    (f".{n}", v) for n, v in dict(attributes or {}).items() if n[:2] != "__"
                )
        elif callable(value) or isinstance(value, classmethod):
            yield ".", getattr(value, "__wrapped__", None)
        elif not isinstance(value, _SAID_BY_REPR) and _is_a_plain_value(value):
            yield ".", _ADDRESS.sub("", repr(value)).encode()

    def _class(self, cls: type, further: list[_Named]) -> Fact:
        if not self._is_users(cls.__module__):
            return Fact("plain", cls.__name__)
        further += self.members(cls)
        further += ((f".{name}", value) for name, value in defaults_of(cls).items())
        further += ((each.__name__, each) for each in classes_in(cls) if each is not cls)
        if kinds.is_named_tuple(cls):
            return Fact("code", "\n".join(vars(cls).get("_fields", ())))
        shape, lines = shape_of(cls), []
        for name, field in shape.fields.items():
            details = (shape.details or {}).get(name, {}).items()
            lines.append(", ".join([f"{name}: {field.type}", *(f"{k} {v}" for k, v in details)]))
        return Fact("code", "\n".join(lines))

    def members(self, cls: type) -> Iterator[_Named]:
        """The methods, validators and constants that a user gave a class and its bases."""
        self._note_literals(cls.__module__)
        fields = known_fields(cls)
        for base in (each for each in cls.__mro__ if self._is_users(each.__module__)):
            for name, value in vars(base).items():
                is_wrapped = type(value) in (classmethod, staticmethod)
                function = value.__func__ if is_wrapped else _solid(value)
                if isinstance(function, FunctionType):
                    inner = getattr(function, "__wrapped__", function)
                    if self._is_users(function.__module__) and not is_generated(inner):
                        yield f".{name}", function
                elif not (name in fields or name.startswith("_")):
                    yield f".{name}", value
        for name, field in _declared_fields(cls).items():
            for function in _checks_of(field):
                is_method = getattr(cls, function.__name__, None) is function
                if self._is_users(function.__module__) and not is_method:
                    yield f".{name}'s validator", function

    def _function(self, function: FunctionType, further: list[_Named]) -> Fact:
        code = function.__code__
        closed = {}
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            with contextlib.suppress(ValueError):  # The variable has not been assigned yet.
                closed[name] = cell.cell_contents
        if not self._is_users(function.__globals__.get("__name__")):
            # A library's decorator keeps the user's function in its closure.
            further += ((".", each) for each in closed.values() if isinstance(each, FunctionType))
            return Fact("plain", code.co_name)
        self._note_literals(function.__globals__.get("__name__", ""))
        parameters = reversed(code.co_varnames[: code.co_argcount])
        defaults = dict(zip(parameters, reversed(function.__defaults__ or ()), strict=False))
        used = [each for inner in _with_nested(code) for each in dis.get_instructions(inner)]
        names = [each.argval for each in used if each.opname == "LOAD_GLOBAL"]
        read = {name: function.__globals__[name] for name in names if name in function.__globals__}
        attributes = dict.fromkeys(name for each in _with_nested(code) for name in each.co_names)
        queue = [*{**read, **closed, **defaults, **(function.__kwdefaults__ or {})}.items()]
        modules: set[ModuleType] = set()
        for name, value in queue:
            if not isinstance(_solid(value), ModuleType):
                further.append((name, value))
            elif value not in modules and self._is_users(value.__name__):
                modules.add(value)
                queue += ((f"{name}.{n}", vars(value)[n]) for n in attributes if n in vars(value))
        if node := source_of(code):
            return Fact("code", _body(node))
        steps = [(each.opname, each.argrepr.partition(" at 0x")[0]) for each in used]
        return Fact("hidden", repr(steps))

    def _is_users(self, module: str | None) -> bool:
        """Whether a module is the user's, and not part of Python or of an installed library."""
        package = str(module).partition(".")[0]
        return package == self._own_package or not _is_a_library(package)


def _declared_fields(cls: Any) -> dict[str, Any]:
    """A record's fields, as its own library describes them."""
    return {
        **getattr(cls, "__dataclass_fields__", {}),
        **(attrs.fields_dict(cls) if attrs.has(cls) else {}),
        **getattr(cls, "__pydantic_fields__", {}),
    }


def _checks_of(field: Any) -> list[FunctionType]:
    """The functions that validate or convert a field of attrs or pydantic."""
    validator = getattr(field, "validator", None)
    found = [
        *getattr(validator, "_validators", [validator]),
        getattr(field, "converter", None),
        *(getattr(each, "func", None) for each in field.metadata),
    ]
    return [each for each in found if isinstance(each, FunctionType)]


def defaults_of(cls: Any) -> dict[str, Any]:
    """The default of each field of a record that has one, or the function that makes it."""
    declared = _declared_fields(cls)
    optional = ((name, each) for name, each in known_fields(cls).items() if not each.is_required)
    found = {name: field.factory or declared[name].default for name, field in optional}
    return {name: getattr(each, "factory", each) for name, each in found.items()}


@functools.cache
def _is_a_library(package: str) -> bool:
    if package in (*sys.stdlib_module_names, "sagafsm"):
        return True
    found = sys.modules.get(package)
    place = getattr(found, "__file__", None) or next(iter(getattr(found, "__path__", ())), "")
    return "site-packages" in place or "dist-packages" in place


def _is_a_plain_value(value: Any) -> bool:
    """Whether a library's object is a value, such as a time zone or an amount of money.

    Others, such as a connection or a query, may do work when asked for their `repr`. A path
    differs between two checkouts, and so may the environment.
    """
    has_equality = any("__eq__" in vars(each) for each in type(value).__mro__[:-1])
    is_local = isinstance(value, os.PathLike) or value is os.environ
    return isinstance(value, datetime.tzinfo) or (has_equality and not is_local)


def _solid(value: Any) -> Any:
    """The value, or the class of a lazy proxy such as Django's settings, which any look wakes."""
    is_proxy = any("__class__" in vars(each) for each in type(value).__mro__[:-1])
    return type(value) if is_proxy else value


def _text(value: Any, leaves: list[Any], depth: int) -> str:
    """A value as text that is the same in every process. It adds all but containers to `leaves`."""
    value = _solid(value)
    if isinstance(value, dict | MappingProxyType | list | tuple | Set) and depth < _DEEPEST:
        if isinstance(value, Mapping):
            pairs = ([_text(each, leaves, depth + 1) for each in pair] for pair in value.items())
            return f"{{{', '.join(map(': '.join, pairs))}}}"
        texts = [_text(each, leaves, depth + 1) for each in value]
        if names := getattr(type(value), "_fields", None):  # A named tuple.
            texts = [f"{name}={text}" for name, text in zip(names, texts, strict=False)]
        return f"[{', '.join(sorted(texts) if isinstance(value, Set) else texts)}]"
    leaves.append(value.value if isinstance(value, enum.Enum) else value)
    if isinstance(value, datetime.timedelta):
        return describe_duration(value.total_seconds())
    if isinstance(leaves[-1], _SAID_BY_REPR):
        return str(value) if isinstance(value, _NUMBERS) else repr(leaves[-1])
    return f"{type(value).__name__} {getattr(value, '__name__', '') if callable(value) else ''}"


def _joined(outer: str, inner: str) -> str:
    return f"{outer}{inner}".strip(".") if inner.startswith(".") else inner


def _with_nested(code: CodeType) -> list[CodeType]:
    found = [code]
    for each in found:
        found += (inner for inner in each.co_consts if isinstance(inner, CodeType))
    return found


def _body(node: ast.Lambda | ast.FunctionDef) -> str:
    """A function's statements, without its docstring, comments or layout.

    Its parameters come first if there are several, because their order then matters.
    """
    names = [each.arg for each in (*node.args.posonlyargs, *node.args.args)]
    head = [f"takes ({', '.join(names)})"] * (len(names) > 1)
    if isinstance(node, ast.Lambda):
        return "\n".join([*head, ast.unparse(node.body)])
    statements = node.body[1:] if ast.get_docstring(node) is not None else node.body
    return "\n".join([*head, *map(ast.unparse, statements)])
