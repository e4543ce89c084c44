"""Calls a participant's handlers. Every transport and the simulator go through here."""

import asyncio
import inspect
import logging
import threading
import typing
from collections.abc import Awaitable, Callable, Mapping
from typing import Any
from weakref import WeakKeyDictionary

import attrs

from sagafsm import codec
from sagafsm.errors import BadData, DefinitionError, Rejected, Unavailable
from sagafsm.handlers.signatures import Convention, convention_of
from sagafsm.handlers.unfinished import is_background_work, refuse_unfinished
from sagafsm.messages import PENDING, Call, Command, Outcome, error_text, frames_of
from sagafsm.support.threads import in_thread

log = logging.getLogger("sagafsm.participant")

_conventions: WeakKeyDictionary[Any, Convention] = WeakKeyDictionary()


@attrs.frozen
class Handler:
    function: Callable[..., Any]
    convention: Convention


class Handlers:
    """One participant: an object with a method for each command, or a mapping of functions.

    Whatever a handler raises is its outcome, except for Ctrl-C, the cancellation of the task
    that called it, and the exceptions in `let_through`.
    """

    def __init__(
        self, name: str, source: object, let_through: tuple[type[BaseException], ...] = ()
    ) -> None:
        self.name = name
        self.source = source
        self._let_through = let_through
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
        if (convention := _conventions.get(shared) if shared else None) is None:
            convention = convention_of(f"{self.name}.{command}", function)
            if shared:
                _conventions[shared] = convention
        handler = self._found[command] = Handler(function, convention)
        return handler

    async def handle(self, command: Command) -> Outcome:
        """Run a command's handler, in a thread if it is sync. What it raises is an outcome."""
        handler = self._found.get(command.name)
        if handler and handler.convention.is_async:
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
            convention = handler.convention
            payload = codec.decode(command.payload, convention.payload_type)
            call = self._call(command) if convention.takes_call else None
        except (BadData, DefinitionError) as error:
            reason = "bad_payload" if isinstance(error, BadData) else "no_handler"
            log.warning("%s cannot take %r: %s", self.name, command.name, reason)
            return Outcome.failure("unavailable", reason, str(error))
        try:
            if call is None:
                value = handler.function(payload)
            elif convention.call_keyword:
                value = handler.function(payload, **{convention.call_keyword: call})
            else:
                value = handler.function(payload, call)
            if not (convention.is_async or _is_ours_to_await(value)):
                return _returned(value)
        except BaseException as error:
            return self._failed(command, error)
        return typing.cast(Awaitable[Any], value)

    async def finish(self, command: Command, started: Awaitable[Any]) -> Outcome:
        try:
            return _returned(await started)
        except BaseException as error:
            if _ends_this_task(error):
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
            return codec.decode_result(text, step.convention.result_type if step else Any)
        except BadData:
            return codec.decode(text)

    def _failed(self, command: Command, error: BaseException) -> Outcome:
        if isinstance(error, self._let_through) or _is_ctrl_c(error):
            raise error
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
    refuse_unfinished(value)
    return Outcome.success(value)


def _is_ours_to_await(value: object) -> bool:
    """A sync wrapper of an async handler gives a coroutine. A future runs on without us."""
    return inspect.isawaitable(value) and not is_background_work(type(value))


def _is_ctrl_c(error: BaseException) -> bool:
    """Python raises it only on the main thread. On any other, the handler raised it itself."""
    is_main = threading.current_thread() is threading.main_thread()
    return is_main and _holds(error, KeyboardInterrupt)


def _ends_this_task(error: BaseException) -> bool:
    """A handler can leak the cancellation of a task of its own, which is only a failure."""
    if isinstance(error, GeneratorExit):
        # Closing a coroutine raises this at its `await`, with no frame of the handler below.
        return error.__traceback__ is None or error.__traceback__.tb_next is None
    task = asyncio.current_task()
    return bool(task and task.cancelling()) and _holds(error, asyncio.CancelledError)


def _holds(error: BaseException, kind: type[BaseException]) -> bool:
    if isinstance(error, BaseExceptionGroup):
        return error.subgroup(kind) is not None
    return isinstance(error, kind)
