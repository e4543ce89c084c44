"""The console's two forms: one action on an instance, and a retry of a group of stuck ones.

A form carries the *occasion* on which it was confirmed, which says what the person saw. It is
refused once the occasion has passed. Until then its request has a token that is made from the
occasion, and a store keeps one request for a token. So a second click, a second worker or a second
person adds nothing.
"""

import abc
from typing import ClassVar, NamedTuple

from sagafsm.client import arguments
from sagafsm.client.actions import Action, retry_meaning
from sagafsm.client.advice import real_note
from sagafsm.client.blocking import SIGNAL_TTL, Receipt
from sagafsm.client.written_json import checked_json
from sagafsm.console import guards
from sagafsm.console.instances import Snapshot
from sagafsm.console.links import linker
from sagafsm.console.pages import PAGE_SIZE, Pages
from sagafsm.console.parameters import Parameters
from sagafsm.console.responses import Context
from sagafsm.console.stuck import Blocker
from sagafsm.core import checkpoints, events
from sagafsm.errors import BadData, SagaError
from sagafsm.storage import rows
from sagafsm.stores.news import WORK
from sagafsm.stores.protocol import Effects, Posted
from sagafsm.views import Event

_VERDICT_SECONDS = 2.0
_POSTS_AT_ONCE = 1000


class Outdated(SagaError):
    """What the person confirmed does not apply any more."""


class Form(abc.ABC):
    """One request's view of a form. Its query string says what it is about."""

    template: ClassVar[str]

    def __init__(self, pages: Pages, query: Parameters, caller: str) -> None:
        self._pages, self._store, self._query, self._caller = pages, pages.store, query, caller
        self._link = linker(query)

    @abc.abstractmethod
    def question(self) -> Context:
        """The variables of the page that asks for a confirmation. Raises `Outdated`."""

    @abc.abstractmethod
    def submit(self, fields: Parameters) -> str:
        """Do what was confirmed, and give the address of the page that shows the outcome."""

    def _confirming(self, occasion: str) -> Context:
        proof = guards.proof(self._store, *self._signed(occasion))
        return {"occasion": occasion, "proof": proof, "mistake": None, "typed": {}}

    def _confirmed_occasion(self, fields: Parameters) -> str:
        occasion = fields.get("occasion", "")
        guards.require_proof(self._store, fields.get("proof", ""), *self._signed(occasion))
        return occasion

    def _signed(self, occasion: str) -> list[str | None]:
        about = map(self._query.get, ("id", "action", *Blocker._fields))
        return [self.template, self._caller, occasion, *about]


class _Occasion(NamedTuple):
    uid: str
    event: int
    """How much of the history there was, up to the last event that bears on the action."""
    request: int
    """The number of the last request of a person's that a runner had judged."""

    def __str__(self) -> str:
        return ":".join(map(str, self))


class InstanceAction(Form):
    template = "act"

    def question(self) -> Context:
        snapshot = self._snapshot()
        if (action := snapshot.action_named(self._query.get("action", ""))) is None:
            instance = snapshot.inspection.instance
            raise Outdated(f"That does not apply to '{instance.id}' now: it is {instance.status}.")
        found = self._pages.masks().inspection(snapshot.inspection)
        return self._confirming(str(_occasion(snapshot, action))) | {
            "action": action,
            "found": found,
            "call": next((each for each in found.calls if each.key == action.key), None),
            "into": snapshot.field_for(action),
        }

    def submit(self, fields: Parameters) -> str:
        confirmed, snapshot = self._confirmed_occasion(fields), self._snapshot()
        instance = snapshot.inspection.instance
        action = snapshot.action_named(self._query.get("action", ""))
        if action is None or confirmed != str(_occasion(snapshot, action)):
            raise Outdated(self._what_has_changed(snapshot, confirmed))
        posted = self._post(instance.id, action, fields, confirmed)
        patience = _VERDICT_SECONDS if self._store.runners() else 0
        receipt = Receipt(instance.id, posted.number, posted.verdict, posted.reason)
        receipt = self._pages.client.verdict(receipt, patience)
        if receipt.status == "refused" and action.needs:
            why = self._pages.masks().refusal(instance.saga, action.kind, receipt.reason)
            raise BadData(f"A runner refused it: {why}.")
        return self._link("instance", id=instance.id, request=posted.number)

    def _snapshot(self) -> Snapshot:
        return self._pages.snapshots.of(self._query.get("id", ""))

    def _post(self, id: str, action: Action, fields: Parameters, occasion: str) -> Posted:
        # Rival answers to one question share a token: a yes and a no, or a retry and an abandon.
        question = action.key or ("retry" if action.kind == "abandon" else action.kind)
        request = _request(action, fields, self._caller)
        post = rows.post_of(id, request, self._store.now(), f"console:{occasion}:{question}")
        posted = self._store.post(post)
        self._store.news.announce([WORK])
        if posted.body != post.body:
            raise Outdated(
                f"Another request ({posted.kind}) for '{id}' was stored first, and yours was not. "
                "Wait for a runner to judge that one."
            )
        return posted

    def _what_has_changed(self, snapshot: Snapshot, confirmed: str) -> str:
        """After a double click, the person sees only this, and must not think that both failed."""
        id, last_judged = snapshot.inspection.instance.id, int(confirmed.rpartition(":")[2])
        for request in snapshot.inspection.requests:
            is_own = request.number > last_judged and request.by == self._caller
            if is_own and request.status != "refused":
                return f"Your {request.kind} for '{id}' was sent already, and is not sent again."
        return f"'{id}' has changed since you were asked. Look at it, and choose again."


def _occasion(snapshot: Snapshot, action: Action) -> _Occasion:
    history, requests = snapshot.inspection.history, snapshot.inspection.requests
    lengths = (n for n in range(len(history), 0, -1) if _bears_on(history[n - 1], action))
    judged = [each.number for each in requests if each.by and each.status != "pending"]
    return _Occasion(snapshot.row.uid, next(lengths, 0), max(judged, default=0))


def _bears_on(event: Event, action: Action) -> bool:
    """Whether the action means something else after this event.

    Other events must not outdate a form, or nobody could act on an instance that is busy.
    """
    if action.key:
        return event.key == action.key
    if action.kind == "signal":
        return event.kind in ("signal", "moved", "otherwise")
    if action.kind == "cancel":
        return event.kind == "moved" and event.reason == checkpoints.REASON
    return event.kind in ("stuck", "resumed")


def _request(action: Action, fields: Parameters, by: str) -> events.Request:
    """The action with the values that were typed for it. Raises `BadData`."""
    typed = {name: fields.get(name, "").strip() for name in (*action.needs, *action.optional)}
    if action.kind == "abandon":
        return events.Abandon(arguments.note(real_note(typed["note"])) or "", by)
    if missing := [name for name in action.needs if not typed[name]]:
        raise BadData(f"Give the {'reason' if missing == ['rejected'] else missing[0]}.")
    values = {
        name: checked_json(text, f"The {name}") if name in ("result", "payload") else text
        for name, text in typed.items()
        if text
    }
    key, result = action.key or "", values.get("result")
    if action.kind == "signal":
        payload = arguments.json_text("The payload", values.get("payload"))
        return events.Signal(action.about or "", payload, SIGNAL_TTL, by=by)
    if action.kind == "reply":
        return events.Answer(key, None, arguments.outcome(result, values.get("rejected")), by=by)
    if action.kind == "resolve":
        succeeded, note = bool(action.arguments["succeeded"]), arguments.note(values.get("note"))
        return events.Resolve(key, succeeded, arguments.result_text(result), note, by)
    if action.kind == "cancel":
        return events.Cancel(arguments.note(values.get("reason")), by)
    return events.TryAgain(by)


class GroupRetry(Form):
    """Its occasion is the time of the latest change in the group.

    An instance that joins later, or gets stuck again, was not among those that the person saw.
    """

    template = "retry_group"

    def question(self) -> Context:
        groups, grouped_at = self._pages.stuck_groups.latest.get()
        group = groups.get(blocker) if (blocker := Blocker.named_in(self._query)) else None
        if not (group and (members := group.retriable)):
            raise Outdated("No instance that can be retried is stuck for this reason any more.")
        return self._confirming(repr(max(each.updated for each in members))) | {
            "blocker": group.blocker,
            "count": len(members),
            "grouped_at": grouped_at,
            "meaning": retry_meaning(group.blocker.reason),
            "ids": [each.id for each in members[:PAGE_SIZE]],
        }

    def submit(self, fields: Parameters) -> str:
        latest, blocker = float(self._confirmed_occasion(fields)), Blocker.named_in(self._query)
        # The group is read anew, so that none is retried for a reason that it no longer has.
        group = self._pages.stuck_groups.read(blocker.saga).get(blocker) if blocker else None
        members = [each for each in group.retriable if each.updated <= latest] if group else []
        request, now = events.TryAgain(self._caller), self._store.now()
        posts = [
            rows.post_of(each.id, request, now, f"console:{each.uid}:{each.revision}:group")
            for each in members
        ]
        for first in range(0, len(posts), _POSTS_AT_ONCE):
            self._store.commit("console", [], Effects(posts=posts[first : first + _POSTS_AT_ONCE]))
        self._store.news.announce([WORK])
        return self._link("stuck", retried=len(posts))
