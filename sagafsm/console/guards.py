"""Who may act, and how a request from the console's own form is told from a forged one.

A forged request must get past two checks. The browser says which site made it, and the form has a
proof that only the console can compute. Neither needs a cookie or a process's memory, so both hold
under any mount, behind a proxy, and across worker processes.
"""

import hmac
import inspect
import logging
import re
import secrets
from collections.abc import Awaitable, Callable, Iterable, Mapping

from starlette.concurrency import run_in_threadpool

from sagafsm.errors import SagaError
from sagafsm.messages import frames_of
from sagafsm.storage import rows
from sagafsm.storage.keyed import KeyedStore
from sagafsm.stores.settings import KeepsSettings
from sagafsm.stores.sql.store import SqlStore

log = logging.getLogger("sagafsm.console")

CanAct = Callable[[str], bool | Awaitable[bool]]
"""Says whether the caller with this name may act."""
LOOPBACK = ("localhost", "127.0.0.1", "[::1]")
_SECRET_SETTING = "console_secret"


class Forbidden(SagaError):
    """The caller may not do this, or the request did not come from the console's own form."""


class Hosts:
    """The names under which the console is reached."""

    def __init__(self, given: str | Iterable[str]) -> None:
        self._given = {each.lower() for each in ([given] if isinstance(given, str) else given)}
        self._names = {*LOOPBACK, *map(host_name, self._given)}

    def answers_to(self, host: str) -> bool:
        return bool(self._names & {host_name(host), "*"})

    def require_own_origin(self, headers: Mapping[str, str]) -> None:
        """Raise unless the request came from one of the console's pages, or from no browser.

        Browsers send `Sec-Fetch-Site` only over HTTPS and to loopback. Elsewhere `Origin` decides,
        with its port: another port of the same machine is another site.
        """
        site, origin = headers.get("sec-fetch-site"), headers.get("origin")
        if site is not None:
            is_own = site == "same-origin"
        else:
            own = {headers.get("host", "").lower(), *self._given}
            is_own = origin is None or origin.lower().partition("://")[2] in own - {""}
        if not is_own:
            raise Forbidden(
                "The request came from another site, so nothing was done. If a proxy serves this "
                "console over plain HTTP, give the name and port in the browser's address to "
                "`sagafsm ui --allow-host`, or to Console(store, hosts=[...])."
            )


def host_name(host: str) -> str:
    """The host without its port, in lower case."""
    return re.sub(r":\d*$", "", host).lower()


async def may_act(can_act: CanAct | None, caller: str) -> bool:
    """Anything but True from `can_act` keeps the console read-only for this caller."""
    if can_act is None:
        return False
    try:
        answer: object = await run_in_threadpool(can_act, caller)  # It may block.
        if inspect.isawaitable(answer):
            answer = await answer
    except Exception as error:
        log.error("can_act= raised %s\n%s", type(error).__name__, frames_of(error))
        return False
    if answer and answer is not True:
        log.error("can_act= returned a %s; return True or False.", type(answer).__name__)
    return answer is True


def proof(store: KeyedStore, *confirmed: str | None) -> str:
    """What a form carries to show that the console made it, for this caller and this action."""
    return hmac.new(_secret(store).encode(), rows.text(confirmed).encode(), "sha256").hexdigest()


def _secret(store: KeyedStore) -> str:
    """The key of the proofs. The first form stores it, so every console on the store has the same.

    A store without settings has only its identity to share, which participants are sent too.
    Schema 1 is such a store, because a look at a form must not migrate it.
    """
    inner = store.inner
    is_unmigrated = isinstance(inner, SqlStore) and not inner.is_migrated()
    if is_unmigrated or not isinstance(inner, KeepsSettings):
        return store.identity
    stored = inner.setting(_SECRET_SETTING)
    return stored or inner.set_setting(_SECRET_SETTING, secrets.token_hex(32), replace=False)


def require_proof(store: KeyedStore, given: str, *confirmed: str | None) -> None:
    if not hmac.compare_digest(given.encode(), proof(store, *confirmed).encode()):
        raise Forbidden(
            "You have not confirmed this action in this console, so nothing was done. "
            "Choose it again."
        )
