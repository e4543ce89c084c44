"""`sagafsm list`: a page of a store's instances or dead letters."""

import shlex
from typing import get_args

import click

from sagafsm.cli.durations import duration
from sagafsm.cli.output import json_option, print_json, say, table, time_text
from sagafsm.cli.store_access import client_of, reveal_option, store_option, stored_id
from sagafsm.client.blocking import Client
from sagafsm.client.masking import Masks
from sagafsm.core.records import Status
from sagafsm.views import Instance, moment
from sagafsm.views.narration import blocker_words


@click.command("list")
@click.option("--status", "statuses", multiple=True, type=click.Choice(get_args(Status)))
@click.option("--saga", help="Only instances of the saga with this name.")
@click.option("--older-than", type=duration, metavar="AGE", help="Started that long ago: 15m, 2d.")
@click.option("--limit", type=click.IntRange(1, 10**9), default=50, show_default=True)
@click.option("--after", metavar="ID", help="The last id (or number) of the previous page.")
@click.option("--dead-letters", is_flag=True, help="List signals and messages that were set aside.")
@store_option
@reveal_option
@json_option
def list_command(
    statuses: tuple[Status, ...],
    saga: str | None,
    older_than: float | None,
    limit: int,
    after: str | None,
    dead_letters: bool,
    store: str,
    reveal: bool,
    as_json: bool,
) -> None:
    """List instances or dead letters, newest first."""
    with client_of(store, read_only=True) as client:
        masks = Masks(client.store, reveal=reveal)
        if dead_letters:
            if statuses or saga or older_than is not None:
                raise click.UsageError("--dead-letters takes no --status, --saga or --older-than.")
            _list_dead_letters(client, masks, limit, after, as_json)
            return
        after = after and stored_id(client.store, after)
        # The one past the limit shows whether there is another page.
        found = client.find(
            status=statuses, saga=saga, older_than=older_than, limit=limit + 1, after=after
        )
        page = [masks.instance(each) for each in found[:limit]]
    if as_json:
        print_json(page)
    elif page:
        table([("ID", "SAGA", "STATUS", "STATE", "STARTED", "WHY"), *map(_row, page)])
    else:
        say("No instances.")
    if len(found) > limit:
        say(f"There are more: add --after {shlex.quote(page[-1].id)}", err=True)


def _row(instance: Instance[object]) -> tuple[str, ...]:
    saga, started = f"{instance.saga} v{instance.version}", time_text(instance.created)
    return instance.id, saga, instance.status, instance.state, started, _why(instance)


def _why(instance: Instance[object]) -> str:
    if instance.stuck:
        return blocker_words(instance.stuck)
    return instance.cause.reason if instance.cause else ""


def _list_dead_letters(
    client: Client, masks: Masks, limit: int, after: str | None, as_json: bool
) -> None:
    if after is not None and not (after.isdecimal() and len(after) < 18):
        raise click.UsageError("With --dead-letters, --after takes a letter's number.")
    found = client.dead_letters(limit + 1, int(after) if after else None)
    page = masks.dead_letters(found[:limit])
    if as_json:
        print_json(page)
    elif page:
        rows: list[tuple[object, ...]] = [("NUMBER", "AT", "KIND", "INSTANCE", "NAME", "REASON")]
        for letter in page:
            at, instance = time_text(moment(letter.at)), letter.instance or ""
            rows.append(
                (letter.number, at, letter.kind, instance, letter.name or "", letter.reason)
            )
        table(rows)
    else:
        say("No dead letters.")
    if len(found) > limit:
        click.echo(f"There are more: add --after {page[-1].number}", err=True)
