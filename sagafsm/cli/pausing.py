"""`sagafsm pause` and `sagafsm resume`."""

import click

from sagafsm.cli.operate import operator_name
from sagafsm.cli.output import json_option, print_json, say, time_text
from sagafsm.cli.store_access import client_of, store_option
from sagafsm.views import moment


@click.command("pause")
@click.argument("participant", required=False)
@store_option
@json_option
def pause_command(participant: str | None, store: str, as_json: bool) -> None:
    """Hold a participant's calls on all runners. Without a name, list the pauses."""
    with client_of(store, read_only=participant is None) as client:
        if participant is not None:
            client.pause(participant, by=operator_name())
        pauses = client.pauses()
    if as_json:
        print_json(
            [{"participant": p.participant, "since": moment(p.since), "by": p.by} for p in pauses]
        )
        return
    for each in pauses:
        by = f" by {each.by}" if each.by else ""
        say(f"{each.participant} was paused{by} at {time_text(moment(each.since))}.")
    if not pauses:
        say("No participant is paused.")


@click.command("resume")
@click.argument("participant")
@store_option
@json_option
def resume_command(participant: str, store: str, as_json: bool) -> None:
    """Let the calls of a paused participant go out again."""
    with client_of(store) as client:
        was_paused = client.resume(participant)
        others = [each.participant for each in client.pauses()]
    if as_json:
        print_json({"resumed": was_paused, "paused": others})
        return
    say(f"{participant} is resumed." if was_paused else f"{participant} was not paused.")
    if others:
        say(f"Still paused: {', '.join(others)}.")
