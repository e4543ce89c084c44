"""The console's responses: pages from templates, its own files, and the headers of each."""

import functools
from importlib import resources
from typing import Any

import jinja2
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, RedirectResponse, Response

from sagafsm.console import links, wording
from sagafsm.console.lists import STATUSES

Context = dict[str, Any]
"""The variables of a template."""

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors "
)
_HEADERS = {
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",  # An address may hold a token.
    "X-Content-Type-Options": "nosniff",
    "Content-Security-Policy": f"{_POLICY}'self'",
}
_HEADERS_WITH_BUTTONS = _HEADERS | {
    "Content-Security-Policy": f"{_POLICY}'none'",
    "X-Frame-Options": "DENY",
}
# With no-referrer, a browser hides a form's `Origin` too. This sends nothing but the origin.
_HEADERS_OF_A_FORM = _HEADERS_WITH_BUTTONS | {"Referrer-Policy": "strict-origin"}
_PICTURE_HEADERS = _HEADERS | {
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'"
}

_OWN, _RENDERERS = "sagafsm.console", "sagafsm.renderers"
# The scripts go out as one file, because an import's address could not carry the token.
_SCRIPTS = ("theme.js", "patching.js", "updating.js", "pictures.js", "controls.js")
ASSETS = {
    "console.css": ("text/css", [(_OWN, "console.css")]),
    "console.js": ("text/javascript", [(_RENDERERS, "zoom.js"), *((_OWN, js) for js in _SCRIPTS)]),
    "icon.svg": ("image/svg+xml", [(_OWN, "icon.svg")]),
}

_templates = jinja2.Environment(
    loader=jinja2.PackageLoader(_OWN),
    autoescape=True,
    finalize=wording.visible,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_templates.filters.update(wording.FILTERS)
_templates.tests["waits_for_a_child"] = lambda call: call.child and call.state == "pending"
_templates.globals.update(statuses=STATUSES, root="")


def html(request: Request, page: str, context: Context, status: int = 200) -> Response:
    parameters, may_act = request.query_params, request.state.sagafsm_may_act
    # A problem at a form's address must not update itself either, or it could turn into the form.
    is_for_a_form = getattr(request.state, "sagafsm_is_for_a_form", False)
    text = _templates.get_template(f"{page}.html").render(
        context,
        page=page,
        link=links.linker(parameters),
        token=parameters.get("token"),
        caller=request.state.sagafsm_caller,
        may_act=may_act,
        is_live=request.method == "GET" and not is_for_a_form,
    )
    if "proof" in context:
        return HTMLResponse(text, status, _HEADERS_OF_A_FORM)
    return HTMLResponse(text, status, _HEADERS_WITH_BUTTONS if may_act else _HEADERS)


def plain(text: str, status: int) -> Response:
    return PlainTextResponse(text, status, _HEADERS)


def redirect(address: str) -> Response:
    return RedirectResponse(address, 303, _HEADERS)


def picture(svg: str) -> Response:
    return Response(svg, 200, _PICTURE_HEADERS, "image/svg+xml")


def asset(name: str, _: Request) -> Response:
    return Response(_content(name), 200, _HEADERS, ASSETS[name][0])


@functools.cache
def _content(asset: str) -> bytes:
    files = (resources.files(package) / "templates" / name for package, name in ASSETS[asset][1])
    return b"\n".join(each.read_bytes() for each in files)
