"""A participant as other processes see it: only its commands, and only so many at once."""

import asyncio
import logging
import time
from collections.abc import Iterable

import msgspec

from sagafsm import telemetry
from sagafsm.definition.throttle import Throttle, unthrottled
from sagafsm.dsl.options import is_count
from sagafsm.dsl.saga import definition_of
from sagafsm.errors import DefinitionError, SagaError
from sagafsm.handlers import Handlers
from sagafsm.messages import Command, Outcome
from sagafsm.participant.places import Places
from sagafsm.support.log_limit import LogLimit
from sagafsm.validation import refuse_errors
from sagafsm.validation.findings import finding
from sagafsm.validation.handlers import handler_flaws

log = logging.getLogger("sagafsm.participant")

CONCURRENCY = 64
_SECONDS_BETWEEN_LOGS = 30.0
_LONGEST_PAUSE_SECONDS = 30.0


class Service:
    """Serves the `commands` if they are given, or else those that the `sagas` send to `name`.

    Without `concurrency`, it takes that of a `Throttle` around the handlers, or else the default.
    """

    def __init__(
        self,
        name: str,
        handlers: object,
        sagas: Iterable[object] = (),
        commands: Iterable[str] = (),
        concurrency: int | None = None,
    ) -> None:
        if concurrency is None:
            throttled = handlers.concurrency if isinstance(handlers, Throttle) else None
            concurrency = throttled or CONCURRENCY
        if not is_count(concurrency):
            raise SagaError("concurrency= must be a whole number above 0.")
        handlers = unthrottled(handlers)  # A rate is kept by the runners that call it.
        listed = [commands] if isinstance(commands, str) else list(commands)
        self.name, self.concurrency = name, concurrency
        self.commands = sorted(set(listed) or _sent_to(name, handlers, sagas))
        # A message can name any attribute, so only the served functions are kept.
        source, functions = Handlers(name, handlers), {}
        for command in self.commands:
            if (handler := source.find(command)) is None:
                raise DefinitionError(
                    f"Participant '{name}' has no handler for '{command}'; "
                    f"give it a method {command}(self, payload, call)."
                )
            functions[command] = handler.function
        self._handlers, self._served = Handlers(name, functions), frozenset(functions)
        self._places = Places(concurrency, is_shared=len(functions) > 1)
        self._log_limit = LogLimit(_SECONDS_BETWEEN_LOGS)

    def refusal(self, command: Command) -> str | None:
        """Why this command is not for us, if it is not."""
        if command.participant != self.name:
            return f"unknown: it is for participant '{command.participant}', not '{self.name}'"
        if command.name not in self._served:
            return f"unknown: participant '{self.name}' does not serve '{command.name}'"
        return None

    async def handle(self, command: Command, *, redelivered: bool = False) -> Outcome:
        """Run a command in a copy of the caller's context, so that it leaves nothing there."""
        return await asyncio.create_task(self.run(command, redelivered=redelivered))

    async def run(self, command: Command, *, redelivered: bool = False) -> Outcome:
        """The same as `handle`, for a caller that has made a task for this command alone."""
        if refusal := self.refusal(command):
            # Retried, because a newer process of this participant may have it.
            outcome = Outcome.failure("unavailable", "no_handler", refusal)
        else:
            outcome = await self._run_in_a_place(command)
        # An earlier delivery may have had an effect, unless a final rejection denies that.
        if redelivered and outcome.kind not in ("succeeded", "pending") and not outcome.final:
            return msgspec.structs.replace(outcome, uncertain=True)
        return outcome

    async def _run_in_a_place(self, command: Command) -> Outcome:
        """A command that gets no place is refused just before its caller would be in doubt."""
        if not self._places.take(command.name):
            timeout_at, patience = time.monotonic() + command.timeout, command.timeout * 0.9
            if self._places.is_wait_in_vain(command.name):
                # Waiting here would hold up the commands behind it in a broker's queue. Its caller
                # waits instead, so that its attempts are not used up in a moment.
                return self._overloaded(command, min(patience, _LONGEST_PAUSE_SECONDS))
            if not await self._places.wait_for(command.name, patience):
                return self._overloaded(command)
            command = msgspec.structs.replace(command, timeout=timeout_at - time.monotonic())
        try:
            run = self._traced if telemetry.is_tracing() else self._handlers.handle
            return await run(command)
        finally:
            self._places.give_back(command.name)

    def _overloaded(self, command: Command, retry_after: float | None = None) -> Outcome:
        why = (
            f"{self.name}.{command.name} got no place in time. Its handlers are slow or hang; "
            f"give their I/O a timeout, or raise the concurrency of {self.concurrency}."
        )
        if self._log_limit.allows():
            log.warning("%s", why)
        return Outcome.failure("unavailable", "overloaded", why, retry_after=retry_after)

    async def _traced(self, command: Command) -> Outcome:
        """Run a command in a span that continues the runner's trace."""
        from opentelemetry import trace

        with trace.get_tracer("sagafsm").start_as_current_span(
            f"{self.name}.{command.name}",
            telemetry.context_of(command),
            trace.SpanKind.SERVER,
            {
                "sagafsm.saga": command.saga,
                "sagafsm.id": command.saga_id,
                "sagafsm.participant": self.name,
                "sagafsm.key": command.key,
                "sagafsm.attempt": command.attempt,
            },
            record_exception=False,
        ) as span:
            outcome = await self._handlers.handle(command)
            span.set_attribute("sagafsm.outcome", outcome.kind)
            if outcome.kind not in ("succeeded", "pending"):
                span.set_attribute("error.type", outcome.reason or outcome.kind)
                span.set_status(trace.StatusCode.ERROR)
            return outcome


def _sent_to(name: str, handlers: object, sagas: Iterable[object]) -> set[str]:
    """The commands that the sagas send to `name`, once its handlers are found to fit them."""
    roots = [sagas] if isinstance(sagas, type) else sagas
    family = {id(each): each for saga in roots for each in definition_of(saga).family()}.values()
    if not family:
        raise DefinitionError(f"Say what participant '{name}' serves: give sagas= or commands=.")
    sent = [spec for definition in family for spec in definition.commands()]
    if not (commands := {spec.command for spec in sent if spec.at == name}):
        known = ", ".join(sorted({spec.at for spec in sent})) or "none"
        raise DefinitionError(f"No saga sends a command to '{name}'; their participants: {known}.")
    refuse_errors(
        finding(definition, flaw)
        for definition in family
        for flaw in handler_flaws(definition, {name: handlers}, only=name, beside=family)
    )
    return commands
