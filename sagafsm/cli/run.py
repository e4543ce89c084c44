"""`sagafsm run`: runs one instance in this process, and prints each step."""

import contextlib
import hashlib
import logging
import shlex
import sys
import uuid
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

import attrs
import click

from sagafsm import codec, limits
from sagafsm.cli import serving, terminal
from sagafsm.cli.json_input import json_value
from sagafsm.cli.output import json_option, print_json, say
from sagafsm.cli.saga_input import input_of, input_option
from sagafsm.cli.store_access import (
    allow_plaintext_option,
    own_store,
    reveal_option,
    store_option,
    store_words,
    stored_id,
    worker_line,
)
from sagafsm.cli.targets import load_app
from sagafsm.client.advice import command_line
from sagafsm.client.arguments import json_text
from sagafsm.client.blocking import SIGNAL_TTL, Client
from sagafsm.client.masking import Masks
from sagafsm.core.events import Signal
from sagafsm.definition import Definition
from sagafsm.definition.inputs import input_text
from sagafsm.definition.names import require_known
from sagafsm.messages import Command, Outcome
from sagafsm.runtime.participants import routes_to, transports_of
from sagafsm.runtime.resources import adapted
from sagafsm.runtime.runner import Runner
from sagafsm.storage import rows
from sagafsm.transports import Inbox, Transport
from sagafsm.validation import runnable
from sagafsm.views import Event, Instance
from sagafsm.views.narration import blocker_words, narrate

_COLOURS = {
    **dict.fromkeys(("succeeded", "completed"), "green"),
    **dict.fromkeys(("rejected", "gave_up", "stuck", "dead_letter"), "red"),
    **dict.fromkeys(("doubt", "unavailable", "unwinding", "compensated"), "yellow"),
}


@click.command("run")
@click.argument("app")
@input_option
@click.option("--id", help="The instance's id. With the same id and input, it carries on.")
@click.option("--fail", multiple=True, metavar="STEP", help="Reject this step or compensation.")
@click.option("--signal", "signals", multiple=True, metavar="NAME[=JSON]", help="Send this signal.")
@store_option
@allow_plaintext_option
@reveal_option
@json_option
def run_command(
    app: str,
    source: str | None,
    id: str | None,
    fail: tuple[str, ...],
    signals: tuple[str, ...],
    store: str,
    allow_plaintext: bool,
    reveal: bool,
    as_json: bool,
) -> None:
    """Run one saga and show each step.

    APP is a file or module with sagas and `participants`. The exit status is 0 only if the saga
    completes.
    """
    loaded = load_app(app)
    saga, participants = loaded.only_saga(), loaded.required_participants()
    definition, family = saga.definition, runnable([saga], loaded.participants)
    data = input_of(loaded, source)
    input_text(definition, data)  # Bad input is refused before a store is created.
    instance_id = limits.checked_new_id(
        f"{definition.name[:100]}-{uuid.uuid4().hex[:12]}" if id is None else id
    )
    commands = {spec.name for each in family.values() for spec in each.commands()}
    require_known(fail, commands, definition, "step or compensation")
    pairs = [each.partition("=") for each in signals]
    waits = {each.name for each in definition.transitions if each.kind == "wait"}
    require_known([name for name, _, _ in pairs], waits, definition, "wait")
    payloads = [
        (name, json_value(text, "The payload") if text else None) for name, _, text in pairs
    ]

    terminal.log_to_stderr("          %(message)s")
    logging.getLogger(loaded.module.__name__).setLevel(logging.INFO)
    logging.getLogger("sagafsm.saga").setLevel(logging.CRITICAL)

    def failing(given: Mapping[str, object]) -> Mapping[str, object]:
        runnable([saga], given)  # The runner cannot see the handlers behind the wrappers.
        return _failing(given, fail, instance_id)

    async def work() -> Instance[Any]:
        async with runner:
            await runner.start(saga, data, instance_id)
            for name, payload, signal_id in _signals_to_send(runner.client, instance_id, payloads):
                await runner.signal(instance_id, name, payload, signal_id)
            return await runner.wait(instance_id)

    # What a handler prints must not end up in the JSON.
    printing = contextlib.redirect_stdout(sys.stderr if as_json else sys.stdout)
    with own_store(store) as opened, printing:
        instance_id = stored_id(opened, instance_id)
        participants = adapted(participants, failing) if fail else participants
        masks = Masks(opened, reveal=reveal, also=[definition])
        show = _Progress(family, instance_id, store, masks)
        listeners = [getattr(loaded.module, "on_event", None), None if as_json else show]
        runner = Runner(
            [saga],
            participants,
            opened,
            list(filter(None, listeners)),
            allow_plaintext=allow_plaintext,
        )
        instance = serving.until_stopped(work())
        if instance and as_json:
            data = codec.decode(codec.encode(instance.data))
            instance = masks.instance(attrs.evolve(instance, data=data))
    if instance is None:
        again = f"the same command with --id {shlex.quote(instance_id)}"
        say(f"Stopped. The saga goes on with `{worker_line(store)}`, or {again}.", err=True)
    elif as_json:
        print_json(instance)
    else:
        show.finish(instance)
    sys.exit(0 if instance and instance.status == "completed" else 1)


def _signals_to_send(
    client: Client, id: str, signals: list[tuple[str, str | None]]
) -> Iterator[tuple[str, str | None, str]]:
    """Each signal's name and payload, with an id that is made from them.

    Running the same command again then sends nothing twice, while a different signal is still sent.
    An id is stored in the clear, and a short payload can be guessed from its hash, so it is
    encrypted first. The id then changes with the key, so the stored signals are compared too.
    """
    store = client.store
    stored = Counter(each.body for each in (store.requests(id) if store.encrypts else ()))
    seen: Counter[str] = Counter()
    for name, payload in signals:
        text = store.encrypting.body(id, f"{name}={(payload or '').strip()}")
        digest = hashlib.sha256(text.encode()).hexdigest()[:32]
        seen[digest] += 1
        signal = Signal(name, json_text("The payload", payload), SIGNAL_TTL)
        if seen[digest] > stored[rows.text(signal)]:
            yield name, payload, f"run-{digest}-{seen[digest]}"


def _is_in_family(id: str, root: str) -> bool:
    """Whether the id is `root` or that of one of its descendants."""
    return id == root or id.startswith(f"{root}#")


@attrs.frozen
class _Progress:
    """A listener that prints the events of one instance and its children."""

    family: Mapping[tuple[str, int], Definition]
    id: str
    store: str
    masks: Masks

    def __call__(self, event: Event) -> None:
        if not _is_in_family(event.id, self.id):
            return
        event = self.masks.event(event)
        child = f"[{event.id[len(self.id) + 1 :]}] " if event.id != self.id else ""
        undo = "undo: " if event.is_compensation else ""
        details = f": {event.details}" if event.details is not None else ""
        if event.kind not in ("moved", "moved_back") or not self._follows_a_call(event):
            line = f"{event.at.astimezone():%H:%M:%S}  {child}{undo}{narrate(event)}{details}"
            say(line, fg=_COLOURS.get(event.kind))
        exits = self.family[event.saga, event.version].exits[event.state]
        waits = [each.name for each in exits if each.kind == "wait"]
        if waits and event.kind in ("started", "moved", "otherwise"):
            command = command_line("signal", event.id, waits[0], options=store_words(self.store))
            say(f"          {event.state} waits for {' or '.join(waits)}: {command}", dim=True)

    def _follows_a_call(self, event: Event) -> bool:
        """Whether a move needs no line, because the line of its call has said the same."""
        transition = self.family[event.saga, event.version].named[event.name or ""]
        return event.kind == "moved_back" or transition.kind == "step"

    def finish(self, instance: Instance[Any]) -> None:
        why = ""
        if instance.stuck:
            show = command_line("show", self.id, options=store_words(self.store))
            why = f": {blocker_words(instance.stuck)}. See `{show}`"
        elif cause := instance.cause:
            why = f" ({cause.step}: {cause.reason})" if cause.step else f" ({cause.reason})"
        say(f"{instance.saga} {instance.id} is {instance.status}{why}.", bold=True)


@attrs.frozen(eq=False)
class _Failing:
    """Rejects some calls of one instance. Others in the store are served as usual."""

    transport: Transport
    steps: tuple[str, ...]
    id: str

    async def open(self, inbox: Inbox) -> None:
        await self.transport.open(inbox)

    async def send(self, command: Command) -> Outcome | None:
        if command.declaration in self.steps and _is_in_family(command.saga_id, self.id):
            return Outcome("rejected", reason="forced_by_fail")
        return await self.transport.send(command)

    async def close(self) -> None:
        await self.transport.close()


def _failing(
    participants: Mapping[str, object], steps: tuple[str, ...], root: str
) -> dict[str, object]:
    """The participants wrapped for --fail. Those that share a transport share its wrapper."""
    routes = routes_to(participants)
    wrapped = {id(each): _Failing(each, steps, root) for each in transports_of(routes)}
    failing: dict[str, object] = {}
    for name, (transport, throttle, _) in routes.items():
        wrapper = wrapped[id(transport)]
        # Names that share a throttle may have a transport each, so each gets the limits to itself.
        failing[name] = attrs.evolve(throttle, participant=wrapper) if throttle else wrapper
    return failing
