"""The part of `StoreConformance` that tests the abilities which a store may lack."""

import functools
from concurrent.futures import ThreadPoolExecutor

from msgspec.structs import replace

from sagafsm.messages import Progress
from sagafsm.stores.editions import Edition, KeepsEditions, fingerprint_of
from sagafsm.stores.lines import Backlog, KeepsLines, Pause
from sagafsm.stores.locks import Ahead, KeepsLocks
from sagafsm.stores.progress import KeepsProgress
from sagafsm.stores.protocol import (
    Effects,
    Line,
    Post,
    Query,
    Reference,
    Room,
    Standing,
    Store,
    Ticket,
)
from sagafsm.stores.purges import Purge, PurgesInBatches, purge_all
from sagafsm.stores.references import KeepsReferences, address_of
from sagafsm.stores.settings import KeepsSettings
from sagafsm.stores.surveys import LONG_REVISION, Group, Scope, Survey, TakesSurveys
from sagafsm.testing.conformance.store_samples import (
    AWKWARD,
    SAGA,
    add_rows,
    assert_equal,
    first_change,
    next_change,
    sample_row,
)


class AbilitiesConformance:
    """A store that lacks an ability has nothing to get wrong in its test."""

    def test_keeps_editions_if_it_says_so(self, store: Store) -> None:
        if not isinstance(store, KeepsEditions):
            return
        old, new = (Edition(*SAGA, fingerprint_of(body), body, 50.0) for body in (AWKWARD, "{}"))
        for edition in (old, new, replace(old, live_until=60.0), replace(old, live_until=10.0)):
            store.add_edition(edition)
        assert_equal(store.editions(), [replace(old, live_until=60.0), new])
        store.renew_editions([old.fingerprint, new.fingerprint, "unknown"], 55.0)
        assert_equal(
            store.editions([old.fingerprint]),
            [replace(old, body="", live_until=60.0), replace(new, live_until=55.0)],
        )

    def test_keeps_settings_if_it_says_so(self, store: Store) -> None:
        if not isinstance(store, KeepsSettings):
            return
        assert_equal(store.setting("name"), None)
        set_unless_set = functools.partial(store.set_setting, "name", replace=False)
        with ThreadPoolExecutor(8) as threads:
            winners = set(threads.map(set_unless_set, "abcdefgh"))
        assert_equal(winners, {store.setting("name")})
        assert_equal(store.set_setting("name", AWKWARD), AWKWARD)
        assert_equal((store.setting("name"), store.setting("other")), (AWKWARD, None))

    def test_purges_in_batches_if_it_says_so(self, store: Store) -> None:
        if not isinstance(store, PurgesInBatches):
            return
        statuses = {"a-1": "compensated", "b-1": "running", "c-1": "abandoned"}
        uids = ["a", "a-1", "b", "b-1", "c", "c-1", "d", "e"]
        add_rows(store, *(sample_row(uid, status=statuses.get(uid, "completed")) for uid in uids))
        purges = [
            (Purge(ids=[]), []),
            (Purge(ids=["id-a-1", "id-b", "unknown"]), []),
            (Purge(before=50.0, ids=["id-a"]), []),
            (Purge(saga="other", ids=["id-a"]), []),
            (Purge(ids=["id-a", "id-e"]), ["a", "a-1", "e"]),
            (Purge(before=500.0, statuses=["completed", "compensated"]), ["d"]),
            (Purge(before=500.0), ["c", "c-1"]),
        ]
        for purge, gone in purges:
            assert_equal(purge_all(store, replace(purge, dry_run=True)), len(gone))
            assert_equal(sorted(store.ids(uids)), uids)
            assert_equal(purge_all(store, purge), len(gone))
            left = [uid for uid in uids if uid not in gone]
            assert_equal(sorted(store.ids(uids)), left)
            uids = left

    def test_purges_a_damaged_instance_as_it_is_if_it_purges_in_batches(self, store: Store) -> None:
        if not isinstance(store, PurgesInBatches):
            return
        add_rows(store, sample_row("a", owner="r"), sample_row("a-1", due=1.0), sample_row("b"))
        store.post(Post("id-a", "signal", "1", 0.0, 9e9))
        purge = Purge(ids=["id-a", "unknown"], as_they_are=True)
        assert_equal(purge_all(store, replace(purge, dry_run=True)), 1)
        assert_equal(purge_all(store, purge), 1)
        assert_equal(
            ([row.uid for row in store.find(Query())], store.requests("id-a")), (["b", "a-1"], [])
        )

    def test_keeps_references_if_it_says_so(self, store: Store) -> None:
        if not isinstance(store, KeepsReferences):
            return
        address, now = address_of("ref"), store.now()
        store.post(Post(address, "reply", "early", now, now + 60))
        for uid in ("a", "b", "a"):
            given = Reference("ref", uid, f"{uid}.1", Post(f"id-{uid}", "taken", "", now, now))
            store.commit("r", [first_change(sample_row(uid))], Effects(references=[given]))
        assert_equal((store.call_with("ref"), store.call_with("other")), (("id-a", "a.1"), None))
        assert_equal([each.kind for each in store.requests("id-a")], [f"a.1{address}"])
        assert_equal([each.kind for each in store.requests("id-b")], ["taken"])

    def test_keeps_progress_if_it_says_so(self, store: Store) -> None:
        if not isinstance(store, KeepsProgress):
            return
        store.create(sample_row("a"))
        latest, other = Progress("a.1", 1, AWKWARD, 2.5), Progress("a.2", 1, "0", 1.0)
        store.save_progress([Progress("a.1", 1, "1", 1.0), other, Progress("gone.1", 1, "1", 1.0)])
        store.save_progress([latest])
        assert_equal(store.progress(["a"], ["a.1"]), [latest])
        store.save_progress([], ["a.1"])
        assert_equal(store.progress(["a", "gone"]), [other])

    def test_keeps_lines_if_it_says_so(self, store: Store) -> None:
        if not isinstance(store, KeepsLines):
            return
        pay, ship = (Line(*SAGA, participant, "step") for participant in ("pay", "ship"))
        places = {"a": {pay: 3.0, ship: 3.0}, "b": {pay: 1.0}, "c": {pay: 2.0}, "d": {pay: 4.0}}
        owners = {"b": "other", "c": "r"}
        changes = [
            first_change(
                sample_row(uid, owner=owners.get(uid)), Effects(lines=[Standing(uid, since)])
            )
            for uid, since in places.items()
        ]
        store.commit("r", [*changes, first_change(sample_row("e", due=5.0))], Effects())
        posted = store.post(Post("id-a", "signal", "1", 0.0, 9e9))
        assert_equal(sorted(store.lines()), [pay, ship])
        assert_equal(
            set(store.backlog()),
            {
                Backlog(SAGA, None, 1, 5.0),
                Backlog(SAGA, "pay", 4, 1.0),
                Backlog(SAGA, "ship", 1, 3.0),
            },
        )

        claims, requests = store.claim_from_lines("r", [(pay, 2)])
        assert_equal([(line, each.uid) for line, each in claims], [(pay, "c"), (pay, "a")])
        assert_equal((requests, store.rows(["id-a"])[0].owner), ([posted], "r"))
        claims, _ = store.claim_from_lines("r", [(pay, 9)])
        assert_equal([each.uid for _, each in claims], ["d"])
        assert_equal(store.claim_from_lines("third", [(pay, 9), (ship, 9)]), ([], []))

        # A change replaces all of its instance's places, unless it is refused.
        change = replace(
            next_change(store.rows(["id-a"])[0]), effects=Effects(lines=[Standing("a", {})])
        )
        assert_equal(store.commit("third", [change], Effects()), {"a"})
        assert_equal(sorted(store.lines()), [pay, ship])
        assert_equal((store.commit("r", [change], Effects()), store.lines()), (set(), [pay]))

    def test_keeps_locks_if_it_says_so(self, store: Store) -> None:
        if not isinstance(store, KeepsLocks):
            return

        def granted_after(*tickets: Ticket) -> list[str]:
            store.commit("r", [], Effects(tickets=list(tickets)))
            _, requests = store.claim("r", [Room(SAGA, 100, store.now())])
            verdicts = Effects(verdicts=[(each.number, "accepted", None) for each in requests])
            store.commit("r", [], verdicts)
            return [each.body for each in requests]

        def ticket(uid: str, keys: str = "", *, goes_first: bool = False) -> Ticket:
            return Ticket(uid, tuple(keys), "granted", f"{uid}{keys}", goes_first)

        add_rows(store, sample_row("d"))
        for uid, keys in (("c", "x"), ("b", "xy"), ("a", "y")):
            store.create_with_ticket(sample_row(uid), {}, ticket(uid, keys))
        repeat = store.create_with_ticket(sample_row("e", id="id-c"), {}, ticket("e", "x"))
        assert_equal((repeat, granted_after()), (sample_row("c"), ["cx"]))
        assert_equal(granted_after(ticket("b", "xy"), ticket("d", "x", goes_first=True)), [])
        ahead = [None, Ahead("id-c", "x", holds=True), Ahead("id-b", "y", holds=False)]
        assert_equal([store.ahead_of(uid) for uid in "cba"], ahead)
        assert_equal([granted_after(ticket(uid)) for uid in "cdba"], [["dx"], ["bxy"], ["ay"], []])

    def test_takes_surveys_if_it_says_so(self, store: Store) -> None:
        if not isinstance(store, TakesSurveys):
            return
        add_rows(
            store,
            *(sample_row(uid, status="completed", updated=200.0) for uid in "ab"),
            sample_row("c", status="completed"),
            sample_row("d", status="stuck", updated=200.0, revision=LONG_REVISION),
            sample_row("e"),
            sample_row("f", version=2),
            sample_row("g", saga="other"),
        )
        completed, stuck = Group("completed", is_long=False), Group("stuck", is_long=True)
        counts = {("completed", ""): 2, ("stuck", "placed"): 1, ("running", "placed"): 1}
        picked = {completed: {"a": 0, "b": 0}, stuck: {"d": LONG_REVISION}}
        scope, whole = Scope("order", 1, 200.0), Survey(counts, {completed: 2, stuck: 1}, picked)
        assert_equal(store.survey(scope, {}), whole)
        assert_equal(store.survey(scope, {completed: 0}).picked, {stuck: picked[stuck]})
        assert_equal(sum(store.survey(Scope("order"), {}).sizes.values()), 6)

    def test_keeps_pauses_if_it_keeps_lines(self, store: Store) -> None:
        if not isinstance(store, KeepsLines):
            return
        ship, pay = Pause("ship", 1.5, AWKWARD), Pause("pay", 2.5)
        were_new = [store.pause(each) for each in (ship, pay, Pause("ship", 9.0))]
        assert_equal((were_new, store.pauses()), ([True, True, False], [pay, ship]))
        were_paused = [store.resume(name) for name in ("pay", "pay", "unknown")]
        assert_equal((were_paused, store.pauses()), ([True, False, False], [ship]))
