"""Finds a command's handler, calls it, and turns what it returns or raises into an outcome."""

import asyncio
import contextlib
import functools
import inspect
import logging
from collections import defaultdict
from collections.abc import Awaitable, Callable, Mapping
from typing import Any
from weakref import WeakKeyDictionary

import attrs

from sagafsm import codec
from sagafsm.codec import kinds, schema
from sagafsm.errors import BadData, DefinitionError, NoCapacity, Rejected, Unavailable
from sagafsm.handlers import progress
from sagafsm.handlers.endings import ends_this_task, is_ctrl_c
from sagafsm.handlers.signatures import Convention, convention_of
from sagafsm.handlers.unfinished import is_background_work, refuse_unfinished
from sagafsm.messages import Call, Command, Outcome, Pending, error_text, frames_of
from sagafsm.support.log_limit import LogLimit
from sagafsm.support.threads import HandlerThreads

log = logging.getLogger("sagafsm.participant")

_SECONDS_BETWEEN_TRIES = 0.005
_SECONDS_BETWEEN_LOGS = 30.0

_of_functions: WeakKeyDictionary[Any, Convention] = WeakKeyDictionary()
_of_methods: WeakKeyDictionary[Any, Convention] = WeakKeyDictionary()


@attrs.frozen
class Handler:
    """A function that carries out one command, and how to call it."""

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
        self.threads = HandlerThreads(name)
        self._waiting: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        """For each handler, the line in which its commands wait for a thread."""
        self._log_limit = LogLimit(_SECONDS_BETWEEN_LOGS)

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
        convention = _convention_for(f"{self.name}.{command}", function)
        handler = self._found[command] = Handler(function, convention)
        return handler

    def is_async(self, command: str) -> bool:
        """Whether `begin` may be called on the event loop."""
        try:
            handler = self.find(command)
        except DefinitionError:
            return False  # `begin` meets the same error, and turns it into an outcome.
        return handler is not None and handler.convention.is_async

    async def handle(self, command: Command) -> Outcome:
        """Run a command's handler, in a thread if it is sync. What it raises is an outcome."""
        if self.is_async(command.name):
            return await self.finish(command, self.begin(command))
        try:
            started = await (await self._begin_in_thread(command))
        except NoCapacity as error:
            return Outcome.failure("unavailable", "overloaded", str(error))
        return await self.finish(command, started)

    async def _begin_in_thread(
        self, command: Command
    ) -> "asyncio.Future[Outcome | Awaitable[Any]]":
        """Wait for a thread for up to half the timeout, so that the caller is left in no doubt."""
        begin = functools.partial(
            self.threads.run, command.name, command.timeout, self.begin, command
        )
        line = self._waiting[command.name]
        if not line.locked():
            with contextlib.suppress(NoCapacity):
                return begin()
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(command.timeout / 2), line:
                while True:
                    try:
                        return begin()
                    except NoCapacity as error:
                        if self._log_limit.allows():
                            log.warning("Commands wait for a thread, because %s.", error)
                    await asyncio.sleep(_SECONDS_BETWEEN_TRIES)
        return begin()

    def begin(self, command: Command) -> Outcome | Awaitable[Any]:
        """Call the handler on this thread. An async one gives an awaitable, for `finish`."""
        try:
            handler = self.find(command.name)
            if handler is None:
                raise DefinitionError(f"Participant '{self.name}' has no such handler.")
            convention = handler.convention
            payload = _payload_of(command, convention.payload_type)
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
                return _outcome_of_result(command, value)
        except BaseException as error:
            return self._outcome_of_error(command, error)
        started: Awaitable[Any] = value
        return started

    async def finish(self, command: Command, started: Outcome | Awaitable[Any]) -> Outcome:
        """The outcome of what `begin` gave."""
        if isinstance(started, Outcome):
            return started
        try:
            return _outcome_of_result(command, await started)
        except BaseException as error:
            if ends_this_task(error):
                raise
            return self._outcome_of_error(command, error)

    def _call(self, command: Command) -> Call:
        result = None if command.result is None else self._step_result(command, command.result)
        is_compensation = command.key != command.step_key
        call = Call(
            key=command.key,
            step_key=command.step_key,
            saga_id=command.saga_id,
            attempt=command.attempt,
            result=result,
            cause=command.cause,
            standalone=is_compensation and command.undoes is None,
            step_outcome=command.step_outcome,
            last_rejected=command.last_rejected,
            first_sent=command.first_sent,
            version=command.version,
            last_progress=command.last_progress and codec.decode(command.last_progress),
        )
        report = progress.listener.get()
        return call.reporting_to(functools.partial(report, command)) if report else call

    def _step_result(self, command: Command, text: str) -> Any:
        """The step's result, as the type that its handler returns if that is known here."""
        step = self.find(command.undoes) if command.undoes else None
        try:
            kind = step.convention.result_type if step else Any
            return codec.decode_result(text, kind, judge=command.data_type is None)
        except BadData:
            return codec.decode(text)

    def _outcome_of_error(self, command: Command, error: BaseException) -> Outcome:
        if isinstance(error, self._let_through) or is_ctrl_c(error):
            raise error
        if isinstance(error, Rejected):
            return Outcome.rejection(error)
        if isinstance(error, Unavailable):
            return Outcome.unavailability(error)
        where = f"{command.saga} {command.saga_id!r}: {self.name}.{command.name}"
        kind = type(error).__name__
        facts = {"saga": command.saga, "saga_id": command.saga_id, "exception": kind}
        log.warning("%s raised %s\n%s", where, kind, frames_of(error), extra=facts)
        return Outcome.failure("doubt", "error", error_text(error))


def _convention_for(name: str, function: Callable[..., Any]) -> Convention:
    """It is read once for a function or a method, as `explore` makes thousands of participants."""
    if inspect.ismethod(function):
        known, key = _of_methods, function.__func__
    elif inspect.isfunction(function):
        known, key = _of_functions, function
    else:
        return convention_of(name, function)
    if (convention := known.get(key)) is None:
        convention = known[key] = convention_of(name, function)
    return convention


def _payload_of(command: Command, kind: Any) -> Any:
    """The payload as a handler takes it.

    In the saga's own process, validators do not judge its stored data again, and do not block a
    compensation. They judge all else: a class of the handler's own, and what comes over the wire.
    """
    data_type = command.data_type
    if data_type is not None and (
        kind is data_type or command.key != command.step_key or _is_part_of(kind, data_type)
    ):
        return codec.restore(command.payload, kind)
    return codec.decode(command.payload, kind)


@kinds.cached
def _is_part_of(kind: Any, data_type: Any) -> bool:
    classes = set(schema.classes_in(kind))
    return bool(classes) and classes <= set(schema.classes_in(data_type))


def _outcome_of_result(command: Command, value: object) -> Outcome:
    if value is None:
        return Outcome.success()
    if type(value) is Pending:
        return Outcome("pending", reference=value.reference)
    refuse_unfinished(value)
    return Outcome.success(value, with_zones=command.data_type is not None)


def _is_ours_to_await(value: object) -> bool:
    """Whether it runs only if awaited, as a wrapped handler's coroutine does. A future does not."""
    return inspect.isawaitable(value) and not is_background_work(type(value))
