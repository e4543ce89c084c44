"""Reads from a handler's signature how to call it, and which types it takes and returns."""

import functools
import inspect
import re
import types
import typing
from collections.abc import Callable, Iterator
from inspect import Parameter, Signature
from typing import Any

import attrs

from sagafsm.codec.kinds import is_union
from sagafsm.definition.describe import signature_of
from sagafsm.errors import DefinitionError
from sagafsm.messages import PENDING, Call, Pending

Function = Callable[..., Any]

_VARIADIC = Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD
_ANYTHING = signature_of(lambda *args, **kwargs: None)
_FIX = "make it take (payload) or (payload, call)"


@attrs.frozen
class Convention:
    """How a handler is called."""

    payload_type: Any
    result_type: Any
    takes_call: bool
    call_keyword: str | None
    """The name under which the `Call` is passed, if its parameter is keyword-only."""
    is_async: bool
    is_decorated: bool


def convention_of(name: str, function: Function) -> Convention:
    """How to call a function as a handler. Raises `DefinitionError` if that cannot be done."""
    try:
        written = signature_of(function)
    except ValueError:
        raise DefinitionError(f"Handler {name} has no signature; wrap it in a function.") from None
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise DefinitionError(f"Handler {name} yields, so its body would not run; use return.")
    layers = list(_layers(function))
    # A wrapper that takes anything says nothing, so the function inside it is asked instead.
    deciding = next((each for each in layers if not _takes_anything(each)), layers[-1])
    parameters = iter(deciding.parameters.values())
    first, second = next(parameters, None), next(parameters, None)
    outermost = layers[0]
    is_direct = deciding is outermost
    takes_call = second is not None and _wants_call(second, function, is_direct=is_direct)
    if first and first.kind is first.VAR_POSITIONAL:
        takes_call = True
    keyword = None
    if takes_call and second and second.kind is second.KEYWORD_ONLY:
        keyword = second.name
    if takes_call and not is_direct and not _accepts(outermost, True, keyword):
        takes_call, keyword = False, None  # The wrapper passes the second argument itself.
    if first is None or not _accepts(outermost, takes_call, keyword):
        raise DefinitionError(f"Handler {name}{deciding} cannot be called; {_FIX}.")
    # A wrapper has no annotations of its own: `functools.wraps` replaces them.
    payload = written.parameters.get(first.name) or next(iter(written.parameters.values()), first)
    if _is_call(payload, function):
        raise DefinitionError(f"Handler {name} takes the call first; {_FIX}.")
    try:
        payload_type = _resolved(payload.annotation, function)
    except NameError as error:
        raise DefinitionError(
            f"Handler {name} names a payload type that cannot be found ({error}); "
            "import or define it at the top level of its module."
        ) from None
    try:
        result_type = _without_pending(_resolved(written.return_annotation, function))
    except NameError:
        result_type = Any
    return Convention(
        payload_type=payload_type,
        result_type=result_type,
        takes_call=takes_call,
        call_keyword=keyword,
        is_async=inspect.iscoroutinefunction(function),
        is_decorated=bool(_inside(function)),
    )


def _layers(function: Function | None) -> Iterator[Signature]:
    """The signature of each wrapper, outermost first, and then that of the function inside."""
    while function is not None:
        try:
            yield signature_of(function, follow_wrapped=False)
        except ValueError:  # A wrapper that is written in C passes on whatever it gets.
            yield _ANYTHING
        function = _inside(function)


def _inside(function: Function) -> Function | None:
    """What a decorator wraps, with the same arguments bound. None if there is no decorator."""
    if isinstance(function, types.MethodType):
        inner = _inside(function.__func__)
        return inner and types.MethodType(inner, function.__self__)
    if isinstance(function, functools.partial):
        inner = _inside(function.func)
        return inner and functools.partial(inner, *function.args, **function.keywords)
    if inspect.isroutine(function) or hasattr(function, "__wrapped__"):
        return getattr(function, "__wrapped__", None)
    inner = _inside(type(function).__call__)
    return inner and types.MethodType(inner, function)


def _takes_anything(signature: Signature) -> bool:
    return any(each.kind in _VARIADIC for each in list(signature.parameters.values())[:2])


def _wants_call(second: Parameter, function: Function, *, is_direct: bool) -> bool:
    """Whether a handler's second parameter is meant for the `Call`.

    Unless `is_direct`, there is a wrapper in between, which may fill the parameter itself.
    """
    if second.name == "call" or _is_call(second, function):
        return True
    if second.default is not second.empty or second.kind is second.VAR_KEYWORD:
        return False
    try:
        return is_direct or _resolved(second.annotation, function) is Any
    except NameError:
        return False


def _accepts(signature: Signature, takes_call: bool, keyword: str | None) -> bool:
    """Whether the signature can be called with a payload, and with the call if `takes_call`."""
    try:
        if keyword:
            signature.bind(None, **{keyword: None})
        elif takes_call:
            signature.bind(None, None)
        else:
            signature.bind(None)
    except TypeError:
        return False
    return True


def _resolved(annotation: Any, function: Function) -> Any:
    """The type that an annotation names in the function's module. Raises `NameError`."""
    if annotation in (Parameter.empty, object):
        return Any

    def holder() -> None: ...

    holder.__annotations__ = {"value": annotation}
    origin = inspect.unwrap(getattr(function, "func", function))
    if not inspect.isroutine(origin):
        origin = inspect.unwrap(type(origin).__call__)
    try:
        return typing.get_type_hints(holder, getattr(origin, "__globals__", {}))["value"]
    except (AttributeError, SyntaxError, TypeError) as error:
        raise NameError(str(error)) from None


def _is_call(parameter: Parameter, function: Function) -> bool:
    try:
        return _resolved(parameter.annotation, function) in (Call, Call | None)
    except NameError:  # It is imported only for the type checker, so its name is all there is.
        return bool(re.search(r"\bCall\b", str(parameter.annotation)))


def _without_pending(kind: Any) -> Any:
    """A return type without `Pending`. If nothing else is left, a later reply may hold anything."""
    options = typing.get_args(kind) if is_union(kind) else (kind,)
    rest = tuple(
        each for each in options if each is not Pending and typing.get_args(each) != (PENDING,)
    )
    if len(rest) == len(options):
        return kind
    return Any if rest in ((), (types.NoneType,)) else typing.Union[rest]  # noqa: UP007
