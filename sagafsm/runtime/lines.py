"""A poll's part in the lines: it learns of pauses, and refills the queues from the store."""

import asyncio
import functools
import logging
import math
from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple, cast

from sagafsm.core.lines import LineKind
from sagafsm.runtime.active import ActiveInstances
from sagafsm.runtime.inflight import SagaQuota
from sagafsm.runtime.loading import count_that_fits
from sagafsm.runtime.queues import CALLS_IN_A_TURN, Queue
from sagafsm.runtime.releases import Releases
from sagafsm.runtime.retry import StoreRetry
from sagafsm.stores.lines import KeepsLines
from sagafsm.stores.protocol import Claim, Line, Posted, SagaKey, Store

log = logging.getLogger("sagafsm.runner")

SURVEY_SECONDS = 0.15
"""This is less than the longest pause between polls, so an idle runner surveys in each."""


class Want(NamedTuple):
    """How many instances to claim from a line, and for how many calls its queue has room."""

    instances: int
    calls: int
    queue: Queue


Wanted = dict[Line, Want]
Turns = dict[str, dict[Queue, int]]
"""For each uid that was taken from a line, how many calls it may add to which queue."""


class Lines:
    """Keeps a runner's queues in step with the store's lines, pauses and number of runners."""

    def __init__(
        self,
        runner: str,
        store: Store,
        retry: StoreRetry,
        quotas: Mapping[SagaKey, SagaQuota],
        active: ActiveInstances,
        releases: Releases,
    ) -> None:
        self._runner, self._store, self._retry = runner, store, retry
        self._quotas, self._active, self._releases = quotas, active, releases
        self._able = store if isinstance(store, KeepsLines) else None
        self._queues = active.dispatcher.queues
        self._queues.has_lines = self._able is not None
        self._loop = asyncio.get_running_loop()
        self._survey_at = 0.0
        self._warn_once = functools.cache(log.warning)

    @property
    def is_survey_due(self) -> bool:
        return self._loop.time() >= self._survey_at

    async def survey(self) -> None:
        """Read what other runners and clients may have changed."""
        queues = self._queues
        began = self._loop.time()
        self._survey_at = began + SURVEY_SECONDS
        paused, lines, runners = await self._retry.in_thread(self._read)
        self._apply_pauses(paused)
        queues.share_rates_among(runners)
        queues.note_survey(began)
        for line in lines:
            if (quota := self._quotas.get((line.saga, line.version))) is None:
                continue
            if queues.reaches(line.participant):
                queues.note_backlog(queues.get(quota, line.participant, cast(LineKind, line.kind)))
            elif not self._releases.another_is_live((line.saga, line.version)):
                self._warn_once(
                    "Instances of saga '%s' wait for their turn at %s, which this release does "
                    "not call. They wait for a runner of the release that does.",
                    line.saga,
                    line.participant,
                )

    def _read(self) -> tuple[frozenset[str], list[Line], int]:
        runners = self._store.runners() if self._queues.has_rates else 1
        if self._able is None:
            return frozenset(), [], runners
        paused = frozenset(each.participant for each in self._able.pauses())
        return paused, self._able.lines(), runners

    def _apply_pauses(self, paused: frozenset[str]) -> None:
        changed, self._queues.paused = paused ^ self._queues.paused, paused
        for name in sorted(filter(self._queues.reaches, changed)):
            if name in paused:
                log.warning("%s is paused. Its calls wait until `sagafsm resume`.", name)
                self._active.put_back_unsent(name)
            else:
                log.warning("%s is resumed.", name)

    def wanted(self) -> Wanted:
        if self._active.is_paused:
            return {}
        wanted: Wanted = {}
        for queue in filter(self._queues.needs_refill, self._queues.backlogs):
            room = queue.room()
            instances = min(
                math.ceil(room / queue.calls_of_each), count_that_fits(queue.lane.quota)
            )
            wanted[queue.line] = Want(instances, room, queue)
        return wanted

    def claim(self, wanted: Wanted) -> tuple[list[tuple[Line, Claim]], list[Posted]]:
        """This blocks, so the poller calls it on its thread."""
        if self._able is None or not wanted:
            return [], []
        counts = [(line, want.instances) for line, want in wanted.items()]
        return self._able.claim_from_lines(self._runner, counts)

    def turns(self, wanted: Wanted, claims: list[tuple[Line, Claim]]) -> Turns:
        """Give a turn to each instance that was taken, and note which lines are empty."""
        got = Counter(line for line, _ in claims)
        for line, want in wanted.items():
            if got[line] < want.instances:
                self._queues.note_no_backlog(want.queue)
        turns: Turns = {}
        for line, claim in claims:
            want = wanted[line]
            calls = max(want.calls // got[line], CALLS_IN_A_TURN)
            turns.setdefault(claim.uid, {})[want.queue] = calls
        return turns
