"""The addresses by which the console's pages link to each other."""

import functools
from collections.abc import Callable, Mapping
from urllib.parse import quote, urlencode


def link(page: str, **query: object) -> str:
    """A relative URL, so that it holds under any mount and behind any proxy.

    An id goes in the query: in a path, browsers and proxies would rewrite `..` and `%2F`.
    """
    given = {name: value for name, value in query.items() if value not in (None, "")}
    return f"{page}?{urlencode(given, quote_via=quote)}" if given else page


def linker(parameters: Mapping[str, str]) -> Callable[..., str]:
    """`link`, for the page with this query. It passes on the token that `sagafsm ui` asks for."""
    return functools.partial(link, token=parameters.get("token"))
