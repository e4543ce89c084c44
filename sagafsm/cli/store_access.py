"""The options about a store, opening the store, and naming it in suggested commands."""

import contextlib
import os
import shlex
from collections.abc import Iterator

import click

from sagafsm import limits
from sagafsm.cli import terminal
from sagafsm.client.advice import location_of
from sagafsm.client.blocking import Client
from sagafsm.storage.keyed import keyed
from sagafsm.stores import POSTGRES_SCHEMES, Store

_DEFAULT_STORE = "sagafsm.db"


def _with_credentials(_: click.Context, __: click.Parameter, address: str) -> str:
    """A suggested command names a server without its password, which SAGAFSM_STORE may have."""
    whole = os.environ.get("SAGAFSM_STORE", "")
    is_same = whole.startswith(POSTGRES_SCHEMES) and location_of(whole) == address
    return whole if is_same else address


def _named_store(context: click.Context, option: click.Parameter, address: str | None) -> str:
    if not address and not context.resilient_parsing:
        raise click.UsageError(
            "Name the store with --store or SAGAFSM_STORE: a postgresql:// URL, or a file on a "
            "disk that outlives this process and its container. To go on with a "
            f"{_DEFAULT_STORE} in this folder, add --store {_DEFAULT_STORE}."
        )
    return _with_credentials(context, option, address or "")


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
    callback=_with_credentials,
    metavar="PATH_OR_URL",
    help="The store. Default: $SAGAFSM_STORE, then sagafsm.db.",
)
reveal_option = click.option(
    "--reveal", is_flag=True, help="Show sensitive fields, and the texts that may quote them."
)
allow_plaintext_option = click.option(
    "--allow-plaintext", is_flag=True, help="Run sagas whose sensitive fields are not encrypted."
)


def store_words(address: str) -> str:
    """The --store that leads a suggested command to this store, from any folder and shell."""
    return f"--store {shlex.quote(location_of(address))}"


def worker_line(address: str) -> str:
    """The command that starts a runner on this store."""
    return f"sagafsm worker APP {store_words(address)}"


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
