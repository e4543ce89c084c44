"""`sagafsm list`: a page of a store's instances or dead letters."""

import shlex
from typing import get_args

import click

from sagafsm import limits
from sagafsm.cli.durations import duration
from sagafsm.cli.output import json_option, print_json, say, table, time_text
from sagafsm.cli.store_access import client_of, reveal_option, store_option, stored_id
from sagafsm.client import arguments
from sagafsm.client.blocking import Client
from sagafsm.client.finding import Finder, parsed_where
from sagafsm.client.masking import Masks
from sagafsm.client.waiting import Wait, Waits
from sagafsm.core.records import Status
from sagafsm.storage.rows import DamagedInstance
from sagafsm.stores.protocol import Query, Row
from sagafsm.views import Instance, moment
from sagafsm.views.narration import blocker_words


@click.command("list")
@click.option("--status", "statuses", multiple=True, type=click.Choice(get_args(Status)))
@click.option("--saga", help="Only instances of the saga with this name.")
@click.option("--version", type=click.IntRange(1, 2**31 - 1), help="Only this version of it.")
@click.option("--state", help="Only instances in this state.")
@click.option(
    "--where",
    multiple=True,
    metavar="FIELD=VALUE",
    help="Only instances whose indexed field has this value, or `null`. Can be repeated.",
)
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
    version: int | None,
    state: str | None,
    where: tuple[str, ...],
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
            if statuses or saga or version or state or where or older_than is not None:
                raise click.UsageError(
                    "--dead-letters takes no --status, --saga, --version, --state, --where or "
                    "--older-than."
                )
            _list_dead_letters(client, masks, limit, after, as_json)
            return
        query = Query(
            statuses=statuses,
            saga=arguments.saga_name(saga),
            version=version,
            state=None if state is None else limits.checked_name(state, "state"),
            where=parsed_where(where),
            created_before=None if older_than is None else client.store.now() - older_than,
            # An unknown id is an error, or it would pass for the end of the list.
            after=None if after is None else client.row(stored_id(client.store, after)).id,
            limit=limit + 1,  # The one past the limit shows whether there is another page.
        )
        found = Finder(client.store).find(query)
        page = [(row, _readable(client, masks, row)) for row in found[:limit]]
        waits = {} if as_json else Waits(client.store).of(found[:limit])
    if as_json:
        print_json([instance for _, instance in page if instance])
    elif page:
        lines = [_cells(row, instance, waits.get(row.uid)) for row, instance in page]
        table([("ID", "SAGA", "STATUS", "STATE", "STARTED", "WHY"), *lines])
    else:
        say("No instances.")
    if len(found) > limit:
        say(f"There are more: add --after {shlex.quote(found[limit - 1].id)}", err=True)


def _readable(client: Client, masks: Masks, row: Row) -> Instance[object] | None:
    try:
        return masks.instance(client.view_in_queue(row))
    except DamagedInstance as error:
        say(str(error), err=True)
        return None


def _cells(row: Row, instance: Instance[object] | None, wait: Wait | None) -> tuple[str, ...]:
    saga, started = f"{row.saga} v{row.version}", time_text(moment(row.created))
    why = _why(instance, wait) if instance else "damaged"
    return row.id, saga, row.status, row.state, started, why


def _why(instance: Instance[object], wait: Wait | None) -> str:
    if instance.stuck:
        return blocker_words(instance.stuck)
    cause = instance.cause.reason if instance.cause else None
    return "; ".join(filter(None, (cause, wait.words if wait else None)))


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
