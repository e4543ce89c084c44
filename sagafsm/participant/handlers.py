"""Calls a participant's handlers. Every transport and the simulator go through here."""

import asyncio
import inspect
import logging
import typing
from collections.abc import Awaitable, Callable, Mapping
from typing import Any
from weakref import WeakKeyDictionary

import attrs

from sagafsm import codec
from sagafsm.converters import is_union
from sagafsm.errors import BadData, DefinitionError, Rejected, Unavailable
from sagafsm.messages import PENDING, Call, Command, Outcome, Pending, error_text, frames_of
from sagafsm.threads import in_thread

log = logging.getLogger("sagafsm.participant")


_Signature = tuple[Any, Any, bool, str | None, bool]
_signatures: WeakKeyDictionary[Any, _Signature] = WeakKeyDictionary()


@attrs.frozen
class Handler:
    function: Callable[..., Any]
    payload_type: Any
    result_type: Any
    takes_call: bool
    call_keyword: str | None
    is_async: bool


class Handlers:
    """One participant: an object with a method for each command, or a mapping of functions."""

    def __init__(self, name: str, source: object) -> None:
        self.name = name
        self.source = source
        self._found: dict[str, Handler] = {}

    def find(self, command: str) -> Handler | None:
        """The handler of a command. Raises `DefinitionError` if it could not be called."""
        if handler := self._found.get(command):
            return handler
        if isinstance(self.source, type):
            name = self.source.__name__
            raise DefinitionError(f"Participant '{self.name}' is the class {name}; use {name}().")
        if isinstance(self.source, Mapping):
            function = self.source.get(command)
        else:
            function = None if command.startswith("_") else getattr(self.source, command, None)
        if not callable(function):
            return None
        # Every object of a class has the same signatures, and `explore` makes thousands.
        shared = function.__func__ if inspect.ismethod(function) else None
        if (signature := _signatures.get(shared) if shared else None) is None:
            signature = _read_signature(f"{self.name}.{command}", function)
            if shared:
                _signatures[shared] = signature
        handler = self._found[command] = Handler(function, *signature)
        return handler

    async def handle(self, command: Command) -> Outcome:
        """Run a command's handler, in a thread if it is sync. What it raises is an outcome."""
        handler = self._found.get(command.name)
        if handler and handler.is_async:
            started = self.begin(command)
        else:
            started = await in_thread(self.begin, command)
        return started if isinstance(started, Outcome) else await self.finish(command, started)

    def begin(self, command: Command) -> Outcome | Awaitable[Any]:
        """Call the handler on this thread. Give an awaitable that comes back to `finish`."""
        try:
            handler = self.find(command.name)
            if handler is None:
                raise DefinitionError(f"Participant '{self.name}' has no such handler.")
            payload = codec.decode(command.payload, handler.payload_type)
            call = self._call(command) if handler.takes_call else None
        except (BadData, DefinitionError) as error:
            reason = "bad_payload" if isinstance(error, BadData) else "no_handler"
            log.warning("%s cannot take %r: %s", self.name, command.name, reason)
            return Outcome.failure("unavailable", reason, str(error))
        try:
            if call is None:
                value = handler.function(payload)
            elif handler.call_keyword:
                value = handler.function(payload, **{handler.call_keyword: call})
            else:
                value = handler.function(payload, call)
            if not (handler.is_async or inspect.isawaitable(value)):
                return _returned(value)
        except (Exception, SystemExit, asyncio.CancelledError) as error:
            return self._failed(command, error)
        return typing.cast(Awaitable[Any], value)

    async def finish(self, command: Command, started: Awaitable[Any]) -> Outcome:
        try:
            return _returned(await started)
        except (Exception, SystemExit) as error:
            return self._failed(command, error)
        except asyncio.CancelledError as error:
            # A handler can leak the cancellation of a task of its own.
            if (task := asyncio.current_task()) and task.cancelling():
                raise
            return self._failed(command, error)

    def _call(self, command: Command) -> Call:
        result = None if command.result is None else self._step_result(command, command.result)
        return Call(
            command.key,
            command.step_key,
            command.saga_id,
            command.attempt,
            result,
            command.cause,
            command.undoes is None and command.key != command.step_key,
            command.step_outcome,
            command.last_rejected,
            command.first_sent,
        )

    def _step_result(self, command: Command, text: str) -> Any:
        """The step's result, as the type that its handler returns if that is known here."""
        step = self.find(command.undoes) if command.undoes else None
        try:
            return codec.decode(text, step.result_type if step else Any)
        except BadData:
            return codec.decode(text)

    def _failed(self, command: Command, error: BaseException) -> Outcome:
        if isinstance(error, Rejected):
            return Outcome.rejection(error)
        if isinstance(error, Unavailable):
            return Outcome.failure("unavailable", "unavailable", str(error) or None)
        where = f"{command.saga} {command.saga_id!r}: {self.name}.{command.name}"
        log.warning("%s raised %s\n%s", where, type(error).__name__, frames_of(error))
        return Outcome.failure("doubt", "error", error_text(error))


def _returned(value: object) -> Outcome:
    if value is PENDING:
        return Outcome("pending")
    outcome = Outcome.success(value)
    if outcome.reason:
        _refuse_false_success(value)
    return outcome


def _refuse_false_success(value: object) -> None:
    """A result with no JSON form is still a success, unless it shows that the work is not done."""
    cls = value if isinstance(value, type) else type(value)
    if issubclass(cls, BaseException):
        raise TypeError(f"the handler returned {cls.__name__}; raise it instead")
    if inspect.iscoroutine(value):
        value.close()
        raise TypeError(f"the handler returned {value.__qualname__}() without await; add await")
    if inspect.isgenerator(value) or inspect.isasyncgen(value):
        raise TypeError("the handler returned a generator, which has not run; return a list")


def _read_signature(name: str, function: Callable[..., Any]) -> _Signature:
    try:
        signature = inspect.signature(function)
    except ValueError:
        raise DefinitionError(f"Handler {name} has no signature; wrap it in a function.") from None
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        raise DefinitionError(f"Handler {name} yields, so its body would not run; use return.")
    parameters = iter(signature.parameters.values())
    first, second = next(parameters, None), next(parameters, None)
    takes_call = second is not None and (
        second.name == "call"
        or _is_call(second, function)
        or (second.default is second.empty and second.kind is not second.VAR_KEYWORD)
    )
    takes_call |= first is not None and first.kind is first.VAR_POSITIONAL
    keyword = second.name if second and takes_call and second.kind is second.KEYWORD_ONLY else None
    try:
        if keyword:
            signature.bind(None, **{keyword: None})
        else:
            signature.bind(*[None] * (1 + takes_call))
    except TypeError:
        raise DefinitionError(
            f"Handler {name}{signature} cannot be called; make it take (payload) or "
            "(payload, call)."
        ) from None
    assert first is not None
    if _is_call(first, function):
        raise DefinitionError(
            f"Handler {name} takes the call first; make it take (payload) or (payload, call)."
        )
    try:
        payload_type = _resolved(first.annotation, function)
    except NameError as error:
        raise DefinitionError(
            f"Handler {name} names a payload type that cannot be found ({error}); "
            "import or define it at the top level of its module."
        ) from None
    try:
        result_type = _without_pending(_resolved(signature.return_annotation, function))
    except NameError:
        result_type = Any
    is_async = inspect.iscoroutinefunction(function)
    return payload_type, result_type, takes_call, keyword, is_async


def _resolved(annotation: Any, function: Callable[..., Any]) -> Any:
    if annotation in (inspect.Parameter.empty, object):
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


def _is_call(parameter: inspect.Parameter, function: Callable[..., Any]) -> bool:
    try:
        return _resolved(parameter.annotation, function) in (Call, Call | None)
    except NameError:  # Imported only for the type checker.
        return parameter.annotation in ("Call", "Call | None")


def _without_pending(kind: Any) -> Any:
    if not is_union(kind):
        return kind
    return typing.Union[tuple(each for each in typing.get_args(kind) if each is not Pending)]  # noqa: UP007
