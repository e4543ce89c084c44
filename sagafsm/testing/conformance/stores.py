"""What every store must do, as tests that pytest collects from a subclass.

class TestMyStore(StoreConformance):
    @pytest.fixture
    def store(self):
        ...  # A new, empty one.
"""

import re
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from msgspec.structs import replace

from sagafsm.stores.protocol import (
    HAS_MAIL,
    DeadLetter,
    Effects,
    Query,
    Store,
)
from sagafsm.testing.conformance.store_abilities import AbilitiesConformance
from sagafsm.testing.conformance.store_samples import (
    AWKWARD,
    SAGA,
    add_rows,
    assert_equal,
    claim_due,
    first_change,
    next_change,
    sample_row,
    signal_for,
)


class StoreConformance(AbilitiesConformance):
    """Subclass it with a name that starts with `Test`, and give it a `store` fixture."""

    def test_is_a_store_with_an_identity(self, store: Store) -> None:
        assert_equal(isinstance(store, Store), True)
        assert_equal(re.findall(r"^[0-9a-f]{32}$", store.identity), [store.identity])

    def test_gives_back_exactly_what_it_got(self, store: Store) -> None:
        texts = {"head": AWKWARD, "input": AWKWARD, "data": AWKWARD}
        rows = [sample_row(uid, id=f"{uid} é'?%s\"", due=1.7e9 + 1 / 3, **texts) for uid in "abc"]
        post = signal_for(store, rows[0].id, AWKWARD)
        store.create(rows[0])
        effects = Effects(spawns=[rows[2]], posts=[post])
        store.commit("r", [first_change(rows[1], effects, page=AWKWARD)], Effects())
        assert_equal([store.rows([row.id]) for row in rows], [[row] for row in rows])
        assert_equal(store.load(["b", "unknown"]), [(rows[1], [AWKWARD])])
        assert_equal([(r.body, r.sent) for r in store.requests(rows[0].id)], [(AWKWARD, post.sent)])
        assert_equal(store.ids(["a", "unknown"]), {"a": rows[0].id})

    def test_takes_empty_lists(self, store: Store) -> None:
        assert_equal((store.rows([]), store.ids([]), store.load([])), ([], {}, []))
        assert_equal((store.commit("r", [], Effects()), store.claim("r", [])), (set(), ([], [])))

    def test_an_id_is_created_once(self, store: Store) -> None:
        rows = [sample_row(f"u{number}", id="same") for number in range(16)]
        with ThreadPoolExecutor(8) as threads:
            answers = list(threads.map(store.create, rows))
        winner = rows[answers.index(None)]
        assert_equal([each for each in answers if each], [winner] * 15)
        assert_equal(
            store.commit("r", [first_change(sample_row("z", id="same"))], Effects()), {"z"}
        )
        assert_equal(store.find(Query()), [winner])

    def test_one_batch_creates_an_id_once(self, store: Store) -> None:
        changes = [first_change(sample_row(uid, id="same"), page=uid) for uid in "ab"]
        refused = store.commit("r", changes, Effects())
        assert_equal({row.uid for row, _ in store.load(["a", "b"])}, {"a", "b"} - refused)
        assert_equal(len(refused), 1)

    def test_a_change_keeps_the_input_and_unchanged_data(self, store: Store) -> None:
        add_rows(store, row := sample_row("a", owner="r"))
        first = next_change(row, data='"new"', state="paid", head="[1]", updated=200.5)
        second = next_change(first.row, data=None, status="stuck", owner=None, due=7.0)
        for change in (first, second):
            assert_equal(store.commit("r", [change], Effects()), set())
        assert_equal(store.load(["a"]), [(replace(second.row, data='"new"'), ["0", "1", "2"])])
        assert_equal([store.load(["a"], {"a": known})[0][1] for known in (0, 2)], [["1", "2"], []])

    def test_each_change_in_a_batch_has_its_own_verdict(self, store: Store) -> None:
        rows = [sample_row("good", owner="r"), sample_row("stale", owner="r", revision=5)]
        add_rows(store, *rows, sample_row("theirs", owner="other"), sample_row("free"))
        changes = [
            next_change(
                sample_row(uid, owner="r"),
                Effects(
                    spawns=[sample_row(f"{uid}-1")],
                    posts=[signal_for(store, "x", uid)],
                    dead_letters=[DeadLetter(at=1, kind="k", reason="", body=uid)],
                ),
                state="moved",
            )
            for uid in ("stale", "good", "theirs", "free", "missing")
        ]
        assert_equal(store.commit("r", changes, Effects()), {"stale", "theirs", "free", "missing"})
        found = store.find(Query())
        assert_equal([row.uid for row in found if row.state == "moved"], ["good"])
        assert_equal([row.uid for row in found if "-" in row.uid], ["good-1"])
        assert_equal([each.body for each in store.requests("x")], ["good"])
        assert_equal([each.body for each in store.dead_letters(9)], ["good"])

    def test_a_repeated_commit_is_neither_refused_nor_doubled(self, store: Store) -> None:
        add_rows(store, row := sample_row("a", owner="r"))
        change = next_change(row, Effects(posts=[signal_for(store, "x")]), owner=None)
        for _ in range(2):
            assert_equal(
                store.commit("r", [change, first_change(sample_row("b"))], Effects()), set()
            )
        assert_equal((len(store.requests("x")), store.load(["a"])[0][1]), (1, ["0", "1"]))
        assert_equal(store.commit("r", [next_change(row, page="another")], Effects()), {"a"})

    def test_a_claim_takes_the_earliest_that_are_due(self, store: Store) -> None:
        add_rows(
            store,
            sample_row("a", due=3.0),
            sample_row("b", due=1.0),
            sample_row("c", due=2.0),
            sample_row("rests"),
        )
        add_rows(store, sample_row("later", due=store.now() + 3600))
        add_rows(
            store, sample_row("v2", version=2, due=1.0), sample_row("trip", saga="trip", due=1.0)
        )
        assert_equal(claim_due(store, "r", 2), (["b", "c"], []))
        assert_equal(claim_due(store, "other"), (["a"], []))
        assert_equal(claim_due(store, "r"), ([], []))
        assert_equal([(row.owner, row.due) for row in store.rows(["id-b"])], [("r", None)])

    def test_concurrent_claims_share_nothing(self, store: Store) -> None:
        uids = [f"u{number:03}" for number in range(200)]
        add_rows(store, *(sample_row(uid, due=1.0) for uid in uids))
        with ThreadPoolExecutor(8) as threads:
            taken = list(threads.map(lambda n: claim_due(store, f"r{n}", 5)[0], range(40)))
        assert_equal(
            sorted(uid for each in (*taken, claim_due(store, "r", 200)[0]) for uid in each), uids
        )

    def test_a_request_wakes_its_instance_ahead_of_others(self, store: Store) -> None:
        add_rows(store, sample_row("a", due=store.now() + 3600), sample_row("b", due=1.0))
        for body in "123":
            store.post(signal_for(store, "id-a", body))
        assert_equal(claim_due(store, "r", until=HAS_MAIL), (["a"], ["1", "2", "3"]))

    def test_a_request_waits_for_the_owner(self, store: Store) -> None:
        add_rows(store, sample_row("a", owner="r"))
        store.post(signal_for(store, "id-a"))
        assert_equal((claim_due(store, "other"), claim_due(store, "r")), (([], []), ([], ["1"])))

    def test_a_request_finds_an_instance_that_was_let_go_meanwhile(self, store: Store) -> None:
        add_rows(store, row := sample_row("a", owner="r"))
        store.post(signal_for(store, "id-a"))
        assert_equal(claim_due(store, "other"), ([], []))
        store.commit("r", [next_change(row, owner=None)], Effects())
        assert_equal(claim_due(store, "other"), (["a"], ["1"]))

    def test_an_early_request_is_held_until_it_expires(self, store: Store) -> None:
        store.post(signal_for(store, "id-a", "held"))
        store.post(signal_for(store, "id-b", "old", expires=store.now() - 1))
        assert_equal(claim_due(store, "r"), ([], []))
        assert_equal(
            [(each.instance, each.body) for each in store.dead_letters(9)], [("id-b", "old")]
        )
        add_rows(store, sample_row("a", due=1.0), sample_row("b", due=2.0))
        assert_equal(claim_due(store, "r"), (["a", "b"], ["held"]))

    def test_a_token_removes_duplicates_for_one_instance(self, store: Store) -> None:
        first = store.post(signal_for(store, "x", "1", token="t"))
        assert_equal(store.post(signal_for(store, "x", "2", token="t")), first)
        for id, token in (("y", "t"), ("x", None), ("x", None)):
            store.post(signal_for(store, id, "3", token=token))
        assert_equal(
            [[each.body for each in store.requests(id)] for id in "xy"], [["1", "3", "3"], ["3"]]
        )

    def test_a_judged_request_never_comes_again(self, store: Store) -> None:
        add_rows(store, row := sample_row("a", owner="r"))
        kept, passing = (store.post(signal_for(store, "id-a", keep=keep)) for keep in (True, False))
        effects = Effects()
        effects.verdicts = [(kept.number, "refused", "why"), (passing.number, "accepted", None)]
        store.commit("r", [next_change(row, effects, owner=None, due=1.0)], Effects())
        judged = [replace(kept, verdict="refused", reason="why")]
        assert_equal(
            (store.requests("id-a"), store.requests("id-a", kept.number)), (judged, judged)
        )
        assert_equal(claim_due(store, "r"), (["a"], []))

    def test_a_lapsed_runner_loses_its_instances_and_cannot_commit(self, store: Store) -> None:
        add_rows(
            store, lost := sample_row("a", owner="dead"), kept := sample_row("b", owner="live")
        )
        store.post(signal_for(store, "id-a"))
        store.heartbeat("dead", 3600, reap=False)
        assert_equal((store.heartbeat("live", 3600, reap=True), store.runners()), (0, 2))
        assert_equal(claim_due(store, "dead"), ([], ["1"]))
        store.heartbeat("dead", -1, reap=False)
        assert_equal((store.heartbeat("live", 3600, reap=False), store.runners()), (0, 1))
        assert_equal(store.heartbeat("live", 3600, reap=True), 1)
        store.heartbeat("dead", 3600, reap=False)
        assert_equal(store.commit("dead", [next_change(lost)], Effects()), {"a"})
        assert_equal(claim_due(store, "live"), (["a"], ["1"]))
        assert_equal(store.commit("dead", [next_change(lost)], Effects()), {"a"})
        assert_equal(
            store.commit("live", [next_change(lost, owner="live"), next_change(kept)], Effects()),
            set(),
        )

    def test_release_frees_only_what_it_is_asked_to(self, store: Store) -> None:
        add_rows(
            store,
            sample_row("a", owner="r"),
            sample_row("b", owner="r"),
            sample_row("c", owner="other"),
        )
        store.release("r", ["b"], 5.0)
        found = [(row.owner, row.due) for row in store.find(Query())]
        assert_equal(found, [("other", None), ("r", None), (None, 5.0)])
        store.release("r", (), 6.0)
        assert_equal(claim_due(store, "third"), (["a", "b"], []))

    def test_find_filters_and_pages(self, store: Store) -> None:
        add_rows(
            store,
            sample_row("a", id="x%1", status="completed", created=1.0),
            sample_row("b", id="xy"),
        )
        add_rows(
            store,
            sample_row("c", id="X", status="stuck", version=2),
            sample_row("d", id="z", saga="trip"),
        )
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
            assert_equal((query, "".join(row.uid for row in store.find(query))), (query, uids))
        assert_equal([row.uid for row in store.rows(["X", "z", "unknown"], ["stuck"])], ["c"])
        live = {("order", 1, "running"): 1, ("order", 2, "stuck"): 1, ("trip", 1, "running"): 1}
        assert_equal(store.counts(live=True), live)
        assert_equal(store.counts(), live | {("order", 1, "completed"): 1})

    def test_dead_letters_page_and_are_purged_only_if_asked(self, store: Store) -> None:
        letters = [DeadLetter(at, "signal", "why", AWKWARD, "id", "name") for at in (1, 2, 3)]
        store.commit("r", [], Effects(dead_letters=letters))
        store.purge(10.0, None)
        page = store.dead_letters(2)
        page += store.dead_letters(2, page[-1].number)
        assert_equal([replace(each, number=0) for each in page], letters[::-1])
        store.purge(2.5, None, dead_letters=True)
        assert_equal([each.at for each in store.dead_letters(9)], [3])

    def test_purge_takes_only_whole_families_at_rest(self, store: Store) -> None:
        obstacles: list[dict[str, Any]] = [
            *({"status": status} for status in ("running", "compensating", "stuck")),
            *({"due": 9e9}, {"owner": "r"}, {"updated": 9e9}, {"id": "has-mail"}),
        ]
        for number, obstacle in enumerate(obstacles):
            add_rows(store, sample_row(f"k{number}", status="completed"))
            add_rows(store, replace(sample_row(f"k{number}-1", status="completed"), **obstacle))
        store.post(signal_for(store, "has-mail"))
        add_rows(store, sample_row("p"), sample_row("p-1", status="completed"))
        add_rows(
            store, sample_row("g", status="compensated"), sample_row("g-1", status="abandoned")
        )
        add_rows(store, sample_row("g-1-1", status="completed", saga="leg"))
        add_rows(store, sample_row("g1", status="completed", saga="trip"))
        judged = store.post(signal_for(store, "id-g", token="t"))
        store.commit("r", [], Effects(verdicts=[(judged.number, "accepted", None)]))
        before = {row.uid for row in store.find(Query())}

        assert_equal((store.purge(500.0, "leg"), store.purge(50.0, None)), (0, 0))
        assert_equal((store.purge(500.0, "order"), store.purge(500.0, None)), (3, 1))
        assert_equal(before - {row.uid for row in store.find(Query())}, {"g", "g-1", "g-1-1", "g1"})
        assert_equal(
            (store.requests("id-g"), store.create(sample_row("new", id="id-g"))), ([], None)
        )

    def test_purge_reaches_past_many_that_must_stay(self, store: Store) -> None:
        statuses = ["running"] * 1500 + ["completed"] * 1500
        add_rows(
            store, *(sample_row(f"u{n:04}", status=status) for n, status in enumerate(statuses))
        )
        assert_equal((store.purge(500.0, None), store.counts()), (1500, {(*SAGA, "running"): 1500}))

    def test_keeps_the_latest_text_of_each_definition(self, store: Store) -> None:
        for saga, text in ((SAGA, "old"), (SAGA, AWKWARD), (("order", 2), "2")):
            store.save_definition(saga, text)
        assert_equal(store.definitions(), {SAGA: AWKWARD, ("order", 2): "2"})

    def test_keeps_a_long_input_through_every_way_in(self, store: Store) -> None:
        created, new, child = (
            sample_row(uid, input=f'"{uid * 50_000}"', owner="r") for uid in "abc"
        )
        store.create(created)
        store.commit("r", [first_change(new, Effects(spawns=[child]))], Effects())
        assert_equal(store.create(replace(new, uid="other", input='"x"')), new)
        store.commit("r", [next_change(row) for row in (created, new, child)], Effects())
        assert_equal(
            [row.input for row in store.find(Query())], [child.input, new.input, created.input]
        )
