"""A change to what a saga's functions read is found, wherever that is."""

import pytest
from sagafsm.renderers.changes.formats import FORMATS

from sagafsm.comparison.sagas import compare
from tests.comparison.editing import diff, edit, release, sentences


def test_a_value_from_outside_the_code_is_compared_and_not_shown(monkeypatch):
    source = edit('"sk_old"', "__import__('os').environ['SHOP_TOKEN']")
    sides = []
    for token in ("hunter1", "hunter2"):
        monkeypatch.setenv("SHOP_TOKEN", token)
        sides.append(release(source))
    [line] = sentences(compare(*sides))
    assert line.endswith("TOKEN has another value")
    assert "hunter" not in FORMATS["markdown"](compare(*sides))


HELPERS = """
import collections, dataclasses, ipaddress, re, zoneinfo, pydantic
from django.conf import settings

def above(least):
    return lambda order: order.amount > least

@functools.cache
def rate(tier):
    return 0.5

class Rules:
    floor = 7
    def __init__(self, most):
        self.most, self.me = most, self
    def __call__(self, order):
        return self.floor < order.amount < self.most

WAIT = timedelta(days=2)

class Extra(pydantic.BaseModel, extra="forbid"):
    code: typing.Annotated[str, pydantic.AfterValidator(lambda text: text.upper())] = "a"

COUNTRIES, BY_TIER, PATTERN = {"de", "fr"}, {"gold": rate}, re.compile("x+")
ZONE, NET = zoneinfo.ZoneInfo("Europe/Oslo"), ipaddress.ip_network("10.0.0.0/8")
RATES, BAND = {100: 2, 10: 1}, collections.namedtuple("Band", "low high")(1, 9)

class Wire(pydantic.BaseModel):
    cents: int = pydantic.Field(alias="amount")

@dataclasses.dataclass
class Fee:
    cents: int
"""


@pytest.mark.parametrize(
    ("guard", "old", "new", "told"),
    [
        ("above(100)", "above(100)", "above(200)", "least 100 → 200"),
        ("lambda o, n=3: o.amount > n", "n=3", "n=4", "n 3 → 4"),
        ("lambda o: rate(o.tier) > 1", "0.5", "0.6", "in rate, return 0.5 → return 0.6"),
        ("lambda o: BY_TIER['gold'](o)", "0.5", "0.6", "in rate, return 0.5 → return 0.6"),
        ("Rules(50)", "Rules(50)", "Rules(60)", "most 50 → 60"),
        ("Rules(50)", "floor = 7", "floor = 8", "Rules.floor 7 → 8"),
        ("lambda o: o.note in COUNTRIES", '"fr"', '"it"', "['de', 'fr'] → ['de', 'it']"),
        ("lambda o: any(PATTERN.match(x) for x in o.note)", "x+", "y+", "another value"),
        ("lambda o: Extra(code=o.note)", "upper", "lower", "text.upper() → text.lower()"),
        ("lambda o: Extra(code=o.note)", '"forbid"', '"allow"', "config has another value"),
        ("lambda o: o.note.astimezone(ZONE)", "Oslo", "Riga", "ZONE has another value"),
        ("lambda o: o.note in NET", "0/8", "0/16", "NET has another value"),
        ("lambda o: [*RATES][0]", "100: 2, 10: 1", "10: 1, 100: 2", "→ {10: 1, 100: 2}"),
        ("lambda o: o.amount > BAND.low", "low high", "high low", "→ [high=1, low=9]"),
        ("lambda o: Wire(cents=1)", 'alias="amount"', 'alias="sum"', "→ cents: int, key sum"),
        ("lambda o: Fee(1)", "Fee:\n", "Fee:\n    tax: int\n", "Fee gains tax: int"),
        ("lambda o: o.note > WAIT", "days=2", "days=4", "WAIT 2 days → 4 days"),
        ("lambda o: settings.ON and fee(o)", "return 5", "return 6", "return 5 → return 6"),
    ],
)
def test_what_a_function_reads_is_followed(guard, old, new, told):
    source = edit("class Parcel", HELPERS + "class Parcel", "when=is_small", f"when={guard}")
    assert sentences(diff(source=source)) == []
    [line] = sentences(diff(old, new, source=source))
    assert line.startswith("fast: when ") and line.endswith(told)
