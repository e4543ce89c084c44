"""Checks an app's participants against its sagas."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

from sagafsm import codec
from sagafsm.codec import schema
from sagafsm.codec.schema import describe_type
from sagafsm.definition import Compensation, Definition, Flaw, Transition
from sagafsm.definition.throttle import unthrottled
from sagafsm.errors import DefinitionError
from sagafsm.handlers import Handler, Handlers
from sagafsm.transports.protocol import is_remote
from sagafsm.validation.findings import listed
from sagafsm.validation.type_compatibility import may_fit, unmatched_fields


def is_given_by_a_function(participants: object) -> bool:
    """Whether they are unknown until a function is called, which only a runner or a server does."""
    return callable(participants) and not isinstance(participants, Mapping)


def require_mapping(participants: object) -> None:
    if is_given_by_a_function(participants):
        raise DefinitionError(
            "participants is a function, which a simulation never calls, because it may open real "
            'connections; give a mapping, such as {"payments": Payments(FakeBank())}.'
        )
    if not isinstance(participants, Mapping):
        raise DefinitionError(
            f"participants is a {type(participants).__name__}; give a mapping from each "
            'name to its handlers or URL, such as {"payments": Payments()}.'
        )


def handler_flaws(
    definition: Definition,
    participants: Mapping[str, object],
    only: str | None = None,
    beside: Collection[Definition] = (),
) -> Iterator[Flaw]:
    """The commands that have no handler, or one whose types do not fit.

    `only` limits the check to one participant. What stands behind a URL or a transport cannot be
    seen from here, and is taken on trust. `beside` are the sagas that share the participants.
    """
    require_mapping(participants)
    absent = set()
    for transition in definition.named.values():
        for spec in transition.commands:
            source = unthrottled(participants.get(spec.at))
            if not spec.at or spec.at in absent or only not in (None, spec.at):
                continue
            if source is None:
                absent.add(spec.at)
                message = f"'{spec.name}' goes to '{spec.at}', which is not a participant"
                yield Flaw("missing-handler", message, "add it to participants", spec.line)
            if source is None or is_remote(source):
                continue
            try:
                handler = Handlers(spec.at, source).find(spec.command)
            except DefinitionError as error:
                problem, _, fix = str(error).rstrip(".").rpartition("; ")
                yield Flaw("missing-handler", f"for '{spec.name}': {problem}", fix, spec.line)
                continue
            if handler is None:
                message = f"participant '{spec.at}' has no handler for '{spec.name}'"
                fix = f"give it a method {spec.command}(self, payload, call)"
                yield Flaw("missing-handler", message, fix, spec.line)
            elif misfit := _payload_problem(definition, transition, handler, spec.send is None):
                message = f"the handler {spec.at}.{spec.command} {misfit}"
                fix = f"change its annotation, or give '{spec.name}' a send="
                yield Flaw("handler-payload", message, fix, spec.line)
            elif not (spec.send or transition.send or transition.each):
                yield from _renaming_flaws(definition, spec, handler, beside)
            if handler and spec is transition:
                yield from _result_flaws(definition, transition, handler)


def _renaming_flaws(
    definition: Definition,
    spec: Transition | Compensation,
    handler: Handler,
    beside: Collection[Definition],
) -> Iterator[Flaw]:
    """A flaw if a handler that is sent the data would get a default in place of a renamed field."""
    wanted, sent = handler.convention.payload_type, definition.data_type
    unread, unfilled = unmatched_fields(sent, wanted)
    if not unread or not unfilled:
        return
    message = (
        f"the handler {spec.at}.{spec.command} takes {describe_type(wanted)}, but version "
        f"{definition.version} sends {describe_type(sent)}, so the handler gets the default of "
        f"{listed(unfilled)} and does not see {listed(unread)}"
    )
    fix = f"let it take a union of both classes, or give '{spec.name}' a send="
    is_another_versions = any(
        each.name == definition.name and each.data_type in schema.members(wanted) for each in beside
    )
    code = "handler-payload" if is_another_versions else "handler-fields"
    yield Flaw(code, message, fix, spec.line)


def _result_flaws(definition: Definition, step: Transition, handler: Handler) -> Iterator[Flaw]:
    """A flaw if the handler's annotated result cannot go into the step's `into` field."""
    # A decorator keeps the annotation of the function inside it, and may return something else.
    if not step.into or handler.convention.is_decorated:
        return
    field = schema.known_field_types(definition.data_type).get(step.into, Any)
    given = handler.convention.result_type
    wanted = (schema.item_type(field) or Any) if step.each else field
    if not may_fit(given, wanted):
        part = "an item of " if step.each else ""
        message = (
            f"the handler {step.at}.{step.command} returns {describe_type(given)}, which does not "
            f"fit {part}'{step.into}: {describe_type(field)}'"
        )
        fix = f"change its annotation, or the type of '{step.into}'"
        yield Flaw("handler-result", message, fix, step.line)


def _payload_problem(
    definition: Definition, transition: Transition, handler: Handler, default_payload: bool
) -> str | None:
    """Why the handler cannot take what it is sent, or None if it may."""
    wanted, sent = handler.convention.payload_type, definition.data_type
    if problem := schema.round_trip_problem(wanted):
        return f"cannot be given its payload: {problem}"
    gets_the_data = default_payload and not transition.send and not transition.each
    if not gets_the_data or wanted in (Any, sent) or not codec.is_record(sent):
        return None
    start = f"takes {describe_type(wanted)}, but is sent {describe_type(sent)}"
    if codec.is_record(wanted):
        offered = {field.key: field for field in schema.known_fields(sent).values()}
        missing = sorted(
            field.key
            for field in schema.known_fields(wanted).values()
            if field.is_required and field.key_in(offered) is None
        )
        return f"{start}, which lacks {', '.join(missing)}" if missing else None
    options = schema.members(wanted)
    return start if all(schema.is_scalar_or_list(option) for option in options) else None
