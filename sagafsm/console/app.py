"""The console as an ASGI app: its routes, and what guards every response."""

import functools
import re
import threading
from collections.abc import Callable, Iterable
from importlib import resources

import jinja2

from sagafsm.console import links, wording
from sagafsm.console.lists import STATUSES
from sagafsm.console.pages import Context, Pages, Parameters
from sagafsm.errors import BadData, MissingExtra, SagaError, StoreError, UnknownInstance
from sagafsm.participant.authorization import Authorize, Authorizer
from sagafsm.storage.keyed import keyed
from sagafsm.storage.keyring import Keys
from sagafsm.storage.rows import DamagedInstance
from sagafsm.stores import Store, StoreAddress

try:
    from starlette.applications import Starlette
    from starlette.requests import Request
    from starlette.responses import HTMLResponse, PlainTextResponse, RedirectResponse, Response
    from starlette.routing import Route
    from starlette.types import Receive, Scope, Send
except ImportError:
    raise MissingExtra("The console", "ui") from None

LOOPBACK = ("localhost", "127.0.0.1", "[::1]")

_HEADERS = {
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",  # An address may hold a token.
    "X-Content-Type-Options": "nosniff",
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'self'"
    ),
}
_PICTURE_HEADERS = _HEADERS | {
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'"
}
_ASSETS = {"console.css": "text/css", "console.js": "text/javascript", "icon.svg": "image/svg+xml"}
# The status and the title for each kind of error. The first that fits is used.
_PROBLEMS = {
    UnknownInstance: (404, "No such instance"),
    BadData: (400, "That cannot be looked up"),
    DamagedInstance: (503, "This instance is damaged"),
    StoreError: (503, "The store cannot be read"),
    SagaError: (503, "That cannot be shown"),
}

_FORBIDDEN = (
    "You may not see this console. Log in, or open the whole address that `sagafsm ui` printed: "
    "its token is new at each start."
)

_templates = jinja2.Environment(
    loader=jinja2.PackageLoader("sagafsm.console"),
    autoescape=True,
    finalize=wording.visible,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters.update(wording.FILTERS)
_templates.globals.update(statuses=STATUSES, root="")


class Console:
    """A read-only ASGI app, which can be mounted under any path.

    `authorize` is required. It takes the request, and returns the caller's name or None for a 403.
    `ANYONE` leaves that to the app around this one.

    It answers to loopback's names and to those in `hosts` ("*" for any), so that a web page
    cannot reach it by pointing a name of its own at this machine. An address is opened by the
    first request, so your app starts also while the store is down or has yet to be created.

    `encryption_keys` are as for `Client`. Sensitive data is masked, unless `reveal` is set.
    """

    def __init__(
        self,
        store: StoreAddress | Store,
        *,
        authorize: Authorize | None = None,
        hosts: str | Iterable[str] = (),
        encryption_keys: Keys | None = None,
        reveal: bool = False,
    ) -> None:
        self._authorizer = Authorizer("Console", authorize)
        self._source, self._lock = store, threading.Lock()
        self._keys, self._reveal = encryption_keys, reveal
        self._pages: Pages | None = None
        given_hosts = [hosts] if isinstance(hosts, str) else hosts
        self._hosts = {*LOOPBACK, *map(_host_name, given_hosts)}
        pages = {
            "/": Pages.overview,
            "/instances": Pages.instances,
            "/instance": Pages.instance,
            "/dead-letters": Pages.dead_letters,
        }
        self._app = Starlette(
            routes=[
                *(Route(path, functools.partial(self._page, read)) for path, read in pages.items()),
                *(Route(f"/{name}", functools.partial(_asset, name)) for name in _ASSETS),
                Route("/search", self._search),
                Route("/diagram.svg", self._diagram),
                Route("/{path:path}", _no_such_page),
            ],
            exception_handlers={SagaError: _problem},
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = await self._refusal(Request(scope, receive)) if scope["type"] == "http" else None
        await (refusal or self._app)(scope, receive, send)

    async def _refusal(self, request: Request) -> Response | None:
        """The response for a foreign host or a caller without the right, or None to go on."""
        host = _host_name(request.headers.get("host", ""))
        if not self._hosts & {host, "*"}:
            message = (
                f"This console does not answer to the host {host!r}. If that name is yours, "
                "give it to `sagafsm ui --allow-host`, or to Console(store, hosts=[...])."
            )
            return PlainTextResponse(message, 400, _HEADERS)
        if await self._authorizer.caller_of(request) is None:
            return PlainTextResponse(_FORBIDDEN, 403, _HEADERS)
        return None

    def close(self) -> None:
        """Close the store, if the console opened it."""
        with self._lock:
            if self._pages and not isinstance(self._source, Store):
                self._pages.store.close()
            self._pages = None

    def _opened(self) -> Pages:
        """The pages, whose store is opened by the first call that succeeds."""
        with self._lock:
            if self._pages is None:
                store = keyed(self._source, self._keys, read_only=True)
                self._pages = Pages(store, reveal=self._reveal)
            return self._pages

    # These block, so Starlette runs them in threads, away from the host app's event loop.

    def _page(self, read: Callable[[Pages, Parameters], Context], request: Request) -> Response:
        pages = self._opened()
        return _html(request, read.__name__, read(pages, request.query_params) | pages.frame())

    def _search(self, request: Request) -> Response:
        return RedirectResponse(self._opened().search(request.query_params), 303, _HEADERS)

    def _diagram(self, request: Request) -> Response:
        svg = self._opened().diagram(request.query_params)
        return Response(svg, 200, _PICTURE_HEADERS, "image/svg+xml")


def _host_name(host: str) -> str:
    """The host without its port, in lower case."""
    return re.sub(r":\d*$", "", host).lower()


def _html(request: Request, page: str, context: Context, status: int = 200) -> Response:
    parameters, template = request.query_params, _templates.get_template(f"{page}.html")
    text = template.render(
        context, page=page, link=links.linker(parameters), token=parameters.get("token")
    )
    return HTMLResponse(text, status, _HEADERS)


def _asset(name: str, _: Request) -> Response:
    content = (resources.files("sagafsm.console") / "templates" / name).read_bytes()
    return Response(content, 200, _HEADERS, _ASSETS[name])


def _problem(request: Request, error: Exception) -> Response:
    status, title = next(answer for kind, answer in _PROBLEMS.items() if isinstance(error, kind))
    return _html(request, "problem", {"title": title, "message": str(error)}, status)


def _no_such_page(request: Request) -> Response:
    # Links are relative, so from a deeper address they must climb back to the console's root.
    root = "../" * request.path_params["path"].count("/")
    message = "The console has no page at this address."
    context = {"title": "No such page", "message": message, "root": root}
    return _html(request, "problem", context, 404)
