"""Commands that steer instances. They leave a request in the store for a runner to judge."""

import contextlib
import getpass
import sys
from collections.abc import Callable, Iterator
from typing import Any

import attrs
import click

from sagafsm.cli.durations import duration, waiting_time
from sagafsm.cli.json_input import json_value
from sagafsm.cli.output import json_option, print_json, say
from sagafsm.cli.store_access import client_of, reveal_option, store_option, stored_id
from sagafsm.client.advice import real_note
from sagafsm.client.blocking import Client, Receipt
from sagafsm.client.masking import Masks

_DEFAULT_WAIT = 5.0


def _request_options(command: Callable[..., Any]) -> Callable[..., Any]:
    wait = click.option(
        "--wait",
        type=waiting_time,
        metavar="TIME",
        help="How long to wait for a runner's verdict. Default: 5s if one is running.",
    )
    return store_option(wait(json_option(command)))


def operator_name() -> str | None:
    """The name of the user who runs the command, for the history."""
    with contextlib.suppress(OSError, KeyError):  # A container's user may have no name.
        return getpass.getuser()
    return None


@contextlib.contextmanager
def _requests(
    verb: str, store: str, wait: float | None, as_json: bool, reveal: bool = False
) -> Iterator[tuple[Client, list[Receipt]]]:
    """Report the receipts that the block collects, and exit with 1 if one was refused."""
    with client_of(store) as client:
        sent: list[Receipt] = []
        yield client, sent
        if wait is None:
            wait = _DEFAULT_WAIT if client.store.runners() else 0.0
        known = {row.id: row.saga for row in client.store.rows([receipt.id for receipt in sent])}
        masks = Masks(client.store, reveal=reveal)
        receipts = [
            attrs.evolve(each, reason=masks.refusal(known.get(each.id, ""), verb, each.reason))
            for each in client.verdicts(sent, wait if known else 0)
        ]
    if as_json:
        print_json(receipts)
    else:
        _print_receipts(verb, receipts, is_started=bool(known))
    sys.exit(1 if any(receipt.status == "refused" for receipt in receipts) else 0)


def _print_receipts(verb: str, receipts: list[Receipt], *, is_started: bool) -> None:
    for receipt in receipts:
        if receipt.status == "pending":
            why = (
                "no runner has judged it yet"
                if is_started
                else "held until this instance is started"
            )
            say(f"{receipt.id}: {verb} is stored; {why}.")
        elif receipt.status == "accepted":
            say(f"{receipt.id}: {verb} accepted. {receipt.reason or ''}".rstrip())
        else:
            say(f"{receipt.id}: {verb} refused: {receipt.reason}.", fg="red")
    if not receipts:  # Only `retry --all` can send no request.
        say("Nothing is stuck.")


@click.command("retry")
@click.argument("ids", nargs=-1)
@click.option("--all", "everything", is_flag=True, help="Every stuck instance.")
@click.option("--saga", help="With --all: only instances of this saga.")
@_request_options
def retry_command(ids: tuple[str, ...], everything: bool, saga: str | None, **options: Any) -> None:
    """Give stuck instances fresh attempts."""
    if bool(ids) == everything or (saga and not everything):
        raise click.UsageError("Name the instances, or give --all (and perhaps --saga).")
    with _requests("retry", **options) as (client, receipts):
        named = [stored_id(client.store, id) for id in ids]
        receipts += client.retry_many(named or None, saga=saga, by=operator_name())


@click.command("resolve")
@click.argument("id")
@click.argument("step")
@click.option("--succeeded/--no-effect", default=None, help="What really became of the call.")
@click.option("--result", metavar="FILE_OR_JSON", help="What the step would have returned.")
@click.option("--note", help="For the history.")
@reveal_option
@_request_options
def resolve_command(
    id: str, step: str, succeeded: bool | None, result: str | None, note: str | None, **options: Any
) -> None:
    """Say what became of the call that an instance is stuck on.

    STEP is the name of the step or compensation, or the call's key.
    """
    if succeeded is None or (result is not None and not succeeded):
        raise click.UsageError("Give --succeeded (and perhaps --result), or --no-effect.")
    value = None if result is None else json_value(result, "The result")
    with _requests("resolve", **options) as (client, receipts):
        id = stored_id(client.store, id)
        receipts.append(client.resolve(id, step, succeeded, value, note, by=operator_name()))


@click.command("abandon")
@click.argument("id")
@click.option("--note", required=True, help="Why, and who deals with what is left.")
@_request_options
def abandon_command(id: str, note: str, **options: Any) -> None:
    """End a stuck instance as it stands, with nothing more undone."""
    note = real_note(note)
    with _requests("abandon", **options) as (client, receipts):
        id = stored_id(client.store, id)
        receipts.append(client.abandon(id, note, by=operator_name()))


@click.command("cancel")
@click.argument("id")
@click.option("--reason", help="For the history, and for compensations' call.cause.")
@_request_options
def cancel_command(id: str, reason: str | None, **options: Any) -> None:
    """Unwind an instance that has not reached its pivot."""
    with _requests("cancel", **options) as (client, receipts):
        id = stored_id(client.store, id)
        receipts.append(client.cancel(id, reason, by=operator_name()))


@click.command("signal")
@click.argument("id")
@click.argument("name")
@click.option("--payload", metavar="FILE_OR_JSON", help="For the wait's into= field.")
@click.option("--signal-id", help="A second signal with this id is ignored.")
@click.option("--ttl", type=duration, default="30d", show_default=True, help="How long it is held.")
@reveal_option
@_request_options
def signal_command(
    id: str, name: str, payload: str | None, signal_id: str | None, ttl: float, **options: Any
) -> None:
    """Send a signal to an instance."""
    value = None if payload is None else json_value(payload, "The payload")
    with _requests(f"signal {name}", **options) as (client, receipts):
        id = stored_id(client.store, id)
        receipts.append(client.signal(id, name, value, signal_id, ttl=ttl, by=operator_name()))


@click.command("purge")
@click.option("--older-than", type=duration, metavar="AGE", help="Such as 30d.")
@click.option("--id", "ids", multiple=True, metavar="ID", help="Only this one. It can be repeated.")
@click.option("--saga", help="Only instances of this saga.")
@click.option("--dead-letters", is_flag=True, help="Delete dead letters of that age or id too.")
@click.option(
    "--damaged", is_flag=True, help="With --id: a damaged instance, though it has not ended."
)
@click.option("--dry-run", is_flag=True, help="Count the instances, and delete nothing.")
@store_option
@json_option
def purge_command(
    older_than: float | None,
    ids: tuple[str, ...],
    saga: str | None,
    dead_letters: bool,
    damaged: bool,
    dry_run: bool,
    store: str,
    as_json: bool,
) -> None:
    """Delete instances that have ended, with their children and histories."""
    if older_than is None and not ids:
        raise click.UsageError("Say what to purge: give --older-than, --id or both.")
    with client_of(store, read_only=dry_run) as client:
        meant = [stored_id(client.store, id) for id in ids] or None
        count = client.purge(
            older_than,
            saga=saga,
            ids=meant,
            dead_letters=dead_letters,
            dry_run=dry_run,
            damaged=damaged,
        )
    if as_json:
        print_json({"would_purge" if dry_run else "purged": count})
    else:
        verb = "Would purge" if dry_run else "Purged"
        say(f"{verb} 1 instance." if count == 1 else f"{verb} {count:,} instances.")
