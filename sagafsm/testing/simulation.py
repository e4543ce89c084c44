"""`simulate`: one run of a saga, with the faults that a test names."""

import difflib
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any, Generic, TypeVar

import attrs

from sagafsm import codec, limits
from sagafsm.core.decision import Undeliverable
from sagafsm.core.records import Status
from sagafsm.definition import Definition
from sagafsm.definition.inputs import input_text
from sagafsm.definition.names import require_known
from sagafsm.dsl.parts import TransitionName, by_name, name_in
from sagafsm.dsl.saga import Saga, definition_of
from sagafsm.errors import BadData, SagaError
from sagafsm.handlers import Handlers
from sagafsm.messages import Cause, Command
from sagafsm.simulation.calling import Caller, in_process
from sagafsm.simulation.clock import EPOCH
from sagafsm.simulation.engine import Engine
from sagafsm.simulation.references import outcome_of
from sagafsm.testing.script import GivenFault, RefusedRequest, Script, When, wait_names
from sagafsm.validation import refuse_errors, runnable
from sagafsm.validation.findings import finding
from sagafsm.validation.handlers import handler_flaws, require_mapping
from sagafsm.views import Event, Instance

Data = TypeVar("Data")


@attrs.frozen
class Run(Generic[Data]):
    """What happened in a simulation."""

    instance: Instance[Data]
    commands: list[Command]
    """Every attempt, in the order sent, the children's too."""
    events: list[Event]
    """The histories of the instance and of its children, merged in order."""
    children: list[Instance[Any]]
    dead_letters: list[Undeliverable]
    elapsed: timedelta
    refused: list[RefusedRequest] = attrs.Factory(list)
    """The cancel and the signals that the saga turned down, in order."""

    @property
    def status(self) -> Status:
        return self.instance.status

    @property
    def state(self) -> str:
        return self.instance.state

    @property
    def data(self) -> Data:
        return self.instance.data

    @property
    def cause(self) -> Cause | None:
        return self.instance.cause

    @property
    def calls(self) -> list[str]:
        """The names of the steps and compensations in order, one for each key."""
        return list({command.key: command.declaration for command in self.commands}.values())

    @property
    def history(self) -> list[Event]:
        return [event for event in self.events if event.id == self.instance.id]


def simulate(
    saga: type[Saga[Data]] | Definition,
    data: Data | Mapping[str, Any],
    faults: Mapping[Any, GivenFault | Sequence[GivenFault]] | None = None,
    *,
    results: Mapping[Any, object] | None = None,
    signals: Iterable[tuple[When, TransitionName, object] | tuple[When, TransitionName]] = (),
    replies: Iterable[tuple[When, str, object]] = (),
    cancel: When | None = None,
    participants: Mapping[str, object] | None = None,
    now: datetime | None = None,
) -> Run[Data]:
    """Run a saga through the real core in virtual time, until nothing more can happen.

    `faults` maps a step or compensation to "reject" (or a `Rejected`), "unavailable" (or an
    `Unavailable`), "error", "timeout" or "lost" (the handler runs, and its reply never comes). A
    list gives one fault for each attempt, and None lets one through. `results` gives what stubs
    return: a value, or a function of the payload. Participants that are not given are stubs.
    `S.charge` may stand for the name "charge".
    Each of `replies` is a webhook: its time, its reference, and a result or a `Rejected`.
    """
    definition = definition_of(saga)
    family = list(runnable([definition]).values())
    faults, results = faults or {}, results or {}
    handlers = _checked_handlers(definition, family, participants or {})
    if not isinstance(faults, Mapping):
        raise BadData('faults= maps names to faults, such as {"ship": "reject"}.')
    faults, results = by_name(family, faults), by_name(family, results)
    commands = {spec.name for member in family for spec in member.commands()}
    require_known([*faults, *results], commands, definition, "step or compensation")
    start = now.timestamp() if now else EPOCH
    engine = Engine(definition, input_text(definition, data), "sim", start)

    with Caller() as caller:
        script = Script(engine, caller, handlers, faults, results)
        waits = {name for member in family for name in wait_names(member)}
        for when, wait, *payload in signals:
            name = name_in(family, wait)
            require_known([name], waits, definition, "wait")
            text = codec.encode(payload[0] if payload else None, with_zones=True)
            script.schedule_signal(when, name, text)
        for when, reference, result in replies:
            script.schedule_reply(when, limits.checked_reference(reference), outcome_of(result))
        if cancel is not None:
            script.schedule_cancel(cancel)
        if not script.run():
            refusals = "".join(
                f" A {each.kind} was refused: {each.reason}." for each in script.refused[:1]
            )
            raise SagaError(
                f"Saga '{definition.name}' still goes round its loop after {limits.PATH_LENGTH:,} "
                f"transitions.{refusals} End the simulation with cancel=, signals= or faults=."
            )
    root, *children = map(engine.instance, engine.members.values())
    return Run(
        instance=root,
        commands=script.sent,
        events=engine.events(),
        children=children,
        dead_letters=engine.dead_letters + engine.references.unmatched(),
        elapsed=timedelta(seconds=engine.now - engine.started),
        refused=script.refused,
    )


def _checked_handlers(
    definition: Definition, family: list[Definition], participants: Mapping[str, object]
) -> dict[str, Handlers]:
    """The participants that are given as code, once they are known to fit the saga."""
    require_mapping(participants)
    handlers = in_process(participants)
    # An app's mapping may serve other sagas too, but a misspelt name must not leave a stub behind.
    used = {spec.at for member in family for spec in member.commands()}
    stubbed = used - set(participants)
    misspelt = [name for name in handlers if difflib.get_close_matches(name, stubbed, cutoff=0.8)]
    require_known(misspelt, used, definition, "participant")
    refuse_errors(
        finding(member, flaw)
        for member in family
        for name in handlers
        for flaw in handler_flaws(member, participants, only=name)
    )
    return handlers
