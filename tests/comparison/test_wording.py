"""Each kind of edit is told in words, and nothing else is."""

import pytest
from sagafsm.renderers.changes.formats import FORMATS

from sagafsm.comparison.model import written
from sagafsm.comparison.sagas import Release, compare
from sagafsm.definition.serialization import from_json, to_json
from sagafsm.errors import SagaError
from tests.comparison.editing import SHOP, diff, edit, release, sagas_in, sentences

# Each row has the texts to replace and their replacements, and then the lines. "!" is unsafe.
EDITS = [
    (
        ("days=30", "days=3"),
        ["expire: after 30 days → 3 days; timers that are set keep their time"],
    ),
    (
        ("days=30)", "days=30), since=placed"),
        ["expire: since (none) → placed; timers that are set keep their time"],
    ),
    (
        ("LIMIT, CURRENCY, TOKEN = 1000", "LIMIT, CURRENCY, TOKEN = 500"),
        ["fast: when is small: LIMIT 1000 → 500"],
    ),
    (
        ('"sk_old"', '"sk_new"'),
        ["charge: send Charge(amount, CURRENCY + TOKEN): TOKEN 'sk_old' → 'sk_new'"],
    ),
    (
        ("<= LIMIT", "< LIMIT"),
        [
            "fast: when is small: return order.amount + fee(order) <= LIMIT → return "
            "order.amount + fee(order) < LIMIT"
        ],
    ),
    (
        ("return 5", "if order.tier:\n        return 0\n    return 5"),
        ["fast: when is small: fee gains if order.tier: ⏎ · return 0"],
    ),
    (("9000", "7000"), ["refuse: when is over: args[0] 9000 → 7000"]),
    (
        ("when=is_small", "when=lambda order: order.amount < 5"),
        ["fast: when is small → amount < 5"],
    ),
    (
        ("Charge(order.amount,", "Charge(order.gross,"),
        ["charge: send Charge(amount, CURRENCY + TOKEN) → Charge(gross, CURRENCY + TOKEN)"],
    ),
    (
        ("currency: str", "currency: str\n    live: bool = True"),
        ["charge: send Charge(amount, CURRENCY + TOKEN): Charge gains live: bool"],
    ),
    (("* 1.2", "* 1.25"), ["data: in gross, return self.amount * 1.2 → return self.amount * 1.25"]),
    (
        ("order.lines)", "order.lines[:5], limit=2)"),
        ["hold: each lines → lines[:5]", "hold: limit 16 at once → 2 at once"],
    ),
    ((", each=lambda order: order.lines", ""), ["!hold: each lines → (none)"]),
    (
        ("when=is_small", "when=is_small, update=lambda order: attrs.evolve(order, note='fast')"),
        ["fast: update (none) → attrs.evolve(order, note='fast')"],
    ),
    (
        ('into="receipt"', 'into="note"'),
        ["!charge: into receipt → note; results that have already come were not kept there"],
    ),
    (
        ('at="reviews"', 'at="clerks", command="review"'),
        [
            "!ask: at reviews → clerks; calls that were already made went to the old participant",
            "ask: command ask → review",
        ],
    ),
    (
        ('at="orders"', 'at="orders", timeout=5, retry=Retry(3, 2, 1.5, 60)'),
        [
            "finish: attempts 20 by default → 3",
            "finish: retry delay 1 s → 2 s",
            "finish: retry factor 2 → 1.5",
            "finish: longest retry delay 5 min → 1 min",
            "finish: timeout 1 min → 5 s",
        ],
    ),
    (
        ('at="reviews"', 'at="reviews", retry=Retry(9), interruptible=True, atomic=False'),
        [
            "ask: attempts 5 by default → 9",
            "ask: is no longer atomic; a rejection is taken to have had some effect",
            "ask: is now interruptible",
        ],
    ),
    (
        ('at="reviews"', 'at="reviews", otherwise={"busy": approved, None: expired}'),
        ["ask: otherwise (none) → to approved on busy, to expired"],
    ),
    (
        ("approved))\n", "approved), early=False, checkpoint=True)\n"),
        [
            "!approve: is now a checkpoint; instances that have taken it disagree about what "
            "is final",
            "approve: is no longer open to a signal that comes early",
        ],
    ),
    (
        (", pivot=True", ""),
        [
            "!finish: is no longer the pivot; instances that have taken it disagree about "
            "what can be undone",
            "!state done: now reached only before the pivot",
        ],
    ),
    (
        ("hold, pack)", "hold, pack, pivot=True)", ", pivot=True)\n\n", ")\n\n"),
        [
            "!prepare: is now the pivot; instances that have taken it disagree about what "
            "can be undone",
            "!finish: is no longer the pivot; instances that have taken it disagree about "
            "what can be undone",
            "!state ready: now reached only after the pivot",
        ],
    ),
    (("    refund = compensation(charge)\n", ""), ["!refund: removed, so nothing undoes charge"]),
    (
        (
            "compensation(charge)",
            "compensation(charge, at='bank', timeout=9, send=lambda o: o.receipt)",
        ),
        [
            "!refund: at payments → bank; instances owe their undo as it was declared",
            "refund: send (none) → receipt",
            "refund: timeout 1 min → 9 s",
        ],
    ),
    (
        ("refund =", "repay ="),
        [
            "!repay: command refund → repay; instances owe their undo as it was declared",
            "repay: renamed from refund",
        ],
    ),
    (
        (", undo=False)", ")\n    unask = compensation(ask)"),
        [
            "ask: is now in need of an undo",
            "unask: added, the compensation of ask; at reviews; it covers calls already made too",
        ],
    ),
    (("Parcel)", "Parcel, undo=False)"), ["!pack: is no longer in need of an undo"]),
    (("in_review", "with_a_clerk"), ["!state with_a_clerk: renamed from in_review"]),
    (("fast =", "quick ="), ["quick: renamed from fast"]),
    (("approve =", "accept ="), ["!accept: renamed from approve"]),
    (
        ("in_review", "with_a_clerk", "approve =", "accept ="),
        ["!state with_a_clerk: renamed from in_review", "!accept: renamed from approve"],
    ),
    (
        ("in_review", "with_a_clerk", "    expire =", "    #"),
        [
            "!state with_a_clerk: renamed from in_review",
            "!expire: removed; it was a timer from with_a_clerk to expired",
        ],
    ),
    (
        (
            *("in_review, approved, paid, ready = State(), ", "approved, paid, ready = "),
            *("    ask =", "    #", "    approve =", "    #", "in_review.to", "approved.to"),
        ),
        [
            "!state in_review: removed",
            "!expire: starts from in_review → approved; an instance may be taking it from the "
            "old state",
            "!ask: removed; it was a step from placed to in_review",
            "!approve: removed; it was a wait from in_review to approved",
        ],
    ),
    (
        ("charge =", "bill =", 'into="receipt"', 'command="charge"', "    refund =", "    #"),
        [
            "!bill: renamed from charge",
            "!bill: into receipt → (none); results that have already come were not kept there",
            "!refund: removed, so nothing undoes bill",
        ],
    ),
    (
        ('"stock", each=lambda order: order.lines', '"depot"', "    release =", "    #"),
        [
            "!hold: at stock → depot; calls that were already made went to the old participant",
            "!hold: each lines → (none)",
            "!release: removed, so nothing undoes hold",
        ],
    ),
    (
        ('PLAIN = "plain"\n    GOLD = "gold"', 'GOLD = "plain"\n    PLAIN = "gold"'),
        [
            "field tier: default 'plain' → 'gold'",
            "data: Tier.GOLD 'gold' → 'plain'",
            "data: Tier.PLAIN 'plain' → 'gold'",
        ],
    ),
    (
        ("amount: int\n    currency: str", "currency: str\n    amount: int"),
        [
            "charge: send Charge(amount, CURRENCY + TOKEN): Charge has another order: "
            "amount: int ⏎ currency: str → currency: str ⏎ amount: int"
        ],
    ),
    (
        ("is_over(least, order)", "is_over(order, least)"),
        ["refuse: when is over: takes (least, order) → takes (order, least)"],
    ),
    (
        (
            "    fast = move(placed.to(approved), when=is_small)\n",
            "",
            "    ask =",
            "    fast = move(placed.to(approved), when=is_small)\n    ask =",
        ),
        ["state placed: tries fast, refuse, ask → refuse, fast, ask, in that order"],
    ),
    (
        (
            "    ask =",
            "    vip = move(placed.to(approved), when=lambda o: o.tier is Tier.GOLD)\n    ask =",
        ),
        [
            "vip: added, a move from placed to approved; when tier is Tier.GOLD",
            "state placed: tries fast, refuse, ask → fast, refuse, vip, ask, in that order",
        ],
    ),
    (
        (
            "    expire =",
            "    pass_by = move(in_review.to(approved), after=timedelta(days=30))\n    expire =",
        ),
        [
            "pass_by: added, a timer from in_review to approved; after 30 days; instances "
            "that already wait in in_review get it, so it may fire at once",
            "state in_review: of timers that fall due together, prefers expire → pass_by, "
            "expire, in that order",
        ],
    ),
    (
        ("wait(in_review.to(approved))", "move(in_review.to(approved), after=5)"),
        [
            "!approve: a wait → a timer",
            "approve: after (none) → 5 s; instances that already wait in in_review get it, "
            "so it may fire at once",
        ],
    ),
    (
        ("wait(in_review.to(approved))", "wait(in_review.to(approved) | placed.to(approved))"),
        ["approve: also leads from placed to approved"],
    ),
    (
        ("move(in_review.to(expired)", "move(in_review.to(done)"),
        ["expire: leads to expired → done"],
    ),
    (
        ("    prepare = parallel(hold, pack)\n", ""),
        [
            "!hold: leaves the parallel block prepare",
            "!pack: leaves the parallel block prepare",
            "!prepare: removed; it was a parallel block of hold, pack from paid to ready",
            "state paid: tries prepare → hold, pack, in that order",
        ],
    ),
    (("prepare =", "arrange ="), ["!arrange: renamed from prepare"]),
    (
        ("expired = Abort()", "expired = State('Too late', final=True)"),
        ["state expired: label expired → Too late", "state expired: is no longer an abort"],
    ),
    (
        ("days=90", "days=9"),
        [
            "saga: deadline 90 days → 9 days; instances under way keep the deadline that "
            "they started with"
        ],
    ),
    (
        ('index=["amount"]', 'index=["tier"], lock=lambda o: o.note, ignore=["endless-wait"]'),
        [
            "!saga: lock (none) → note; instances with and without keys would run side by side",
            "saga: silenced warnings (none) → endless-wait",
            "saga: index amount → tier",
        ],
    ),
    (("Sells things", "Sells more"), ["saga: description Sells things. → Sells more."]),
    (
        ("amount: int\n    lines", "amount: int | float\n    region: str\n    lines"),
        ["!field region: added, str with no default", "field amount: type int → int | float"],
    ),
    (("    note: str | None = None\n", ""), ["!field note: removed; it was str | None"]),
    (("= Tier.PLAIN", "= Tier.GOLD"), ["field tier: default 'plain' → 'gold'"]),
    (("le(10)", "le(5)"), ["!field Line.count: bound le=10 → le=5"]),
    (("default=1", "default=2"), ["field Line.count: default 1 → 2"]),
    (
        ('    GOLD = "gold"\n', '    VIP = "vip"\n'),
        ['!field tier: also takes "vip"; no longer takes "gold"'],
    ),
    (
        ("note: str | None", "note: typing.Annotated[str | None, Sensitive]"),
        ["data: now sensitive: note"],
    ),
    (('"Sku", str', '"Sku", int'), ["!field Line.sku: Sku str → int"]),
    (
        ("Line", "Item"),
        [
            "!field lines: type list[Line] → list[Item]",
            "data: holds the new class Item, with sku: Sku, count: int",
        ],
    ),
    (
        (
            "validator=attrs.validators.le(10)",
            "validator=attrs.validators.le(10), converter=lambda n: abs(n)",
        ),
        ["data: its code gains Line.count's validator"],
    ),
    (
        ('at="post"', 'at="courier"'),
        [
            "!post: at post → courier; calls that were already made went to the old participant",
            "!recall: at post → courier; instances owe their undo as it was declared",
        ],
    ),
    (
        ('name="parcel"', 'name="parcel", version=2'),
        [
            "!saga: removed, though it may still have instances",
            "saga: added, the same as version 1",
            "pack: child saga parcel version 1 → parcel version 2",
        ],
    ),
    (
        ('name="parcel"', 'name="box"'),
        [
            "!saga: removed, though it may still have instances",
            "!pack: child saga parcel version 1 → box version 1",
            "saga: added",
            "state packed: added; the initial state",
            "state sent: added; final",
            "post: added, a step from packed to sent; at post",
            "recall: added, the compensation of post; at post",
        ],
    ),
]


@pytest.mark.parametrize(("texts", "expected"), EDITS, ids=[row[1][0][:40] for row in EDITS])
def test_an_edit_is_told_in_words(texts, expected):
    # The parent and its child share their data, so a change to that is listed for each.
    assert list(dict.fromkeys(sentences(diff(*texts)))) == expected


@pytest.mark.parametrize(
    "texts",
    [
        ("\n", "\n\n"),
        ("    approve =", "    # A person decides.\n    approve ="),
        ("order.amount + fee(order) <= LIMIT", "(order.amount+fee( order )\n <= LIMIT)  # Why."),
        ("Small orders skip the review.", "Other words."),
        ("Sells things.", "Sells\n    things."),
        ("order: order.lines", "each: (each\n  .lines)"),
        ('"payments"', "'payments'"),
        ("timedelta(days=30)", "30 * 86400"),
        ("receipt: str | None", "receipt: typing.Optional[str]"),
        ("in_review, approved, paid, ready =", "ready, paid, approved, in_review ="),
        ("parallel(hold, pack)", "parallel(pack, hold)"),
        ('at="orders"', 'at="orders", timeout=60, retry=Retry(), command="finish"'),
        (
            *("    approve = wait(in_review.to(approved))\n", ""),
            *("    refund =", "    approve = wait(in_review.to(approved))\n    refund ="),
        ),
    ],
)
def test_the_same_saga_written_otherwise_is_no_change(texts):
    assert sentences(diff(*texts)) == []


def test_another_encoding_of_an_accent_is_no_change():
    source = edit("things", "caf\u00e9s", "Abort()", "Abort('Pass\u00e9')")
    assert sentences(diff("\u00e9", "e\u0301", source=source)) == []


def test_a_rename_that_the_gate_accepts_makes_nothing_unsafe():
    found = diff("fast =", "quick =", "=is_small", "=is_small, checkpoint=True")
    assert sentences(found) == ["quick: renamed from fast", "quick: is now a checkpoint"]


def test_the_order_of_timers_counts_only_if_they_can_fall_due_together():
    remind = "    remind = move(in_review.to(approved), after=timedelta(days={}))\n"
    for days, count in ((1, 0), (30, 1)):
        before, after = (
            release(edit(place, remind.format(days) + place))
            for place in ("    expire =", "    charge =")
        )
        assert len(compare(before, after).changes) == count


def test_a_new_version_beside_the_old_is_compared_with_it_and_is_safe():
    saga = SHOP[SHOP.index("class Shop") :]
    second = edit("Shop(", "Shop2(", '"shop"', '"shop", version=2', "payments", "bank", source=saga)
    assert sentences(compare(release(SHOP), release(SHOP + second))) == [
        "saga: added, compared with version 1",
        "charge: at payments → bank",
        "refund: at payments → bank",
    ]


def test_the_unsafe_changes_of_all_sagas_come_first_and_a_child_names_its_parent():
    text = FORMATS["text"](diff('"post")', '"mail", timeout=5)', '"receipt"', '"note"'))
    assert [line[:20] for line in text.splitlines() if line.startswith(("Saga", "  "))] == [
        *("Saga parcel (a child", "  ! UNSAFE post: at ", "  ! UNSAFE recall: a"),
        *("Saga shop", "  ! UNSAFE charge: i"),
        *("Saga parcel (a child", "  ~ post: timeout 1 "),
    ]


INNER = """
class Address(typing.TypedDict):
    zip: str
    floor: typing.NotRequired[int]

class Span(typing.NamedTuple):
    low: int
    high: int

"""


@pytest.mark.parametrize(
    ("old", "new", "told"),
    [
        ("zip: str", "zip: int", "!Address.zip str → int"),
        ("zip: str", "zip: str | None", "Address.zip str → str | None"),
        ("zip: str", "zip: str\n    city: str", "!gains Address.city: str, which is required"),
        ("zip: str", "zip: str\n    flat: typing.NotRequired[str]", "gains Address.flat: str"),
        ("typing.NotRequired[int]", "int", "!Address.floor is now required"),
        ("zip: str", "zip: typing.NotRequired[str]", "Address.zip is no longer required"),
        ("    zip: str\n", "", "!loses Address.zip"),
        ("high: int", "high: int\n    step: int = 1", "gains Span.step[2]: int"),
        ("low: int\n    high: int", "high: int\n    low: int", "!gains Span.high[0]: int, which"),
    ],
)
def test_the_rules_for_fields_hold_inside_typed_dicts_and_named_tuples(old, new, told):
    field = "note: list[Address] | Span | None"
    source = edit("class Tier", INNER + "class Tier", "note: str | None", field)
    released = Release("json", [from_json(to_json(each)) for each in sagas_in(source)])
    [line] = set(sentences(compare(released, release(edit(old, new, source=source)))))
    assert line.replace("field note: ", "").startswith(told)


def test_a_saga_with_mistakes_is_said_to_have_them():
    [gap] = diff("approved))\n", "approved), early=3)\n").gaps
    assert "shop has mistakes" in written(gap)


def test_two_different_sagas_of_one_name_and_version_are_refused():
    twice = Release("app", release(SHOP).sagas + release(edit("days=30", "days=3")).sagas)
    with pytest.raises(SagaError, match="app has two different sagas 'shop' of version 1"):
        compare(release(SHOP), twice)
