"""A saga with one of everything, and the diff of an edit to its source."""

import itertools
import linecache
import sys
import types

from sagafsm.comparison.model import written
from sagafsm.comparison.sagas import Release, compare
from sagafsm.comparison.snapshots import snapshot
from sagafsm.dsl.saga import is_saga

SHOP = '''
import enum, functools, typing
from datetime import timedelta

import attrs
from sagafsm import *

LIMIT, CURRENCY, TOKEN = 1000, "EUR", "sk_old"
Sku = typing.NewType("Sku", str)

class Tier(enum.Enum):
    PLAIN = "plain"
    GOLD = "gold"

@attrs.frozen
class Line:
    sku: Sku
    count: int = attrs.field(default=1, validator=attrs.validators.le(10))

@attrs.frozen
class Order:
    amount: int
    lines: list[Line]
    tier: Tier = Tier.PLAIN
    receipt: str | None = None
    note: str | None = None

    @property
    def gross(self):
        return self.amount * 1.2

@attrs.frozen
class Charge:
    amount: int
    currency: str

def fee(order):
    return 5

def is_small(order):
    """Small orders skip the review."""
    return order.amount + fee(order) <= LIMIT

def is_over(least, order):
    return order.amount > least

class Parcel(Saga[Order], name="parcel"):
    packed = State(initial=True)
    sent = State(final=True)
    post = step(packed.to(sent), at="post")
    recall = compensation(post)

class Shop(Saga[Order], name="shop", deadline=timedelta(days=90), index=["amount"]):
    """Sells things."""

    placed = State(initial=True)
    in_review, approved, paid, ready = State(), State(), State(), State()
    done = State(final=True)
    expired = Abort()

    fast = move(placed.to(approved), when=is_small)
    refuse = move(placed.to(expired), when=functools.partial(is_over, 9000))
    ask = step(placed.to(in_review), at="reviews", undo=False)
    approve = wait(in_review.to(approved))
    expire = move(in_review.to(expired), after=timedelta(days=30))
    charge = step(approved.to(paid), at="payments", into="receipt",
                  send=lambda order: Charge(order.amount, CURRENCY + TOKEN))
    hold = step(paid.to(ready), at="stock", each=lambda order: order.lines)
    pack = subsaga(paid.to(ready), Parcel)
    prepare = parallel(hold, pack)
    finish = step(ready.to(done), at="orders", pivot=True)

    refund = compensation(charge)
    release = compensation(hold)
'''
_numbers = itertools.count()


def sagas_in(source):
    """The definitions in a module with this source."""
    module = types.ModuleType(f"edited_{next(_numbers)}")
    file, sys.modules[module.__name__] = f"{module.__name__}.py", module
    module.__file__ = file
    linecache.cache[file] = len(source), None, source.splitlines(keepends=True), file
    exec(compile(source, file, "exec"), vars(module))
    return [each.definition for each in vars(module).values() if is_saga(each)]


def release(source):
    return Release("code", [snapshot(each) for each in sagas_in(source)])


def edit(*texts, source=SHOP):
    """The source with each text replaced by the one after it."""
    for old, new in zip(texts[::2], texts[1::2], strict=True):
        assert old in source
        source = source.replace(old, new)
    return source


def diff(*texts, source=SHOP):
    return compare(release(source), release(edit(*texts, source=source)))


def sentences(comparison):
    """The lines of a diff. An unsafe one begins with "!"."""
    return ["!" * each.is_unsafe + written(each.sentence) for each in comparison.changes]


def line_of_steps(count, *, checkpoints=False):
    """The source of a saga with so many steps, each with a lambda and a compensation."""
    body = ["s0 = State(initial=True)", *(f"s{n} = State()" for n in range(1, count))]
    body += [f"s{count} = State(final=True)"]
    for n in range(count):
        final = f"checkpoint={checkpoints and n % 5 == 4}"
        body += [
            f"t{n} = step(s{n}.to(s{n + 1}), at='p{n}', send=lambda d: d.n + {n}, {final})",
            f"u{n} = compensation(t{n})",
        ]
    head = "import attrs\nfrom sagafsm import *\n@attrs.frozen\nclass Data:\n    n: int\n"
    return head + "class Long(Saga[Data], name='long'):\n" + "".join(f"    {b}\n" for b in body)
