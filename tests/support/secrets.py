"""A saga with a sensitive field, and a run that puts a marker wherever a user can put text."""

from dataclasses import dataclass
from typing import Annotated

from sagafsm import (
    PENDING,
    Rejected,
    Retry,
    Runner,
    Saga,
    Sensitive,
    State,
    compensation,
    step,
    wait,
)
from sagafsm.storage.keyring import new_key

MARKER = "marker-4242"
KEY, OTHER_KEY = new_key(), new_key()
ONCE = Retry(attempts=1)


@dataclass
class Payment:
    shop: str
    card: Annotated[str, Sensitive]
    token: Annotated[str | None, Sensitive] = None
    code: Annotated[str | None, Sensitive] = None

    def __post_init__(self):
        if self.code and self.code.startswith("bad"):
            # The codec takes a value out of such a message only where it is quoted exactly.
            raise ValueError(f"that is no code for {self.card.upper()}")


class Pay(Saga[Payment], name="pay"):
    new, held, confirmed, paid = State(initial=True), State(), State(), State(final=True)
    hold = step(new.to(held), at="bank", into="token", retry=ONCE)
    confirm = wait(held.to(confirmed), into="code")
    charge = step(confirmed.to(paid), at="bank", pivot=True, retry=ONCE)
    release = compensation(hold, retry=ONCE)


class Bank:
    async def hold(self, payment: Payment):
        assert payment.card == MARKER
        return PENDING if payment.shop == "slow" else MARKER

    async def charge(self, payment: Payment):
        if payment.shop != "good":
            raise Rejected("declined", {"card": payment.card})

    async def release(self, payment: Payment):
        if payment.shop == "broken":
            raise ValueError(f"cannot release {payment.card}")


def paying(store, **options):
    return Runner([Pay], {"bank": Bank()}, store, drain=0, **options)


async def plant(runner):
    """Leaves `good` completed, `broken` stuck, and two dead letters."""
    await runner.signal("nobody", "confirm", MARKER, ttl=0.001)
    for id, shop in {"good": "good", "broken": "broken", "gone": "broken", "slow": "slow"}.items():
        await runner.start(Pay, Payment(shop, MARKER), id)
    assert (await runner.signal("broken", "confirm", f"bad {MARKER}")).status == "refused"
    for id in ("good", "broken", "gone"):
        await runner.signal(id, "confirm", MARKER)
        await runner.wait(id)
    await runner.abandon("gone", MARKER)
    await runner.reply("slow", "hold", result=MARKER)
    await runner.cancel("slow", MARKER)
    await runner.wait("slow")
    statuses = {each.id: each.status for each in await runner.find()}
    assert statuses == {
        "good": "completed",
        "broken": "stuck",
        "gone": "abandoned",
        "slow": "compensated",
    }
    assert len(await runner.dead_letters()) == 2
