"""`sagafsm show`: one instance as text, as JSON or as a drawing."""

import attrs
import click

from sagafsm import codec
from sagafsm.cli.drawing import Job, format_for, print_drawn
from sagafsm.cli.output import json_option, print_json, say, table, time_text
from sagafsm.cli.own_files import write_drawing
from sagafsm.cli.store_access import (
    client_of,
    reveal_option,
    store_option,
    stored_id,
    worker_line,
)
from sagafsm.client.advice import location_of, on_store
from sagafsm.client.inspection import Inspection, OpenCall
from sagafsm.client.masking import Masks
from sagafsm.definition.serialization import from_json
from sagafsm.errors import SagaError
from sagafsm.messages import Cause
from sagafsm.rendering import VIEWS
from sagafsm.views.narration import blocker_words, narrate, step_names

_MOST_LINES = 200
_MOST_CALLS = 20


@click.command("show")
@click.argument("id")
@store_option
@reveal_option
@json_option
@click.option("-f", "--format", metavar="FORMAT", help="Draw its path: mermaid, svg, html, ...")
@click.option("--view", type=click.Choice(VIEWS), help="Default: states, or flow for a page.")
@click.option("-o", "--output", metavar="FILE", help="Write the drawing to this file.")
def show_command(
    id: str,
    store: str,
    reveal: bool,
    as_json: bool,
    format: str | None,
    view: str | None,
    output: str | None,
) -> None:
    """Show an instance: its state, history and pending calls, and what can be done."""
    if format == "json" and not (view or output):
        as_json, format = True, None
    if format or view or output:
        job = Job(format_for(format, output), {"view": view})
        if as_json or job.format == "json":
            raise SagaError("JSON is not a drawing; use --json alone, or another format.")
        _draw(id, store, job, output)
        return
    with client_of(store, read_only=True) as client:
        found, runners = client.show(stored_id(client.store, id)), client.store.runners()
        found = Masks(client.store, reveal=reveal).inspection(found)
    advice = [(on_store(command, location_of(store)), why) for command, why in found.advice]
    found = attrs.evolve(found, advice=advice)
    if as_json:
        print_json(found)
    else:
        _print(found, runners, store)


def _draw(id: str, store: str, job: Job, output: str | None) -> None:
    """Draw the instance's path on the stored definition, so that the app's code is not needed."""
    with client_of(store, read_only=True) as client:
        found = client.show(stored_id(client.store, id))
        saga, version = found.instance.saga, found.instance.version
        stored = client.store.definitions().get((saga, version))
    if stored is None:
        raise SagaError(
            f"The store has no definition of saga '{saga}' v{version} yet; "
            f"start a runner for it with `{worker_line(store)}`."
        )
    content = Job(job.format, {**job.options, "history": found.history}).draw(from_json(stored))
    if output:
        write_drawing(output, content, job.format)
    else:
        print_drawn(content)


def _print(found: Inspection, runners: int, store: str) -> None:
    instance = found.instance
    stuck, cause = instance.stuck, instance.cause
    say(f"{instance.id}: {instance.saga} v{instance.version} is {instance.status}", bold=True)
    facts = {
        "state": instance.state,
        "started": time_text(instance.created),
        "updated": time_text(instance.updated),
        "parent": instance.parent,
        "locks": ", ".join(found.locks),
        "waits": found.waits_in_words,
        "stuck": blocker_words(stuck) + _details(stuck.details) if stuck else None,
        "cause": _cause(cause) if cause and cause != stuck else None,
        "timers": ", ".join(f"{name} at {time_text(due)}" for name, due in found.timers),
        "signals": found.held_signals and f"holds {', '.join(found.held_signals[:_MOST_CALLS])}",
        "data": codec.encode(instance.data)[:2000],
    }
    table([(name, value) for name, value in facts.items() if value], "  ")

    _heading("Calls", len(found.calls), _MOST_CALLS, "first")
    for call in found.calls[:_MOST_CALLS]:
        _print_call(call)
    _heading("History", len(found.history), _MOST_LINES, "last")
    steps = step_names(found.history)
    for event in found.history[-_MOST_LINES:]:
        say(f"  {time_text(event.at)}  {narrate(event, steps)}{_details(event.details)}")
    # The accepted ones are in the history.
    requests = [each for each in found.requests if each.status != "accepted"]
    _heading("Requests", len(requests), _MOST_CALLS, "last")
    for request in requests[-_MOST_CALLS:]:
        verdict = f"refused: {request.reason}" if request.reason else "not yet judged by a runner"
        say(f"  {time_text(request.sent)}  {request.kind} {verdict}")
    _heading("What can be done", len(found.advice), _MOST_CALLS, "first")
    table([(command, f"# {why}") for command, why in found.advice[:_MOST_CALLS]], "  ")
    if not runners and instance.status in ("running", "compensating", "stuck"):
        say()
        hint = f"No runner is working on this store; start one with `{worker_line(store)}`."
        say(hint, fg="yellow")


def _heading(title: str, count: int, most: int, which: str) -> None:
    """Print a section's title, unless it is empty. `which` says which end of a long list shows."""
    if not count:
        return
    if count > most:
        title += f" (the {which} {most} of {count:,}; --json has all)"
    say()
    say(title, bold=True)


def _print_call(call: OpenCall) -> None:
    say(f"  {call.name} {call.standing}")
    doubt = ", in doubt: it may have had its effect" if call.in_doubt else ""
    facts = {"key": call.key, "attempts": f"{call.attempt}{doubt}", "child": call.child}
    facts["reference"] = ", ".join(call.references)
    if call.progress_at:
        facts["progress"] = f"{codec.encode(call.progress)} at {time_text(call.progress_at)}"
    if call.in_line_since:
        facts["waits since"] = time_text(call.in_line_since)
    if call.last_error:
        facts["last error"] = call.last_error.reason + _details(call.last_error.details)
    if call.due:
        label = "next attempt" if call.state == "backoff" else "times out"
        facts[label] = time_text(call.due)
    table([(name, value) for name, value in facts.items() if value], "    ")


def _cause(cause: Cause) -> str:
    return (f"{cause.step}: " if cause.step else "") + cause.reason + _details(cause.details)


def _details(details: object) -> str:
    if details is None:
        return ""
    return f": {details if isinstance(details, str) else codec.encode(details)}"
