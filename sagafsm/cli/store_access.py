"""The options about a store, opening the store, and naming it in suggested commands."""

import contextlib
import os
import shlex
from collections.abc import Iterator

import click

from sagafsm import limits
from sagafsm.cli import terminal
from sagafsm.client.blocking import Client
from sagafsm.storage.keyed import keyed
from sagafsm.stores import POSTGRES_SCHEMES, Store
from sagafsm.support import urls

_DEFAULT_STORE = "sagafsm.db"


def _named_store(context: click.Context, _: click.Parameter, address: str | None) -> str:
    if not address and not context.resilient_parsing:
        raise click.UsageError(
            "Name the store with --store or SAGAFSM_STORE: a postgresql:// URL, or a file on a "
            "disk that outlives this process and its container. To go on with a "
            f"{_DEFAULT_STORE} in this folder, add --store {_DEFAULT_STORE}."
        )
    return address or ""


required_store_option = click.option(
    "--store",
    envvar="SAGAFSM_STORE",
    callback=_named_store,
    metavar="PATH_OR_URL",
    help="The store. Required, unless $SAGAFSM_STORE names it.",
)
store_option = click.option(
    "--store",
    envvar="SAGAFSM_STORE",
    default=_DEFAULT_STORE,
    metavar="PATH_OR_URL",
    help="The store. Default: $SAGAFSM_STORE, then sagafsm.db.",
)
reveal_option = click.option(
    "--reveal", is_flag=True, help="Show sensitive fields, and the texts that may quote them."
)
allow_plaintext_option = click.option(
    "--allow-plaintext", is_flag=True, help="Run sagas whose sensitive fields are not encrypted."
)


def store_words(address: str, *, required: bool = False) -> str:
    """The --store that leads a suggested command to this store, if it needs one."""
    default = None if required else _DEFAULT_STORE
    if address == (os.environ.get("SAGAFSM_STORE") or default):
        return ""
    shown = urls.locating(address) if address.startswith(POSTGRES_SCHEMES) else address
    return f"--store {shlex.quote(shown)}"


def worker_line(address: str) -> str:
    """The command that starts a runner on this store."""
    return f"sagafsm worker APP {store_words(address, required=True)}".rstrip()


def stored_id(store: Store, typed: str) -> str:
    """The id that is meant: one that was printed with escapes can be given as it was printed."""
    meant = terminal.unescaped(typed)
    if meant == typed or meant != limits.storable(meant):
        return typed
    return meant if [row.id for row in store.rows([typed, meant])] == [meant] else typed


def own_store(address: str) -> contextlib.closing[Store]:
    """Open the store of a runner or a peer.

    It is created if need be, but never inside a database that was named by mistake.
    """
    return contextlib.closing(keyed(address, share=False))


@contextlib.contextmanager
def client_of(address: str, *, read_only: bool = False) -> Iterator[Client]:
    """A client of a store that exists already."""
    with contextlib.closing(keyed(address, create=False, read_only=read_only)) as store:
        yield Client(store)
