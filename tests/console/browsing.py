"""Serves a console for a test, and picks its pages apart."""

import contextlib
import html
import re

import httpx

from sagafsm import ANYONE
from sagafsm.console import Console
from sagafsm.console.links import link
from tests.support.console_store import (
    served,
)

EVERY_PAGE = [
    "/",
    "/instances",
    "/stuck",
    "/stuck?saga=transfer&step=refund&reason=error",
    "/saga?name=order",
    "/heat.svg?name=order",
    "/waiting",
    "/dead-letters",
    "/search?q=order-1043",
    "/instance?id=payroll-12",
    "/diagram.svg?id=loan-88",
]


@contextlib.contextmanager
def visiting(store, authorize=ANYONE, **options):
    with (
        contextlib.closing(Console(store, authorize=authorize, **options)) as console,
        served(console) as url,
        httpx.Client(base_url=url, follow_redirects=True, trust_env=False, timeout=60) as client,
    ):
        yield client


def section(response, id):
    assert response.status_code == 200, response.text
    found = re.search(rf'<section id="{id}".*?</section>', response.text, re.DOTALL)
    return found[0] if found else ""


def words(markup):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", markup)).split())


def ids_in(markup):
    return list(map(html.unescape, re.findall(r'"row"><a class="id"[^>]*><bdi>(.*?)<', markup)))


def commands_of(web, id):
    shown = section(web.get(link("/instance", id=id)), "commands")
    return list(map(html.unescape, re.findall(r'"command"><code>(.*?)</code>', shown)))


def buttons_in(markup):
    """The address behind each button for an action, by its label. The first of a label counts."""
    found = re.findall(r'class="button act" href="(.*?)">(.*?)…<', markup)
    return {html.unescape(label): html.unescape(href) for href, label in reversed(found)}


def form_at(web, address):
    """What a browser would send for the confirmation at this address, before anything is typed."""
    page = web.get(address).raise_for_status()
    return dict(re.findall(r'name="(occasion|proof)" value="(.*?)"', page.text))


def following(response, id="following"):
    found = re.search(rf'id="{id}"[^>]* href="(.*?)"', response.text)
    return found and html.unescape(found[1])


def pages_of(web, url):
    while url:
        yield (response := web.get(url))
        url = following(response)
