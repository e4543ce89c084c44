import click

from sagafsm import codec
from sagafsm.cli.common import (
    client_of,
    json_option,
    print_json,
    say,
    store_option,
    table,
    time_text,
)
from sagafsm.messages import Cause
from sagafsm.narration import blocker_words, narrate
from sagafsm.runtime.inspection import Inspection, OpenCall

_MOST_LINES = 200
_MOST_CALLS = 20


@click.command("show")
@click.argument("id")
@store_option
@json_option
def show_command(id: str, store: str, as_json: bool) -> None:
    """Show an instance: its state, history and pending calls, and what can be done."""
    with client_of(store) as client:
        found, runners = client.show(id), client.store.runners()
    if as_json:
        print_json(found)
    else:
        _print(found, runners)


def _print(found: Inspection, runners: int) -> None:
    instance = found.instance
    say(f"{instance.id}: {instance.saga} v{instance.version} is {instance.status}", bold=True)
    facts = {
        "state": instance.state,
        "started": time_text(instance.created),
        "updated": time_text(instance.updated),
        "parent": instance.parent,
        "stuck": instance.stuck
        and blocker_words(instance.stuck) + _details(instance.stuck.details),
        "cause": instance.cause and instance.cause != instance.stuck and _cause(instance.cause),
        "timers": ", ".join(f"{name} at {time_text(due)}" for name, due in found.timers),
        "signals": found.held_signals and f"holds {', '.join(found.held_signals[:_MOST_CALLS])}",
        "data": codec.encode(instance.data)[:2000],
    }
    table([(name, value) for name, value in facts.items() if value], "  ")

    _heading("Calls", len(found.calls), _MOST_CALLS, "first")
    for call in found.calls[:_MOST_CALLS]:
        _print_call(call)
    _heading("History", len(found.history), _MOST_LINES, "last")
    for event in found.history[-_MOST_LINES:]:
        say(f"  {time_text(event.at)}  {narrate(event)}{_details(event.details)}")
    # The accepted ones are in the history.
    requests = [each for each in found.requests if each.status != "accepted"]
    _heading("Requests", len(requests), _MOST_CALLS, "last")
    for request in requests[-_MOST_CALLS:]:
        verdict = f"refused: {request.reason}" if request.reason else "not yet judged by a runner"
        say(f"  {time_text(request.sent)}  {request.kind} {verdict}")
    _heading("What can be done", len(found.advice), _MOST_CALLS, "first")
    table([(command, f"# {meaning}") for command, meaning in found.advice], "  ")
    if not runners and instance.status in ("running", "compensating", "stuck"):
        say()
        say("No runner is working on this store; start one with `sagafsm worker APP`.", fg="yellow")


def _heading(title: str, count: int, most: int, which: str) -> None:
    if count:
        say()
        say(
            title + (f" (the {which} {most} of {count:,}; --json has all)" * (count > most)),
            bold=True,
        )


def _print_call(call: OpenCall) -> None:
    states = {
        "queued": "waits for its turn",
        "sent": "is in flight",
        "pending": "waits for its child" if call.child else "waits for a reply",
        "backoff": "will be tried again",
        "blocked": "has failed, and is not tried again by itself",
    }
    say(f"  {call.name} {states.get(call.state, 'is done')}")
    facts = {
        "key": call.key,
        "attempts": f"{call.attempt}{', in doubt: it may have had its effect' * call.in_doubt}",
        "child": call.child,
        "last error": call.last_error
        and call.last_error.reason + _details(call.last_error.details),
        "next attempt" if call.state == "backoff" else "times out": call.due
        and time_text(call.due),
    }
    table([(name, value) for name, value in facts.items() if value], "    ")


def _cause(cause: Cause) -> str:
    return (f"{cause.step}: " if cause.step else "") + cause.reason + _details(cause.details)


def _details(details: object) -> str:
    if details is None:
        return ""
    return f": {details if isinstance(details, str) else codec.encode(details)}"
