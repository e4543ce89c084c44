"""What each page reads from the store, given its query string."""

import logging
import os
import re
import shlex
from collections import Counter
from collections.abc import Collection, Mapping
from typing import Any

from sagafsm import limits
from sagafsm.client.finding import Finder, parsed_where
from sagafsm.client.masking import Masks
from sagafsm.console.counts import Counts
from sagafsm.console.instances import MOST_CHILDREN, VIEWS, Instances
from sagafsm.console.links import linker
from sagafsm.console.lists import STATUSES, exact_match, stuck_first
from sagafsm.errors import BadData, SagaError, UnknownInstance
from sagafsm.stores import Store
from sagafsm.stores.protocol import Query

log = logging.getLogger("sagafsm.console")

Parameters = Mapping[str, str]
"""A request's query string."""
Context = dict[str, Any]
"""The variables of a template."""

PAGE_SIZE = 50
MOST_EVENTS = 200
MOST_CALLS = 20
_STUCK_IN_OVERVIEW = 10
_LETTERS_IN_OVERVIEW = 3
_MOST_DIGITS = 17
"""A longer number might not fit a database's integer."""
_CONDITION = re.compile(r'(?=[^,\s])(?:"(?:[^"\\]|\\.)*"|[^,])+')
"""One of several conditions that have commas between them. A value in quotes may hold a comma."""


class Pages:
    """Has a method for each page, which gives the context for the template of the same name."""

    def __init__(self, store: Store, *, reveal: bool = False) -> None:
        self.store, self._reveal = store, reveal
        self._counts, self._instances = Counts(store), Instances(store)
        self._finder = Finder(store)

    def _masks(self) -> Masks:
        """They are read afresh for each page, because a deploy can mark a field at any time."""
        return Masks(self.store, reveal=self._reveal)

    def frame(self) -> Context:
        """What is around every page."""
        live = Counter[str]()
        for (_, _, status), count in self.store.counts(live=True).items():
            live[status] += count
        return {
            "now": self.store.now(),
            "store": getattr(self.store, "name", ""),
            "runners": self.store.runners(),
            "stuck_count": live["stuck"],
            "has_work": any(status != "abandoned" for status in live),
        }

    def overview(self, _: Parameters) -> Context:
        sagas = self._counts.by_saga()
        return {
            "sagas": sagas,
            "totals": sum(sagas.values(), Counter[str]()),
            "stuck": stuck_first(self._finder, Query(["stuck"]), _STUCK_IN_OVERVIEW),
            "letters": self._masks().dead_letters(self.store.dead_letters(_LETTERS_IN_OVERVIEW)),
        }

    def search(self, parameters: Parameters) -> str:
        """Where to go: to the instance with this id or call key, or to those that start so."""
        text = _text(parameters, "q") or ""
        # An id may have spaces round it, but those of a pasted one are mostly an accident.
        found = exact_match(self.store, text) or exact_match(self.store, text.strip())
        link = linker(parameters)
        return link("instance", id=found) if found else link("instances", q=text.strip())

    def instances(self, parameters: Parameters) -> Context:
        status, after = _choice(parameters, "status", STATUSES), _text(parameters, "after")
        saga, version, prefix = (
            _text(parameters, "saga"),
            _number(parameters, "version"),
            _text(parameters, "q"),
        )
        if after and not self.store.rows([after]):
            raise UnknownInstance(
                f"This page follows the instance '{after}', which the store no longer has; "
                "go back to the first page of the list."
            )
        state, where = _text(parameters, "state"), _text(parameters, "where")
        query = Query(
            statuses=[status] if status else (),
            saga=saga,
            version=version,
            id_prefix=prefix,
            after=after,
            state=state,
            where=parsed_where(_CONDITION.findall(where or "")),
        )
        # One more than a page is read, which shows whether another page follows.
        found = stuck_first(self._finder, query, PAGE_SIZE + 1, past_stuck="rest" in parameters)
        filters = {"q": prefix, "saga": saga, "version": version, "status": status}
        filters |= {"state": state, "where": where}
        link, following = linker(parameters), None
        if len(found) > PAGE_SIZE:
            last = found[PAGE_SIZE - 1]
            rest = None if last.status == "stuck" else 1
            following = link("instances", **filters, after=last.id, rest=rest)
        names = {name for name, _ in self.store.definitions()} | {line.saga for line in found}
        return {
            "lines": found[:PAGE_SIZE],
            "filters": filters,
            "saga_names": sorted(names | ({saga} if saga else set())),
            "first": link("instances", **filters) if after else None,
            "following": following,
        }

    def instance(self, parameters: Parameters) -> Context:
        details = self._instances.details(parameters.get("id", ""), self._masks())
        view = _choice(parameters, "view", VIEWS) or VIEWS[0]
        count = len(details.snapshot.inspection.history)
        end = min(_number(parameters, "upto") or count, count)
        diagram = no_diagram = None
        try:
            diagram = details.snapshot.diagram(view)
        except SagaError as error:
            no_diagram = str(error)
        except Exception:  # The renderer may be a plug-in, and the rest of the page is needed.
            log.exception("The diagram of %r could not be drawn.", parameters["id"])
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

    def diagram(self, parameters: Parameters) -> str:
        view = _choice(parameters, "view", VIEWS) or VIEWS[0]
        return self._instances.diagram(parameters.get("id", ""), view).svg

    def dead_letters(self, parameters: Parameters) -> Context:
        before = _number(parameters, "before")
        found = self.store.dead_letters(PAGE_SIZE + 1, before)
        link, page = linker(parameters), found[:PAGE_SIZE]
        has_more = len(found) > PAGE_SIZE
        return {
            "letters": self._masks().dead_letters(page),
            "first": link("dead-letters") if before else None,
            "following": link("dead-letters", before=page[-1].number) if has_more else None,
        }

    def _export(self) -> str | None:
        """The command that points a shell at this store. A URL gets none: it needs a password."""
        path = os.path.expanduser(getattr(self.store, "name", ""))
        if not os.path.isfile(path):
            return None
        return f"export SAGAFSM_STORE={shlex.quote(os.path.abspath(path))}"


def _text(parameters: Parameters, name: str) -> str | None:
    if not (text := parameters.get(name)):
        return None
    return limits.checked_name(text, "search" if name == "q" else name, limits.CHILD_ID_LENGTH)


def _choice(parameters: Parameters, name: str, choices: Collection[str]) -> str | None:
    if (text := _text(parameters, name)) and text not in choices:
        raise BadData(f"'{text}' is no {name}; use one of {', '.join(choices)}.")
    return text


def _number(parameters: Parameters, name: str) -> int | None:
    if (text := _text(parameters, name)) and not (text.isdecimal() and len(text) <= _MOST_DIGITS):
        raise BadData(f"{name}= takes a whole number, not '{text}'.")
    return int(text) if text else None
