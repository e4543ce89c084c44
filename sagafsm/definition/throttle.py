"""`Throttle`: limits on the calls to one participant."""

import math

import attrs

from sagafsm.errors import DefinitionError


@attrs.frozen(eq=False)
class Throttle:
    """Wraps any value of `participants`. Its limits hold across all sagas.

    `concurrency` bounds the calls in flight from each runner. `rate` is calls a second, which the
    store's live runners divide among them. Names that share one `Throttle` share its limits.
    """

    participant: object = attrs.field(repr=False)
    """A URL can hold a password, so `repr` leaves this out."""
    concurrency: int | None = attrs.field(default=None, kw_only=True)
    rate: float | None = attrs.field(default=None, kw_only=True)

    def __attrs_post_init__(self) -> None:
        concurrency, rate = self.concurrency, self.rate
        if isinstance(self.participant, Throttle):
            raise DefinitionError("A Throttle wraps another; give one Throttle both limits.")
        if concurrency is not None and not (type(concurrency) is int and concurrency > 0):
            raise DefinitionError(
                f"Throttle(concurrency={concurrency!r}): give a whole number of calls, from 1."
            )
        if rate is not None and not (type(rate) in (int, float) and 0 < rate < math.inf):
            raise DefinitionError(
                f"Throttle(rate={rate!r}): give the calls a second as a number above 0. "
                "To hold all calls, use `pause`."
            )


def unthrottled(value: object) -> object:
    """A value of `participants` without its throttle, if it has one."""
    return value.participant if isinstance(value, Throttle) else value
