"""What each page reads from the store, given its query string."""

import logging
import os
import shlex
from collections import Counter
from collections.abc import Collection, Mapping
from typing import Any

from sagafsm import limits
from sagafsm.console.instances import MOST_CHILDREN, VIEWS, Instances
from sagafsm.console.reading import STATUSES, Counts, exact_match, stuck_first
from sagafsm.console.wording import linker
from sagafsm.errors import BadData, SagaError, UnknownInstance
from sagafsm.stores import Store
from sagafsm.stores.protocol import Query

log = logging.getLogger("sagafsm.console")

Asked = Mapping[str, str]
Context = dict[str, Any]

PAGE_SIZE = 50
MOST_EVENTS = 200
MOST_CALLS = 20
_STUCK_IN_OVERVIEW = 10
_LETTERS_IN_OVERVIEW = 3


class Pages:
    def __init__(self, store: Store) -> None:
        self.store = store
        self._counts, self._instances = Counts(store), Instances(store)

    def frame(self) -> Context:
        """What is around every page."""
        live = self.store.counts(live=True)
        return {
            "now": self.store.now(),
            "store": getattr(self.store, "name", ""),
            "runners": self.store.runners(),
            "stuck_count": sum(count for key, count in live.items() if key[2] == "stuck"),
            "has_work": any(key[2] != "abandoned" for key in live),
        }

    def overview(self, _: Asked) -> Context:
        sagas = self._counts.by_saga()
        return {
            "sagas": sagas,
            "totals": sum(sagas.values(), Counter[str]()),
            "stuck": stuck_first(self.store, Query(["stuck"]), _STUCK_IN_OVERVIEW),
            "letters": self.store.dead_letters(_LETTERS_IN_OVERVIEW),
        }

    def search(self, asked: Asked) -> str:
        """Where to go: to the instance with this id or call key, or to those that start so."""
        text = _name(asked, "q") or ""
        # An id may have spaces round it, but those of a pasted one are mostly an accident.
        found = exact_match(self.store, text) or exact_match(self.store, text.strip())
        link = linker(asked)
        return link("instance", id=found) if found else link("instances", q=text.strip())

    def instances(self, asked: Asked) -> Context:
        status, after = _choice(asked, "status", STATUSES), _name(asked, "after")
        saga, version, prefix = _name(asked, "saga"), _number(asked, "version"), _name(asked, "q")
        if after and not self.store.rows([after]):
            raise UnknownInstance(
                f"This page follows the instance '{after}', which the store no longer has; "
                "go back to the first page of the list."
            )
        query = Query([status] if status else (), saga, version, None, prefix, after)
        found = stuck_first(self.store, query, PAGE_SIZE + 1, past_stuck="rest" in asked)
        filters = {"q": prefix, "saga": saga, "version": version, "status": status}
        link, following = linker(asked), None
        if len(found) > PAGE_SIZE:
            last = found[PAGE_SIZE - 1]
            rest = None if last.status == "stuck" else 1
            following = link("instances", **filters, after=last.id, rest=rest)
        names = {name for name, _ in self.store.definitions()} | {line.saga for line in found}
        return {
            "lines": found[:PAGE_SIZE],
            "filters": filters,
            "saga_names": sorted(names | ({saga} if saga else set())),
            "first": after and link("instances", **filters),
            "following": following,
        }

    def instance(self, asked: Asked) -> Context:
        details = self._instances.details(asked.get("id", ""))
        view = _choice(asked, "view", VIEWS) or VIEWS[0]
        count = len(details.reading.found.history)
        end = min(_number(asked, "upto") or count, count)
        diagram = no_diagram = None
        try:
            diagram = details.reading.diagram(view)
        except SagaError as error:
            no_diagram = str(error)
        except Exception:  # The renderer may be a plug-in, and the rest of the page is needed.
            log.exception("The diagram of %r could not be drawn.", asked["id"])
            no_diagram = "The diagram could not be drawn; the console's log says why."
        return {
            "details": details,
            "view": view,
            "views": VIEWS,
            "diagram": diagram,
            "no_diagram": no_diagram,
            "events": range(max(0, end - MOST_EVENTS), end),
            "most_events": MOST_EVENTS,
            "most_calls": MOST_CALLS,
            "most_children": MOST_CHILDREN,
            "export": self._export(),
        }

    def diagram(self, asked: Asked) -> str:
        view = _choice(asked, "view", VIEWS) or VIEWS[0]
        return self._instances.diagram(asked.get("id", ""), view).svg

    def dead_letters(self, asked: Asked) -> Context:
        before = _number(asked, "before")
        found = self.store.dead_letters(PAGE_SIZE + 1, before)
        link, page = linker(asked), found[:PAGE_SIZE]
        return {
            "letters": page,
            "first": before and link("dead-letters"),
            "following": found[PAGE_SIZE:] and link("dead-letters", before=page[-1].number),
        }

    def _export(self) -> str | None:
        """Points a shell at this store. A URL is not shown, as it would need its password."""
        path = os.path.expanduser(getattr(self.store, "name", ""))
        if not os.path.isfile(path):
            return None
        return f"export SAGAFSM_STORE={shlex.quote(os.path.abspath(path))}"


def _name(asked: Asked, name: str) -> str | None:
    if not (text := asked.get(name)):
        return None
    return limits.checked_name(text, "search" if name == "q" else name, limits.CHILD_ID_LENGTH)


def _choice(asked: Asked, name: str, choices: Collection[str]) -> str | None:
    if (text := _name(asked, name)) and text not in choices:
        raise BadData(f"'{text}' is no {name}; use one of {', '.join(choices)}.")
    return text


def _number(asked: Asked, name: str) -> int | None:
    if (text := _name(asked, name)) and not (text.isdecimal() and len(text) < 18):
        raise BadData(f"{name}= takes a whole number, not '{text}'.")
    return int(text) if text else None
