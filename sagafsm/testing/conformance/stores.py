"""What every store must do, as tests that pytest collects from a subclass.

class TestMyStore(StoreConformance):
    @pytest.fixture
    def store(self):
        ...  # A new, empty one.
"""

import functools
import re
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from msgspec.structs import replace

from sagafsm.messages import Progress
from sagafsm.stores.editions import Edition, KeepsEditions, fingerprint_of
from sagafsm.stores.lines import Backlog, KeepsLines, Pause
from sagafsm.stores.locks import Ahead, KeepsLocks
from sagafsm.stores.progress import KeepsProgress
from sagafsm.stores.protocol import (
    HAS_MAIL,
    Change,
    DeadLetter,
    Effects,
    Line,
    Post,
    Query,
    Reference,
    Room,
    Row,
    Standing,
    Store,
    Ticket,
)
from sagafsm.stores.purges import Purge, PurgesInBatches, purge_all
from sagafsm.stores.references import KeepsReferences, address_of
from sagafsm.stores.settings import KeepsSettings
from sagafsm.stores.surveys import LONG_REVISION, Group, Scope, Survey, TakesSurveys

_SAGA = ("order", 1)
_AWKWARD = '{"z": 1e22, "a": [-0.0, 1.10, "\\u0000", "é 🧾 \' ? %s {t} :x \\\\"]}'
"""JSON that changes if a store parses it, formats it or puts it into a statement unescaped."""


def _row(uid: str, **fields: Any) -> Row:
    row = Row(
        uid=uid,
        id=f"id-{uid}",
        saga="order",
        version=1,
        status="running",
        state="placed",
        revision=0,
        created=100.25,
        updated=100.25,
        head="{}",
        input="[]",
    )
    return replace(row, **fields)


def _new(row: Row, effects: Effects | None = None, page: str = "0") -> Change:
    return Change(row, is_new=True, page=page, effects=effects)


def _next(row: Row, effects: Effects | None = None, page: str = "", **fields: Any) -> Change:
    """The change to the row's next revision. Its page is that number, unless one is given."""
    revision = row.revision + 1
    changed = replace(row, revision=revision, **fields)
    return Change(changed, is_new=False, page=page or str(revision), effects=effects)


def _add(store: Store, *rows: Row) -> None:
    _assert_equal(store.commit("", [_new(row) for row in rows], Effects()), set())


def _signal(store: Store, id: str, body: str = "1", **fields: Any) -> Post:
    return replace(Post(id, "signal", body, store.now(), store.now() + 3600), **fields)


def _claim(
    store: Store, runner: str, count: int = 100, until: float | None = None
) -> tuple[list[str], list[str]]:
    """The uids taken, and the bodies of the requests."""
    room = Room(_SAGA, count, store.now() if until is None else until)
    claims, requests = store.claim(runner, [room])
    return [claim.uid for claim in claims], [request.body for request in requests]


def _assert_equal(found: object, expected: object) -> None:
    """Stands for `assert`, which `python -O` drops and pytest explains only in test files."""
    if found != expected:
        raise AssertionError(f"The store gave {found!r}, not {expected!r}.")


class StoreConformance:
    """Subclass it with a name that starts with `Test`, and give it a `store` fixture."""

    def test_is_a_store_with_an_identity(self, store: Store) -> None:
        _assert_equal(isinstance(store, Store), True)
        _assert_equal(re.findall(r"^[0-9a-f]{32}$", store.identity), [store.identity])

    def test_gives_back_exactly_what_it_got(self, store: Store) -> None:
        texts = {"head": _AWKWARD, "input": _AWKWARD, "data": _AWKWARD}
        rows = [_row(uid, id=f"{uid} é'?%s\"", due=1.7e9 + 1 / 3, **texts) for uid in "abc"]
        post = _signal(store, rows[0].id, _AWKWARD)
        store.create(rows[0])
        effects = Effects(spawns=[rows[2]], posts=[post])
        store.commit("r", [_new(rows[1], effects, page=_AWKWARD)], Effects())
        _assert_equal([store.rows([row.id]) for row in rows], [[row] for row in rows])
        _assert_equal(store.load(["b", "unknown"]), [(rows[1], [_AWKWARD])])
        _assert_equal(
            [(r.body, r.sent) for r in store.requests(rows[0].id)], [(_AWKWARD, post.sent)]
        )
        _assert_equal(store.ids(["a", "unknown"]), {"a": rows[0].id})

    def test_takes_empty_lists(self, store: Store) -> None:
        _assert_equal((store.rows([]), store.ids([]), store.load([])), ([], {}, []))
        _assert_equal((store.commit("r", [], Effects()), store.claim("r", [])), (set(), ([], [])))

    def test_an_id_is_created_once(self, store: Store) -> None:
        rows = [_row(f"u{number}", id="same") for number in range(16)]
        with ThreadPoolExecutor(8) as threads:
            answers = list(threads.map(store.create, rows))
        winner = rows[answers.index(None)]
        _assert_equal([each for each in answers if each], [winner] * 15)
        _assert_equal(store.commit("r", [_new(_row("z", id="same"))], Effects()), {"z"})
        _assert_equal(store.find(Query()), [winner])

    def test_one_batch_creates_an_id_once(self, store: Store) -> None:
        changes = [_new(_row(uid, id="same"), page=uid) for uid in "ab"]
        refused = store.commit("r", changes, Effects())
        _assert_equal({row.uid for row, _ in store.load(["a", "b"])}, {"a", "b"} - refused)
        _assert_equal(len(refused), 1)

    def test_a_change_keeps_the_input_and_unchanged_data(self, store: Store) -> None:
        _add(store, row := _row("a", owner="r"))
        first = _next(row, data='"new"', state="paid", head="[1]", updated=200.5)
        second = _next(first.row, data=None, status="stuck", owner=None, due=7.0)
        for change in (first, second):
            _assert_equal(store.commit("r", [change], Effects()), set())
        _assert_equal(store.load(["a"]), [(replace(second.row, data='"new"'), ["0", "1", "2"])])
        _assert_equal([store.load(["a"], {"a": known})[0][1] for known in (0, 2)], [["1", "2"], []])

    def test_each_change_in_a_batch_has_its_own_verdict(self, store: Store) -> None:
        rows = [_row("good", owner="r"), _row("stale", owner="r", revision=5)]
        _add(store, *rows, _row("theirs", owner="other"), _row("free"))
        changes = [
            _next(
                _row(uid, owner="r"),
                Effects(
                    spawns=[_row(f"{uid}-1")],
                    posts=[_signal(store, "x", uid)],
                    dead_letters=[DeadLetter(at=1, kind="k", reason="", body=uid)],
                ),
                state="moved",
            )
            for uid in ("stale", "good", "theirs", "free", "missing")
        ]
        _assert_equal(store.commit("r", changes, Effects()), {"stale", "theirs", "free", "missing"})
        found = store.find(Query())
        _assert_equal([row.uid for row in found if row.state == "moved"], ["good"])
        _assert_equal([row.uid for row in found if "-" in row.uid], ["good-1"])
        _assert_equal([each.body for each in store.requests("x")], ["good"])
        _assert_equal([each.body for each in store.dead_letters(9)], ["good"])

    def test_a_repeated_commit_is_neither_refused_nor_doubled(self, store: Store) -> None:
        _add(store, row := _row("a", owner="r"))
        change = _next(row, Effects(posts=[_signal(store, "x")]), owner=None)
        for _ in range(2):
            _assert_equal(store.commit("r", [change, _new(_row("b"))], Effects()), set())
        _assert_equal((len(store.requests("x")), store.load(["a"])[0][1]), (1, ["0", "1"]))
        _assert_equal(store.commit("r", [_next(row, page="another")], Effects()), {"a"})

    def test_a_claim_takes_the_earliest_that_are_due(self, store: Store) -> None:
        _add(store, _row("a", due=3.0), _row("b", due=1.0), _row("c", due=2.0), _row("rests"))
        _add(store, _row("later", due=store.now() + 3600))
        _add(store, _row("v2", version=2, due=1.0), _row("trip", saga="trip", due=1.0))
        _assert_equal(_claim(store, "r", 2), (["b", "c"], []))
        _assert_equal(_claim(store, "other"), (["a"], []))
        _assert_equal(_claim(store, "r"), ([], []))
        _assert_equal([(row.owner, row.due) for row in store.rows(["id-b"])], [("r", None)])

    def test_concurrent_claims_share_nothing(self, store: Store) -> None:
        uids = [f"u{number:03}" for number in range(200)]
        _add(store, *(_row(uid, due=1.0) for uid in uids))
        with ThreadPoolExecutor(8) as threads:
            taken = list(threads.map(lambda n: _claim(store, f"r{n}", 5)[0], range(40)))
        _assert_equal(
            sorted(uid for each in (*taken, _claim(store, "r", 200)[0]) for uid in each), uids
        )

    def test_a_request_wakes_its_instance_ahead_of_others(self, store: Store) -> None:
        _add(store, _row("a", due=store.now() + 3600), _row("b", due=1.0))
        for body in "123":
            store.post(_signal(store, "id-a", body))
        _assert_equal(_claim(store, "r", until=HAS_MAIL), (["a"], ["1", "2", "3"]))

    def test_a_request_waits_for_the_owner(self, store: Store) -> None:
        _add(store, _row("a", owner="r"))
        store.post(_signal(store, "id-a"))
        _assert_equal((_claim(store, "other"), _claim(store, "r")), (([], []), ([], ["1"])))

    def test_a_request_finds_an_instance_that_was_let_go_meanwhile(self, store: Store) -> None:
        _add(store, row := _row("a", owner="r"))
        store.post(_signal(store, "id-a"))
        _assert_equal(_claim(store, "other"), ([], []))
        store.commit("r", [_next(row, owner=None)], Effects())
        _assert_equal(_claim(store, "other"), (["a"], ["1"]))

    def test_an_early_request_is_held_until_it_expires(self, store: Store) -> None:
        store.post(_signal(store, "id-a", "held"))
        store.post(_signal(store, "id-b", "old", expires=store.now() - 1))
        _assert_equal(_claim(store, "r"), ([], []))
        _assert_equal(
            [(each.instance, each.body) for each in store.dead_letters(9)], [("id-b", "old")]
        )
        _add(store, _row("a", due=1.0), _row("b", due=2.0))
        _assert_equal(_claim(store, "r"), (["a", "b"], ["held"]))

    def test_a_token_removes_duplicates_for_one_instance(self, store: Store) -> None:
        first = store.post(_signal(store, "x", "1", token="t"))
        _assert_equal(store.post(_signal(store, "x", "2", token="t")), first)
        for id, token in (("y", "t"), ("x", None), ("x", None)):
            store.post(_signal(store, id, "3", token=token))
        _assert_equal(
            [[each.body for each in store.requests(id)] for id in "xy"], [["1", "3", "3"], ["3"]]
        )

    def test_a_judged_request_never_comes_again(self, store: Store) -> None:
        _add(store, row := _row("a", owner="r"))
        kept, passing = (store.post(_signal(store, "id-a", keep=keep)) for keep in (True, False))
        effects = Effects()
        effects.verdicts = [(kept.number, "refused", "why"), (passing.number, "accepted", None)]
        store.commit("r", [_next(row, effects, owner=None, due=1.0)], Effects())
        judged = [replace(kept, verdict="refused", reason="why")]
        _assert_equal(
            (store.requests("id-a"), store.requests("id-a", kept.number)), (judged, judged)
        )
        _assert_equal(_claim(store, "r"), (["a"], []))

    def test_a_lapsed_runner_loses_its_instances_and_cannot_commit(self, store: Store) -> None:
        _add(store, lost := _row("a", owner="dead"), kept := _row("b", owner="live"))
        store.post(_signal(store, "id-a"))
        store.heartbeat("dead", 3600, reap=False)
        _assert_equal((store.heartbeat("live", 3600, reap=True), store.runners()), (0, 2))
        _assert_equal(_claim(store, "dead"), ([], ["1"]))
        store.heartbeat("dead", -1, reap=False)
        _assert_equal((store.heartbeat("live", 3600, reap=False), store.runners()), (0, 1))
        _assert_equal(store.heartbeat("live", 3600, reap=True), 1)
        store.heartbeat("dead", 3600, reap=False)
        _assert_equal(store.commit("dead", [_next(lost)], Effects()), {"a"})
        _assert_equal(_claim(store, "live"), (["a"], ["1"]))
        _assert_equal(store.commit("dead", [_next(lost)], Effects()), {"a"})
        _assert_equal(
            store.commit("live", [_next(lost, owner="live"), _next(kept)], Effects()), set()
        )

    def test_release_frees_only_what_it_is_asked_to(self, store: Store) -> None:
        _add(store, _row("a", owner="r"), _row("b", owner="r"), _row("c", owner="other"))
        store.release("r", ["b"], 5.0)
        found = [(row.owner, row.due) for row in store.find(Query())]
        _assert_equal(found, [("other", None), ("r", None), (None, 5.0)])
        store.release("r", (), 6.0)
        _assert_equal(_claim(store, "third"), (["a", "b"], []))

    def test_find_filters_and_pages(self, store: Store) -> None:
        _add(store, _row("a", id="x%1", status="completed", created=1.0), _row("b", id="xy"))
        _add(store, _row("c", id="X", status="stuck", version=2), _row("d", id="z", saga="trip"))
        for query, uids in (
            (Query(), "dcba"),
            (Query(statuses=["stuck", "running"]), "dcb"),
            (Query(statuses=["completed", "stuck"]), "ca"),
            (Query(saga="order", version=1), "ba"),
            (Query(created_before=50.0), "a"),
            (Query(id_prefix="x"), "ba"),
            (Query(id_prefix="x%"), "a"),
            (Query(limit=2), "dc"),
            (Query(limit=1, after="X"), "b"),
        ):
            _assert_equal((query, "".join(row.uid for row in store.find(query))), (query, uids))
        _assert_equal([row.uid for row in store.rows(["X", "z", "unknown"], ["stuck"])], ["c"])
        live = {("order", 1, "running"): 1, ("order", 2, "stuck"): 1, ("trip", 1, "running"): 1}
        _assert_equal(store.counts(live=True), live)
        _assert_equal(store.counts(), live | {("order", 1, "completed"): 1})

    def test_dead_letters_page_and_are_purged_only_if_asked(self, store: Store) -> None:
        letters = [DeadLetter(at, "signal", "why", _AWKWARD, "id", "name") for at in (1, 2, 3)]
        store.commit("r", [], Effects(dead_letters=letters))
        store.purge(10.0, None)
        page = store.dead_letters(2)
        page += store.dead_letters(2, page[-1].number)
        _assert_equal([replace(each, number=0) for each in page], letters[::-1])
        store.purge(2.5, None, dead_letters=True)
        _assert_equal([each.at for each in store.dead_letters(9)], [3])

    def test_purge_takes_only_whole_families_at_rest(self, store: Store) -> None:
        obstacles: list[dict[str, Any]] = [
            *({"status": status} for status in ("running", "compensating", "stuck")),
            *({"due": 9e9}, {"owner": "r"}, {"updated": 9e9}, {"id": "has-mail"}),
        ]
        for number, obstacle in enumerate(obstacles):
            _add(store, _row(f"k{number}", status="completed"))
            _add(store, replace(_row(f"k{number}-1", status="completed"), **obstacle))
        store.post(_signal(store, "has-mail"))
        _add(store, _row("p"), _row("p-1", status="completed"))
        _add(store, _row("g", status="compensated"), _row("g-1", status="abandoned"))
        _add(store, _row("g-1-1", status="completed", saga="leg"))
        _add(store, _row("g1", status="completed", saga="trip"))
        judged = store.post(_signal(store, "id-g", token="t"))
        store.commit("r", [], Effects(verdicts=[(judged.number, "accepted", None)]))
        before = {row.uid for row in store.find(Query())}

        _assert_equal((store.purge(500.0, "leg"), store.purge(50.0, None)), (0, 0))
        _assert_equal((store.purge(500.0, "order"), store.purge(500.0, None)), (3, 1))
        _assert_equal(
            before - {row.uid for row in store.find(Query())}, {"g", "g-1", "g-1-1", "g1"}
        )
        _assert_equal((store.requests("id-g"), store.create(_row("new", id="id-g"))), ([], None))

    def test_purge_reaches_past_many_that_must_stay(self, store: Store) -> None:
        statuses = ["running"] * 1500 + ["completed"] * 1500
        _add(store, *(_row(f"u{n:04}", status=status) for n, status in enumerate(statuses)))
        _assert_equal(
            (store.purge(500.0, None), store.counts()), (1500, {(*_SAGA, "running"): 1500})
        )

    def test_keeps_the_latest_text_of_each_definition(self, store: Store) -> None:
        for saga, text in ((_SAGA, "old"), (_SAGA, _AWKWARD), (("order", 2), "2")):
            store.save_definition(saga, text)
        _assert_equal(store.definitions(), {_SAGA: _AWKWARD, ("order", 2): "2"})

    # The optional abilities. A store that lacks one has nothing to get wrong in its test.

    def test_keeps_editions_if_it_says_so(self, store: Store) -> None:
        if not isinstance(store, KeepsEditions):
            return
        old, new = (Edition(*_SAGA, fingerprint_of(body), body, 50.0) for body in (_AWKWARD, "{}"))
        for edition in (old, new, replace(old, live_until=60.0), replace(old, live_until=10.0)):
            store.add_edition(edition)
        _assert_equal(store.editions(), [replace(old, live_until=60.0), new])
        store.renew_editions([old.fingerprint, new.fingerprint, "unknown"], 55.0)
        _assert_equal(
            store.editions([old.fingerprint]),
            [replace(old, body="", live_until=60.0), replace(new, live_until=55.0)],
        )

    def test_keeps_settings_if_it_says_so(self, store: Store) -> None:
        if not isinstance(store, KeepsSettings):
            return
        _assert_equal(store.setting("name"), None)
        set_unless_set = functools.partial(store.set_setting, "name", replace=False)
        with ThreadPoolExecutor(8) as threads:
            winners = set(threads.map(set_unless_set, "abcdefgh"))
        _assert_equal(winners, {store.setting("name")})
        _assert_equal(store.set_setting("name", _AWKWARD), _AWKWARD)
        _assert_equal((store.setting("name"), store.setting("other")), (_AWKWARD, None))

    def test_purges_in_batches_if_it_says_so(self, store: Store) -> None:
        if not isinstance(store, PurgesInBatches):
            return
        statuses = {"a-1": "compensated", "b-1": "running", "c-1": "abandoned"}
        uids = ["a", "a-1", "b", "b-1", "c", "c-1", "d", "e"]
        _add(store, *(_row(uid, status=statuses.get(uid, "completed")) for uid in uids))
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
            _assert_equal(purge_all(store, replace(purge, dry_run=True)), len(gone))
            _assert_equal(sorted(store.ids(uids)), uids)
            _assert_equal(purge_all(store, purge), len(gone))
            left = [uid for uid in uids if uid not in gone]
            _assert_equal(sorted(store.ids(uids)), left)
            uids = left

    def test_purges_a_damaged_instance_as_it_is_if_it_purges_in_batches(self, store: Store) -> None:
        if not isinstance(store, PurgesInBatches):
            return
        _add(store, _row("a", owner="r"), _row("a-1", due=1.0), _row("b"))
        store.post(Post("id-a", "signal", "1", 0.0, 9e9))
        purge = Purge(ids=["id-a", "unknown"], as_they_are=True)
        _assert_equal(purge_all(store, replace(purge, dry_run=True)), 1)
        _assert_equal(purge_all(store, purge), 1)
        _assert_equal(
            ([row.uid for row in store.find(Query())], store.requests("id-a")), (["b", "a-1"], [])
        )

    def test_keeps_references_if_it_says_so(self, store: Store) -> None:
        if not isinstance(store, KeepsReferences):
            return
        address, now = address_of("ref"), store.now()
        store.post(Post(address, "reply", "early", now, now + 60))
        for uid in ("a", "b", "a"):
            given = Reference("ref", uid, f"{uid}.1", Post(f"id-{uid}", "taken", "", now, now))
            store.commit("r", [_new(_row(uid))], Effects(references=[given]))
        _assert_equal((store.call_with("ref"), store.call_with("other")), (("id-a", "a.1"), None))
        _assert_equal([each.kind for each in store.requests("id-a")], [f"a.1{address}"])
        _assert_equal([each.kind for each in store.requests("id-b")], ["taken"])

    def test_keeps_progress_if_it_says_so(self, store: Store) -> None:
        if not isinstance(store, KeepsProgress):
            return
        store.create(_row("a"))
        latest, other = Progress("a.1", 1, _AWKWARD, 2.5), Progress("a.2", 1, "0", 1.0)
        store.save_progress([Progress("a.1", 1, "1", 1.0), other, Progress("gone.1", 1, "1", 1.0)])
        store.save_progress([latest])
        _assert_equal(store.progress(["a"], ["a.1"]), [latest])
        store.save_progress([], ["a.1"])
        _assert_equal(store.progress(["a", "gone"]), [other])

    def test_keeps_lines_if_it_says_so(self, store: Store) -> None:
        if not isinstance(store, KeepsLines):
            return
        pay, ship = (Line(*_SAGA, participant, "step") for participant in ("pay", "ship"))
        places = {"a": {pay: 3.0, ship: 3.0}, "b": {pay: 1.0}, "c": {pay: 2.0}, "d": {pay: 4.0}}
        owners = {"b": "other", "c": "r"}
        changes = [
            _new(_row(uid, owner=owners.get(uid)), Effects(lines=[Standing(uid, since)]))
            for uid, since in places.items()
        ]
        store.commit("r", [*changes, _new(_row("e", due=5.0))], Effects())
        posted = store.post(Post("id-a", "signal", "1", 0.0, 9e9))
        _assert_equal(sorted(store.lines()), [pay, ship])
        _assert_equal(
            set(store.backlog()),
            {
                Backlog(_SAGA, None, 1, 5.0),
                Backlog(_SAGA, "pay", 4, 1.0),
                Backlog(_SAGA, "ship", 1, 3.0),
            },
        )

        claims, requests = store.claim_from_lines("r", [(pay, 2)])
        _assert_equal([(line, each.uid) for line, each in claims], [(pay, "c"), (pay, "a")])
        _assert_equal((requests, store.rows(["id-a"])[0].owner), ([posted], "r"))
        claims, _ = store.claim_from_lines("r", [(pay, 9)])
        _assert_equal([each.uid for _, each in claims], ["d"])
        _assert_equal(store.claim_from_lines("third", [(pay, 9), (ship, 9)]), ([], []))

        # A change replaces all of its instance's places, unless it is refused.
        change = replace(_next(store.rows(["id-a"])[0]), effects=Effects(lines=[Standing("a", {})]))
        _assert_equal(store.commit("third", [change], Effects()), {"a"})
        _assert_equal(sorted(store.lines()), [pay, ship])
        _assert_equal((store.commit("r", [change], Effects()), store.lines()), (set(), [pay]))

    def test_keeps_locks_if_it_says_so(self, store: Store) -> None:
        if not isinstance(store, KeepsLocks):
            return

        def granted_after(*tickets: Ticket) -> list[str]:
            store.commit("r", [], Effects(tickets=list(tickets)))
            _, requests = store.claim("r", [Room(_SAGA, 100, store.now())])
            verdicts = Effects(verdicts=[(each.number, "accepted", None) for each in requests])
            store.commit("r", [], verdicts)
            return [each.body for each in requests]

        def ticket(uid: str, keys: str = "", *, goes_first: bool = False) -> Ticket:
            return Ticket(uid, tuple(keys), "granted", f"{uid}{keys}", goes_first)

        _add(store, _row("d"))
        for uid, keys in (("c", "x"), ("b", "xy"), ("a", "y")):
            store.create_with_ticket(_row(uid), {}, ticket(uid, keys))
        repeat = store.create_with_ticket(_row("e", id="id-c"), {}, ticket("e", "x"))
        _assert_equal((repeat, granted_after()), (_row("c"), ["cx"]))
        _assert_equal(granted_after(ticket("b", "xy"), ticket("d", "x", goes_first=True)), [])
        ahead = [None, Ahead("id-c", "x", holds=True), Ahead("id-b", "y", holds=False)]
        _assert_equal([store.ahead_of(uid) for uid in "cba"], ahead)
        _assert_equal([granted_after(ticket(uid)) for uid in "cdba"], [["dx"], ["bxy"], ["ay"], []])

    def test_takes_surveys_if_it_says_so(self, store: Store) -> None:
        if not isinstance(store, TakesSurveys):
            return
        _add(
            store,
            *(_row(uid, status="completed", updated=200.0) for uid in "ab"),
            _row("c", status="completed"),
            _row("d", status="stuck", updated=200.0, revision=LONG_REVISION),
            _row("e"),
            _row("f", version=2),
            _row("g", saga="other"),
        )
        completed, stuck = Group("completed", is_long=False), Group("stuck", is_long=True)
        counts = {("completed", ""): 2, ("stuck", "placed"): 1, ("running", "placed"): 1}
        picked = {completed: {"a": 0, "b": 0}, stuck: {"d": LONG_REVISION}}
        scope, whole = Scope("order", 1, 200.0), Survey(counts, {completed: 2, stuck: 1}, picked)
        _assert_equal(store.survey(scope, {}), whole)
        _assert_equal(store.survey(scope, {completed: 0}).picked, {stuck: picked[stuck]})
        _assert_equal(sum(store.survey(Scope("order"), {}).sizes.values()), 6)

    def test_keeps_pauses_if_it_keeps_lines(self, store: Store) -> None:
        if not isinstance(store, KeepsLines):
            return
        ship, pay = Pause("ship", 1.5, _AWKWARD), Pause("pay", 2.5)
        were_new = [store.pause(each) for each in (ship, pay, Pause("ship", 9.0))]
        _assert_equal((were_new, store.pauses()), ([True, True, False], [pay, ship]))
        were_paused = [store.resume(name) for name in ("pay", "pay", "unknown")]
        _assert_equal((were_paused, store.pauses()), ([True, False, False], [ship]))

    def test_keeps_a_long_input_through_every_way_in(self, store: Store) -> None:
        created, new, child = (_row(uid, input=f'"{uid * 50_000}"', owner="r") for uid in "abc")
        store.create(created)
        store.commit("r", [_new(new, Effects(spawns=[child]))], Effects())
        _assert_equal(store.create(replace(new, uid="other", input='"x"')), new)
        store.commit("r", [_next(row) for row in (created, new, child)], Effects())
        _assert_equal(
            [row.input for row in store.find(Query())], [child.input, new.input, created.input]
        )
