"""The page of one saga: its figures, and the heat map that is drawn from them."""

import functools
import hashlib
from typing import NamedTuple

from sagafsm.client.blocking import Client
from sagafsm.client.definitions import saved_definitions
from sagafsm.console.counting import Counts, Recounted
from sagafsm.console.parameters import Parameters, choice, number
from sagafsm.console.pictures import Picture, drawn, picture_or_reason
from sagafsm.console.responses import Context
from sagafsm.core.records import ENDED
from sagafsm.definition import Definition
from sagafsm.heat import heat_marks
from sagafsm.rendering import Marks
from sagafsm.support.recent import Recent
from sagafsm.views.stats import Stats

PERIODS = {"1h": 3600, "24h": 86400, "7d": 7 * 86400, "30d": 30 * 86400}
_MOST_REASONS = 3
_MOST_MAPS = 16


class _Choice(NamedTuple):
    """What a page's address asks for."""

    name: str
    version: int | None
    since: str | None


class _Heat(NamedTuple):
    """All that a heat map is drawn from."""

    definition: Definition | None
    marks: Marks | None


class Sagas:
    def __init__(self, client: Client, counts: Counts) -> None:
        self._client, self._counts = client, counts
        self._figures = Recent[_Choice, Recounted[Stats]](_MOST_MAPS)
        self._maps = Recent[_Choice, tuple[_Heat, Picture]](_MOST_MAPS)

    def page(self, query: Parameters) -> Context:
        chosen = _choice_in(query)
        stats, counted_at = self._stats(chosen)
        definitions = saved_definitions(self._client.store, chosen.name)
        heat = _heat(chosen, stats, definitions)
        # On a busy store the figures change all the time, and drawing is slower than all the rest.
        # So the page takes only its size from the last drawing, and its image asks for a new one.
        last = self._maps.get(chosen)
        return chosen._asdict() | {
            "stats": stats,
            "counted_at": counted_at,
            "versions": sorted(each.version for each in definitions),
            "periods": list(PERIODS),
            "ended": ENDED,
            "most_reasons": _MOST_REASONS,
            "heat": last[1] if last else picture_or_reason(lambda: self._drawn(chosen, heat)),
            "figures": hashlib.sha256(repr(heat.marks).encode()).hexdigest()[:12],
        }

    def heat_map(self, query: Parameters) -> Picture:
        chosen = _choice_in(query)
        stats, _ = self._stats(chosen)
        definitions = saved_definitions(self._client.store, chosen.name)
        return self._drawn(chosen, _heat(chosen, stats, definitions))

    def _stats(self, chosen: _Choice) -> tuple[Stats, float | None]:
        """As `Recounted.get`. They take a pass over the whole store, whatever the period."""
        if (figures := self._figures.get(chosen)) is None:
            seconds = PERIODS[chosen.since] if chosen.since else None
            count = functools.partial(
                self._client.stats, chosen.name, seconds, version=chosen.version
            )
            figures = Recounted(self._client.store, count, lambda _: self._counts.are_many())
        self._figures.put(chosen, figures)
        return figures.get()

    def _drawn(self, chosen: _Choice, heat: _Heat) -> Picture:
        if (last := self._maps.get(chosen)) and last[0] == heat:
            return last[1]
        picture = drawn(heat.definition, chosen.name, "flow", marks=heat.marks)
        self._maps.put(chosen, (heat, picture))
        return picture


def _heat(chosen: _Choice, stats: Stats, definitions: list[Definition]) -> _Heat:
    """Without a version, the figures of all are drawn on the newest."""
    definition = next(
        (each for each in definitions if chosen.version in (None, each.version)), None
    )
    # The page says all that the caption would.
    return _Heat(definition, heat_marks(definition, stats, caption=False) if definition else None)


def _choice_in(query: Parameters) -> _Choice:
    return _Choice(query.get("name", ""), number(query, "version"), choice(query, "since", PERIODS))
