"""What each page reads from the store, given its query string."""

import functools
import re
from collections import Counter
from collections.abc import Callable

from sagafsm.client import advice, pausing
from sagafsm.client.blocking import Client
from sagafsm.client.finding import Finder, parsed_where
from sagafsm.client.masking import Masks
from sagafsm.client.waiting import Waits
from sagafsm.console import searching
from sagafsm.console.counting import Counts
from sagafsm.console.instances import VIEWS, Snapshot, Snapshots
from sagafsm.console.links import linker
from sagafsm.console.lists import STATUSES, ListedInstance, listed, stuck_first
from sagafsm.console.parameters import Parameters, choice, number, text
from sagafsm.console.pictures import picture_or_reason
from sagafsm.console.responses import Context
from sagafsm.console.sagas import Sagas
from sagafsm.console.stuck import Blocker, StuckGroups
from sagafsm.core import keys
from sagafsm.core.records import ENDED
from sagafsm.errors import UnknownInstance
from sagafsm.storage import indexes, rows
from sagafsm.storage.keyed import KeyedStore
from sagafsm.stores.lines import KeepsLines
from sagafsm.stores.protocol import Query, Row
from sagafsm.stores.references import address_of, reference_in
from sagafsm.stores.sql.store import SqlStore
from sagafsm.stores.sqlite import SqliteStore
from sagafsm.stores.sqlite.watching import FileWatch
from sagafsm.stores.waits import Held

PAGE_SIZE = 50
MOST_EVENTS = 200
MOST_CALLS = 20
MOST_CHILDREN = 10
_STUCK_IN_OVERVIEW = 10
_GROUPS_IN_OVERVIEW = 5
_LETTERS_IN_OVERVIEW = 3
_CONDITION = re.compile(r'(?=[^,\s])(?:"(?:[^"\\]|\\.)*"|[^,])+')
"""One of several conditions that have commas between them. A value in quotes may hold a comma."""


class Pages:
    """Has a method for each page, which gives the context for the template of the same name."""

    def __init__(self, store: KeyedStore, *, reveal: bool = False) -> None:
        self.store, self.client, self._reveal = store, Client(store), reveal
        self.snapshots, self.stuck_groups = Snapshots(self.client), StuckGroups(store)
        self._counts = Counts(store)
        self._sagas = Sagas(self.client, self._counts)
        self._finder, self._waits = Finder(store), Waits(store)
        self.file_watch = FileWatch(store.inner) if isinstance(store.inner, SqliteStore) else None
        # No command can reach a store of a user's own.
        is_ours = isinstance(store.inner, SqlStore)
        address = getattr(store.inner, "location", None) or getattr(store, "name", "")
        self._location = advice.location_of(address) if is_ours else "STORE"

    def masks(self) -> Masks:
        """They are read afresh for each page, because a deploy can mark a field at any time."""
        return Masks(self.store, reveal=self._reveal)

    def framed(self, context: Context) -> Context:
        """A page's context, with what is around every page."""
        live = Counter[str]()
        for (_, _, status), count in (context.get("live") or self.store.counts(live=True)).items():
            live[status] += count
        return context | {
            "now": self.store.now(),
            "store": getattr(self.store, "name", ""),
            "on_store": functools.partial(advice.on_store, location=self._location),
            "runners": self.store.runners(),
            "pauses": pausing.pauses(self.store),
            "stuck_count": live["stuck"],
            "has_work": any(status != "abandoned" for status in live),
        }

    def _listed(self, found: list[Row]) -> list[ListedInstance]:
        return listed(found, self._waits)

    def overview(self, _: Parameters) -> Context:
        live = self.store.counts(live=True)
        sagas, counted_at = self._counts.by_saga(live)
        groups, grouped_at = self.stuck_groups.latest.get()
        return {
            "live": live,
            "sagas": sagas,
            "counted_at": counted_at,
            "totals": sum(sagas.values(), Counter[str]()),
            "groups": list(groups.values())[:_GROUPS_IN_OVERVIEW],
            "group_count": len(groups),
            "grouped_at": grouped_at,
            "stuck": self._listed(self._finder.find(Query(["stuck"], limit=_STUCK_IN_OVERVIEW))),
            "held": _shown(self.store.held(_LETTERS_IN_OVERVIEW)),
            "letters": self.masks().dead_letters(self.store.dead_letters(_LETTERS_IN_OVERVIEW)),
        }

    def stuck(self, query: Parameters) -> Context:
        """All groups or, if the query names one, its instances."""
        groups, grouped_at = self.stuck_groups.latest.get()
        link, start = linker(query), number(query, "start") or 0
        if (blocker := Blocker.named_in(query)) is None:
            return _pager(functools.partial(link, "stuck"), start, len(groups)) | {
                "groups": list(groups.values())[start : start + PAGE_SIZE],
                "grouped_at": grouped_at,
                "retried": number(query, "retried"),
            }
        members = groups[blocker].members if blocker in groups else []
        found = self.store.rows([each.id for each in members[start : start + PAGE_SIZE]])
        here = functools.partial(link, "stuck", **blocker._asdict())
        return _pager(here, start, len(members)) | {
            "template": "stuck_group",
            "blocker": blocker,
            "group": groups.get(blocker),
            "grouped_at": grouped_at,
            "lines": self._listed(sorted(found, key=lambda row: row.uid, reverse=True)),
        }

    def search(self, query: Parameters) -> str:
        """Where to go: to the one instance that is meant, or to a list of those that may be."""
        typed, link = query.get("q", ""), linker(query)
        if found := searching.exact_match(self.store, self.snapshots, typed):
            return link("instance", id=found.id, call=found.call) + ("#found" if found.call else "")
        field, equals, _ = typed.partition("=")
        if equals and field.strip() in self._indexed_fields():
            return link("instances", where=typed.strip())
        return link("instances", q=searching.unwrapped(typed))

    def _indexed_fields(self) -> list[str]:
        return sorted({name for _, name in indexes.recorded(self.store)})

    def instances(self, query: Parameters) -> Context:
        status, after = choice(query, "status", STATUSES), text(query, "after")
        saga, version, prefix = text(query, "saga"), number(query, "version"), text(query, "q")
        if after and not self.store.rows([after]):
            raise UnknownInstance(
                f"This page follows the instance '{after}', which the store no longer has; "
                "go back to the first page of the list."
            )
        state, where = text(query, "state"), text(query, "where")
        wanted = Query(
            statuses=[status] if status else (),
            saga=saga,
            version=version,
            id_prefix=prefix,
            after=after,
            state=state,
            where=parsed_where(_CONDITION.findall(where or "")),
        )
        # One more than a page is read, which shows whether another page follows.
        found = stuck_first(self._finder, wanted, PAGE_SIZE + 1, past_stuck="rest" in query)
        filters = {"q": prefix, "saga": saga, "version": version, "status": status}
        filters |= {"state": state, "where": where}
        link, following = linker(query), None
        if len(found) > PAGE_SIZE:
            last = found[PAGE_SIZE - 1]
            rest = None if last.status == "stuck" else 1
            following = link("instances", **filters, after=last.id, rest=rest)
        names = {name for name, _ in self.store.definitions()} | {row.saga for row in found}
        is_a_search = wanted == Query(id_prefix=prefix)
        return self._without_an_instance(prefix if is_a_search else None) | {
            "lines": self._listed(found[:PAGE_SIZE]),
            "filters": filters,
            "saga_names": sorted(names | ({saga} if saga else set())),
            "indexed": self._indexed_fields(),
            "first": link("instances", **filters) if after else None,
            "following": following,
        }

    def _without_an_instance(self, start: str | None) -> Context:
        """The held requests and the dead letters for an id, or a reference, that starts so."""
        starts = [start, address_of(start)] if start else []
        held = [each for one in starts for each in self.store.held(MOST_CALLS, start=one)]
        letters = [each for one in starts for each in self.store.dead_letters_for(one, MOST_CALLS)]
        return {"held": _shown(held), "letters": self.masks().dead_letters(letters)}

    def instance(self, query: Parameters) -> Context:
        try:
            snapshot = self.snapshots.of(query.get("id", ""))
        except UnknownInstance as error:
            missing = {"template": "no_instance", "http_status": 404, "message": str(error)}
            return missing | self._without_an_instance(query["id"])
        masks, row = self.masks(), snapshot.row
        view, call = choice(query, "view", VIEWS) or VIEWS[0], text(query, "call")
        count, marked = len(snapshot.inspection.history), snapshot.events_of(call) if call else []
        # The timeline ends with the latest event, unless that would hide the call that was found.
        end = min(number(query, "upto") or (marked[0] + MOST_EVENTS if marked else count), count)
        parent = snapshot.inspection.instance.parent
        return {
            "snapshot": snapshot,
            "found": masks.inspection(snapshot.inspection),
            "ending": snapshot.ending and masks.event(snapshot.ending),
            "data": masks.data_text(row),
            "parent": next(iter(self.store.rows([parent])), None) if parent else None,
            "children": self._listed(self._children(snapshot)),
            "wait": self._waits.of([row]).get(row.uid),
            "sent": number(query, "request"),
            "marked_call": call,
            "first_marked": marked[0] if marked else None,
            "view": view,
            "views": VIEWS,
            "diagram": picture_or_reason(lambda: snapshot.diagram(view)),
            "events": range(max(0, end - MOST_EVENTS), end),
            "most_events": MOST_EVENTS,
            "most_calls": MOST_CALLS,
            "most_children": MOST_CHILDREN,
        }

    def _children(self, snapshot: Snapshot) -> list[Row]:
        """Those that hold the instance up come first. One more than `MOST_CHILDREN` means more."""
        row, found = snapshot.row, list[Row]()
        if snapshot.definition and len(snapshot.definition.family()) == 1:
            return []
        for statuses in (["stuck"], ["compensating", "running"], ENDED):
            if room := MOST_CHILDREN + 1 - len(found):
                found += self._finder.find(Query(statuses, id_prefix=f"{row.id}#", limit=room))
        # Anyone may start an instance whose id merely looks like a child's, so the uid decides.
        return list(
            {each.uid: each for each in found if row.uid in keys.ancestors(each.uid)}.values()
        )

    def diagram(self, query: Parameters) -> str:
        view = choice(query, "view", VIEWS) or VIEWS[0]
        return self.snapshots.of(query.get("id", "")).diagram(view).svg

    def saga(self, query: Parameters) -> Context:
        return self._sagas.page(query)

    def heat_map(self, query: Parameters) -> str:
        return self._sagas.heat_map(query).svg

    def waiting(self, query: Parameters) -> Context:
        before, link = number(query, "before"), linker(query)
        held = self.store.held(PAGE_SIZE + 1, before)
        last = held[PAGE_SIZE - 1].request.number if len(held) > PAGE_SIZE else None
        queues = self.store.lock_queues(MOST_CALLS)
        holders = self.store.rows({each.holder for each in queues if each.holder})
        return {
            "backlog": self.store.backlog() if isinstance(self.store, KeepsLines) else [],
            "queues": queues,
            "holders": {row.id: row.status for row in holders},
            "most_queues": MOST_CALLS,
            "held": _shown(held[:PAGE_SIZE]),
            "can_list": self.store.lists_waits,
            "first": link("waiting") if before else None,
            "following": last and link("waiting", before=last),
        }

    def dead_letters(self, query: Parameters) -> Context:
        before = number(query, "before")
        found = self.store.dead_letters(PAGE_SIZE + 1, before)
        link, page = linker(query), found[:PAGE_SIZE]
        has_more = len(found) > PAGE_SIZE
        return {
            "letters": self.masks().dead_letters(page),
            "first": link("dead-letters") if before else None,
            "following": link("dead-letters", before=page[-1].number) if has_more else None,
        }


def _pager(link: Callable[..., str], start: int, count: int) -> Context:
    following = link(start=start + PAGE_SIZE) if start + PAGE_SIZE < count else None
    return {"first": link() if start else None, "following": following}


def _shown(held: list[Held]) -> list[Context]:
    """Payloads are left out: until an instance takes one, nothing says what in it is sensitive."""
    return [
        {
            "request": each.request,
            "expires": each.expires,
            "reference": reference_in(each.request.instance),
            "name": getattr(rows.request_of(each.request), "name", None),
        }
        for each in held
    ]
