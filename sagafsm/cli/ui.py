"""`sagafsm ui`: serves the web console on loopback."""

import contextlib
import hmac
import os
import secrets
import socket
from typing import TYPE_CHECKING

import click

from sagafsm.cli.operate import operator_name
from sagafsm.cli.output import say
from sagafsm.cli.store_access import reveal_option, store_option
from sagafsm.errors import MissingExtra, SagaError
from sagafsm.participant.authorization import Authorize
from sagafsm.storage.keyed import keyed

if TYPE_CHECKING:
    from starlette.requests import Request


@click.command("ui")
@store_option
@reveal_option
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=8642,
    show_default=True,
    help="0 takes any free one.",
)
@click.option(
    "--allow-host",
    "hosts",
    multiple=True,
    metavar="NAME",
    help="Answer to this Host too, for a proxy on this machine.",
)
@click.option("--act", is_flag=True, help="Offer buttons that retry, resolve, signal and the like.")
def ui_command(store: str, reveal: bool, port: int, hosts: tuple[str, ...], act: bool) -> None:
    """Serve a web console over a store, on loopback. It is read-only without --act.

    Its address has a token that is new at each start. Nobody gets in without it.
    """
    try:
        import uvicorn
    except ImportError:
        raise MissingExtra("The console", "ui") from None
    from sagafsm.console import Console

    token = secrets.token_urlsafe(24)
    with (
        contextlib.closing(keyed(store, create=False, read_only=not act)) as opened,
        _listening(port) as listener,
    ):
        console = Console(
            opened,
            authorize=_holder_of(token),
            can_act=(lambda _: True) if act else None,
            hosts=hosts,
            reveal=reveal,
        )
        # No access log: it would hold the token, every id, and a line for each refresh.
        config = uvicorn.Config(
            console,
            access_log=False,
            ws="none",  # A refused WebSocket is logged with its address.
            log_level="warning",
            timeout_graceful_shutdown=2,
        )
        url = f"http://127.0.0.1:{listener.getsockname()[1]}/?token={token}"
        with contextlib.suppress(KeyboardInterrupt):
            say(f"The console is at {url} (Ctrl-C stops it).")
            uvicorn.Server(config).run([listener])


def _holder_of(token: str) -> Authorize:
    """Admit requests that have the token, under the name of the user who runs the command.

    It stays in the query, because a browser sends a cookie to every port of a host.
    """

    name = operator_name() or "token holder"

    async def authorize(request: "Request") -> str | None:
        given = request.query_params.get("token", "")
        return name if hmac.compare_digest(given.encode(), token.encode()) else None

    return authorize


def _listening(port: int) -> socket.socket:
    """A loopback socket, bound here so that a busy port gets a message and a free one is known."""
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        problem = os.strerror(error.errno or 0).lower()
        raise SagaError(f"Port {port} cannot be used ({problem}); try another --port.") from None
    # Otherwise each page's body waits 40 ms for its headers to be acknowledged.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
