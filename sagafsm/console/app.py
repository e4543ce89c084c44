"""The console as an ASGI app: its routes, and what guards every request."""

import functools
import threading
from collections.abc import Callable, Iterable
from urllib.parse import parse_qsl

from sagafsm import limits
from sagafsm.errors import BadData, MissingExtra, SagaError, StoreError, UnknownInstance
from sagafsm.participant.authorization import Authorize, Authorizer
from sagafsm.storage.keyed import keyed
from sagafsm.storage.keyring import Keys
from sagafsm.storage.rows import DamagedInstance
from sagafsm.stores import Store, StoreAddress

try:
    from starlette.applications import Starlette
    from starlette.concurrency import run_in_threadpool
    from starlette.requests import Request
    from starlette.responses import Response
    from starlette.routing import Route
    from starlette.types import Receive, Scope, Send
except ImportError:
    raise MissingExtra("The console", "ui") from None

from sagafsm.console import guards, responses
from sagafsm.console.acting import Form, GroupRetry, InstanceAction, Outdated
from sagafsm.console.guards import CanAct, Forbidden
from sagafsm.console.pages import Pages
from sagafsm.console.parameters import Parameters
from sagafsm.console.responses import Context

_PAGES = {
    "/": Pages.overview,
    "/stuck": Pages.stuck,
    "/instances": Pages.instances,
    "/instance": Pages.instance,
    "/saga": Pages.saga,
    "/waiting": Pages.waiting,
    "/dead-letters": Pages.dead_letters,
}
_PICTURES = {"/diagram.svg": Pages.diagram, "/heat.svg": Pages.heat_map}
_FORMS: dict[str, type[Form]] = {"/act": InstanceAction, "/retry-group": GroupRetry}
# The status and the title for each kind of error. The first that fits is used.
_PROBLEMS = {
    Forbidden: (403, "That is not allowed"),
    Outdated: (409, "Nothing was done"),
    UnknownInstance: (404, "No such instance"),
    BadData: (400, "That cannot be looked up"),
    DamagedInstance: (503, "This instance is damaged"),
    StoreError: (503, "The store cannot be used"),
    SagaError: (503, "That cannot be shown"),
}
_FORM_BYTES = 3 * (limits.PAYLOAD_BYTES + 4 * limits.DETAILS_BYTES)
"""A form spells a byte with up to three."""
_NOT_LET_IN = (
    "You may not see this console. Log in, or open the whole address that `sagafsm ui` printed: "
    "its token is new at each start."
)
_READ_ONLY = (
    "This console is read-only for you. To act, it needs `sagafsm ui --act`, or "
    "Console(store, can_act=...) with a function that accepts your name."
)


class Console:
    """An ASGI app, which can be mounted under any path.

    `authorize` is required. It takes the request, and returns the caller's name or None for a 403.
    `ANYONE` leaves that to the app around this one.

    The console is read-only, except for the callers for whose names `can_act` returns True.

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
        can_act: CanAct | None = None,
        hosts: str | Iterable[str] = (),
        encryption_keys: Keys | None = None,
        reveal: bool = False,
    ) -> None:
        self._authorizer = Authorizer("Console", authorize)
        if not (can_act is None or callable(can_act)):
            raise SagaError(
                "can_act= takes a function of the caller's name, such as "
                "lambda name: name in ON_CALL. Leave it out for a read-only console."
            )
        self._can_act, self._hosts = can_act, guards.Hosts(hosts)
        self._source, self._lock = store, threading.Lock()
        self._keys, self._reveal = encryption_keys, reveal
        self._pages: Pages | None = None
        bound = functools.partial
        self._app = Starlette(
            routes=[
                *(Route(path, bound(self._page, read)) for path, read in _PAGES.items()),
                *(Route(path, bound(self._picture, draw)) for path, draw in _PICTURES.items()),
                *(
                    Route(path, bound(self._form, form), methods=["GET", "POST"])
                    for path, form in _FORMS.items()
                ),
                *(Route(f"/{name}", bound(responses.asset, name)) for name in responses.ASSETS),
                Route("/search", self._search),
                Route("/{path:path}", _no_such_page),
            ],
            exception_handlers={SagaError: _problem},
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = await self._admit(Request(scope, receive)) if scope["type"] == "http" else None
        await (refusal or self._app)(scope, receive, send)

    async def _admit(self, request: Request) -> Response | None:
        """Note who calls, or give the response for a foreign host or a caller without the right."""
        host = request.headers.get("host", "")
        if not self._hosts.answers_to(host):
            message = (
                f"This console does not answer to the host {guards.host_name(host)!r}. If that "
                "name is yours, give it to `sagafsm ui --allow-host`, or to "
                "Console(store, hosts=[...])."
            )
            return responses.plain(message, 400)
        if (caller := await self._authorizer.caller_of(request)) is None:
            return responses.plain(_NOT_LET_IN, 403)
        request.state.sagafsm_caller = limits.storable(caller)
        request.state.sagafsm_may_act = await guards.may_act(self._can_act, caller)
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
                only_reads = self._can_act is None
                store = keyed(self._source, self._keys, create=False, read_only=only_reads)
                self._pages = Pages(store, reveal=self._reveal)
            pages = self._pages
        if pages.file_watch:
            pages.file_watch.read_afresh()
        return pages

    async def _form(self, kind: type[Form], request: Request) -> Response:
        """A GET asks for a confirmation, and a POST gives it."""
        request.state.sagafsm_is_for_a_form = True
        if not request.state.sagafsm_may_act:
            raise Forbidden(_READ_ONLY)
        fields = None
        if request.method == "POST":
            self._hosts.require_own_origin(request.headers)
            fields = await _fields_of(request)
        return await run_in_threadpool(self._answer_form, kind, request, fields)

    # These block, so they run in threads, away from the host app's event loop.

    def _answer_form(
        self, kind: type[Form], request: Request, fields: Parameters | None
    ) -> Response:
        pages = self._opened()
        form = kind(pages, request.query_params, request.state.sagafsm_caller)
        if fields is None:
            return responses.html(request, kind.template, pages.framed(form.question()))
        try:
            return responses.redirect(form.submit(fields))
        except BadData as error:  # The form comes back with what was typed.
            again = form.question() | {"mistake": str(error), "typed": fields}
            return responses.html(request, kind.template, pages.framed(again), 422)

    def _page(self, read: Callable[[Pages, Parameters], Context], request: Request) -> Response:
        pages = self._opened()
        context = pages.framed(read(pages, request.query_params))
        page, status = context.get("template", read.__name__), context.get("http_status", 200)
        return responses.html(request, page, context, status)

    def _picture(self, draw: Callable[[Pages, Parameters], str], request: Request) -> Response:
        return responses.picture(draw(self._opened(), request.query_params))

    def _search(self, request: Request) -> Response:
        return responses.redirect(self._opened().search(request.query_params))


async def _fields_of(request: Request) -> Parameters:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > _FORM_BYTES:
            raise BadData(f"The form is too large: JSON may have {limits.PAYLOAD_BYTES:,} bytes.")
    try:
        return dict(parse_qsl(body.decode(), errors="strict", max_num_fields=20))
    except ValueError:
        raise BadData("That is not one of the console's forms, so nothing was done.") from None


def _problem(request: Request, error: Exception) -> Response:
    status, title = next(answer for kind, answer in _PROBLEMS.items() if isinstance(error, kind))
    back = request.query_params.get("id") if isinstance(error, Forbidden | Outdated) else None
    context = {"title": title, "message": str(error), "back": back}
    return responses.html(request, "problem", context, status)


def _no_such_page(request: Request) -> Response:
    # Links are relative, so from a deeper address they must climb back to the console's root.
    root = "../" * request.path_params["path"].count("/")
    message = "The console has no page at this address."
    context = {"title": "No such page", "message": message, "root": root, "back": None}
    return responses.html(request, "problem", context, 404)
