"""Asks the store, reads the journals, and says what the figures leave out."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from datetime import datetime
from typing import get_args

from sagafsm.client.definitions import saved_definitions
from sagafsm.client.stats.attempts import Journals
from sagafsm.client.stats.figures import Tallies
from sagafsm.client.stats.sampling import Sampler
from sagafsm.core.records import Status
from sagafsm.definition import Definition, Duration, seconds
from sagafsm.dsl.options import is_duration
from sagafsm.errors import BadData, StoreError
from sagafsm.stores.peer_protocol import OBSERVER
from sagafsm.stores.protocol import Store
from sagafsm.stores.surveys import Scope, Survey, TakesSurveys
from sagafsm.validation.findings import listed
from sagafsm.views import moment
from sagafsm.views.stats import Stats, counted, undo_name


class StatsReader:
    """Works out `Stats`, and remembers the journals that it has read. Any thread may use it."""

    def __init__(self, store: Store) -> None:
        self._store, self._journals, self._sampler = store, Journals(store), Sampler()

    def read(
        self,
        saga: str,
        version: int | None,
        since: Duration | datetime | None,
        own: Collection[Definition],
        *,
        exact: bool,
    ) -> Stats:
        """`own` are the definitions whose classes the caller has."""
        store, now = _able(self._store), self._store.now()
        scope = Scope(saga, version, _start_of_period(since, now))
        survey = store.survey(scope, {}) if exact else self._sampler.survey(store, scope, now)
        definitions = [*saved_definitions(self._store, saga), *(d for d in own if d.name == saga)]
        if not survey.counts and all(version not in (None, d.version) for d in definitions):
            self._require_known(scope, own)
        outcomes, states, stuck = _counts(survey)

        tallies, damaged, with_gaps = Tallies(scope.since), 0, 0
        for group, picked in survey.picked.items():
            weight = survey.sizes[group] / len(picked)
            for journal in self._journals.of(picked):
                tallies.add(journal.attempts, weight)
                damaged += journal.is_damaged
                with_gaps += journal.has_gaps
        names = _in_order(tallies.by_step, definitions)
        return Stats(
            saga=saga,
            version=version,
            since=None if scope.since is None else moment(scope.since),
            at=moment(now),
            outcomes=outcomes,
            states=states,
            stuck=stuck,
            steps={name: tallies.by_step[name].figures() for name in names},
            estimated=_picked(survey) < sum(survey.sizes.values()),
            notes=list(_notes(scope, survey, damaged, with_gaps)),
        )

    def _require_known(self, scope: Scope, own: Collection[Definition]) -> None:
        """A misspelt name must not pass for a saga to which nothing has happened."""
        known = {*self._store.definitions(), *((each.name, each.version) for each in own)}
        known.update((saga, version) for saga, version, _ in self._store.counts())
        versions = sorted(version for saga, version in known if saga == scope.saga)
        if not versions:
            sagas = listed(sorted({saga for saga, _ in known}), 20) or "none"
            raise BadData(f"The store has no saga '{scope.saga}'; it has {sagas}.")
        if scope.version not in (None, *versions):
            raise BadData(
                f"The store has no version {scope.version} of saga '{scope.saga}'; it has "
                f"{', '.join(map(str, versions))}."
            )


def _able(store: Store) -> TakesSurveys:
    if not isinstance(store, TakesSurveys):
        raise StoreError(
            "For stats, the store must take surveys of its instances, and this one does not. "
            "Implement sagafsm.stores.surveys.TakesSurveys."
        )
    return store


def _start_of_period(since: Duration | datetime | None, now: float) -> float | None:
    if since is None:
        return None
    if isinstance(since, datetime):
        if since.utcoffset() is not None:
            return since.timestamp()
    elif is_duration(since):
        return now - seconds(since)
    raise BadData(
        f"since= is {since!r}; give a timedelta or seconds, from 0 to 100 years, or a datetime "
        "with a time zone."
    )


def _picked(survey: Survey) -> int:
    return sum(map(len, survey.picked.values()))


def _counts(survey: Survey) -> tuple[Counter[str], Counter[str], Counter[str]]:
    """The instances by status, those that have not ended by state, and the stuck ones by state."""
    outcomes = Counter(dict.fromkeys(get_args(Status), 0))
    states, stuck = Counter[str](), Counter[str]()
    for (status, state), count in sorted(survey.counts.items()):
        outcomes[status] += count
        if state:
            states[state] += count
        if status == "stuck":
            stuck[state] = count
    return +outcomes, Counter(dict(states.most_common())), stuck


def _in_order(names: Collection[str], definitions: Iterable[Definition]) -> list[str]:
    """Steps, then compensations, as the newest version declares them. Other names come last."""
    newest_first = sorted(definitions, key=lambda each: -each.version)
    parts = [part for each in newest_first for part in each.named.values()]
    ordered = [*(part.name for part in parts), *map(undo_name, parts), *sorted(names)]
    return [name for name in dict.fromkeys(ordered) if name in names]


def _notes(scope: Scope, survey: Survey, damaged: int, with_gaps: int) -> Iterator[str]:
    if (sampled := _picked(survey)) < (changed := sum(survey.sizes.values())):
        which = "" if scope.since is None else " that changed in the period"
        yield (
            f"The steps' figures are estimates, from a random sample of {sampled:,} of the "
            f"{changed:,} instances{which}. A rare failure can be missing."
        )
    purged = survey.purged_through
    if purged is not None and (scope.since is None or scope.since <= purged):
        yield (
            "Purged instances are not counted. The last of them ended at "
            f"{moment(purged):%Y-%m-%d %H:%M} UTC."
        )
    if survey.role not in (None, OBSERVER):
        yield (
            "A peer's store has only the instances that reached it, and their steps up to when "
            "they last left it. An observer's store has them all."
        )
    if with_gaps:
        yield f"Steps are missing: the observer lacks events of {counted(with_gaps, 'instance')}."
    if damaged:
        yield f"Steps are missing: the journal is damaged in {counted(damaged, 'instance')}."
