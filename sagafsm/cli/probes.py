"""Answers /healthz, /readyz and /metrics, on threads, so that nothing the runner does delays it."""

import logging
import re
import socket
import socketserver
import sys
import threading
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler
from typing import Any

import click

from sagafsm.errors import SagaError
from sagafsm.runtime.health import Health

log = logging.getLogger("sagafsm.cli")

Address = tuple[str, int]
_TEXT = "text/plain; charset=utf-8"


def address(text: str) -> Address:
    """An option's type: a host and a port. An IPv6 host goes in brackets, and none is 0.0.0.0."""
    match = re.fullmatch(r"(?:\[([^\]]+)\]|([^:/\[\]\s]*)):([0-9]{1,5})", text)
    if not match or int(match[3]) > 65535:
        raise click.BadParameter("give a host and a port, such as 0.0.0.0:9464 or [::1]:9464.")
    return match[1] or match[2] or "0.0.0.0", int(match[3])


def listen(at: Address, health: Callable[[], Health]) -> str:
    """Answer until the process ends. Returns the URL, which has the real port in place of a 0."""
    from sagafsm.telemetry import prometheus

    prometheus.register()
    prometheus.register_readiness(lambda: health().ready)
    host = f"[{at[0]}]" if ":" in at[0] else at[0]
    try:
        family, *_, resolved = socket.getaddrinfo(*at, type=socket.SOCK_STREAM)[0]
        server = _Server(family, resolved, health)
    except (OSError, UnicodeError) as error:
        problem = getattr(error, "strerror", None) or "that is no host's name"
        raise SagaError(f"Cannot listen at {host}:{at[1]}: {problem}. Change --listen.") from None
    threading.Thread(target=server.serve_forever, name="sagafsm-probes", daemon=True).start()
    return f"http://{host}:{server.server_address[1]}"


class _Server(socketserver.ThreadingTCPServer):
    daemon_threads = True
    allow_reuse_address = sys.platform != "win32"  # There it would let two processes share a port.
    request_queue_size = 128

    def __init__(self, family: socket.AddressFamily, at: Any, health: Callable[[], Health]) -> None:
        self.address_family, self.health = family, health
        super().__init__(at, _Request)

    def process_request(self, request: Any, client_address: Any) -> None:
        try:
            super().process_request(request, client_address)
        except RuntimeError:  # Handlers hold all threads, which is no reason for a restart.
            self.process_request_thread(request, client_address)

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(error := sys.exception(), OSError):  # That is a caller who hung up.
            log.warning("A probe or a scrape failed with %s.", type(error).__name__)


class _Request(BaseHTTPRequestHandler):
    server: _Server
    timeout = 5

    def do_GET(self) -> None:
        status, media_type, body = self._answer(self.path.partition("?")[0])
        self.send_response_only(status)
        self.send_header("Content-Type", media_type)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    do_HEAD = do_GET

    def _answer(self, path: str) -> tuple[int, str, bytes]:
        if path == "/metrics":
            from prometheus_client import REGISTRY, exposition

            encode, media_type = exposition.choose_encoder(self.headers.get("Accept", ""))
            return 200, media_type, encode(REGISTRY)
        if path not in ("/healthz", "/readyz"):
            return 404, _TEXT, b"There are /healthz, /readyz and /metrics.\n"
        health = self.server.health()
        if health.live if path == "/healthz" else health.ready:
            return 200, _TEXT, b"ok\n"
        return 503, _TEXT, "".join(f"{each}\n" for each in health.reasons).encode(errors="replace")

    def log_message(self, format: str, *arguments: Any) -> None:
        """A line for each probe would bury the rest of the log."""
