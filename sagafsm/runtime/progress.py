"""Keeps long calls alive, and gives a call's last progress to its next attempt.

A report may reach any runner, or come from a client, so all of them go to the store. The runner
that has the call reads them only when it matters: before a timeout, and before another attempt.
"""

import logging
from collections.abc import Callable, Collection, Iterable
from typing import TypeVar

from msgspec.structs import replace

from sagafsm.core import keys, progress
from sagafsm.errors import StoreError
from sagafsm.messages import Command, Progress
from sagafsm.runtime.active import ActiveInstances
from sagafsm.runtime.inflight import Attempt, Saving
from sagafsm.runtime.loading import NOT_THE_INSTANCES_FAULT
from sagafsm.runtime.retry import StoreRetry
from sagafsm.runtime.schedule import Schedule
from sagafsm.storage.progress import ByKey, by_key
from sagafsm.stores.progress import KeepsProgress, uid_of
from sagafsm.stores.protocol import Store
from sagafsm.support.threads import in_thread

log = logging.getLogger("sagafsm.runner")

T = TypeVar("T")


def _unless_refused(operation: Callable[[], T]) -> T | None:
    """Progress that the store refuses must not stop the sagas. At worst, a call is tried again."""
    try:
        return operation()
    except NOT_THE_INSTANCES_FAULT:
        raise
    except StoreError as error:
        log.error("Progress cannot be stored or read, so long calls may time out. %s", error)
        return None


class LongCalls:
    """Stores reports of progress, and reads them before a timeout or a retry.

    The committer and the poller call this, so it never uses the store beside them.
    """

    def __init__(
        self, store: Store, retry: StoreRetry, active: ActiveInstances, schedule: Schedule
    ) -> None:
        self._now, self._retry, self._active, self._schedule = store.now, retry, active, schedule
        self._store = store if isinstance(store, KeepsProgress) else None
        self._unsaved: dict[tuple[str, int], Progress] = {}
        self._needless: list[str] = []
        self._expiring: list[Attempt] = []
        if self._store:
            active.dispatcher.on_timeout = self._look_before_timeout

    @property
    def has_work(self) -> bool:
        return bool(self._unsaved or self._expiring or self._needless)

    def add(self, report: Progress) -> None:
        self._unsaved[report.key, report.attempt] = replace(report, at=self._now())
        if attempt := self.attempt_of(report.key, report.attempt):
            attempt.alive_at = None  # The report is a new one, even if its time is the same.
        self._schedule.wake()

    def attempt_of(self, key: str, number: int) -> Attempt | None:
        """The attempt with this number of the call with this key, if this runner waits for it."""
        parts = keys.split_key(key)
        instance = self._active.by_uid.get(parts.uid) if parts else None
        attempt = instance.attempts.get(parts.number) if parts and instance else None
        return attempt if attempt and attempt.command.attempt == number else None

    def _look_before_timeout(self, attempt: Attempt) -> None:
        self._expiring.append(attempt)
        self._schedule.wake()

    async def catch_up(self) -> None:
        """Store the new reports, and time out the attempts that have made none lately."""
        expiring, self._expiring = self._expiring, []
        await self._save()
        reports = await self._read(each.command.key for each in expiring)
        for attempt in expiring:
            if attempt.is_over:
                continue
            alive_at = self._alive_at(attempt.command, reports)
            seconds = alive_at + attempt.command.timeout - self._now()
            # A report counts once. A virtual clock stands still, and would keep it fresh for ever.
            if seconds > 0 and alive_at != attempt.alive_at:
                attempt.alive_at = alive_at
                self._active.dispatcher.extend(attempt, seconds)
            else:
                self._active.dispatcher.time_out(attempt)

    def _alive_at(self, command: Command, reports: ByKey) -> float:
        if unsaved := self._unsaved.get((command.key, command.attempt)):
            return unsaved.at
        return progress.alive_at(reports.get(command.key, ()), command.attempt)

    async def seconds_left(self, command: Command) -> float:
        """For a transport: how long the attempt has since its latest report. It tries only once."""
        try:
            reports = await in_thread(self._stored, [uid_of(command.key)], [command.key])
        except StoreError:
            return 0.0
        if self.attempt_of(command.key, command.attempt) is None:
            return 0.0
        return max(self._alive_at(command, reports) + command.timeout - self._now(), 0.0)

    async def add_last_progress(self, savings: list[Saving]) -> None:
        """Complete the commands of the retries that are about to be committed and sent."""
        retries = [
            (attempt, call)
            for saving in savings
            for attempt in saving.unsaved.attempts
            if attempt.command.attempt > 1
            and (call := saving.instance.machine.calls.get(attempt.call))
        ]
        if not retries:
            return
        await self._save()
        reports = await self._read(attempt.command.key for attempt, _ in retries)
        for attempt, call in retries:
            if report := progress.latest(reports.get(attempt.command.key, []), call):
                attempt.command = replace(attempt.command, last_progress=report.value)

    def of_instances(self, uids: Collection[str]) -> dict[str, ByKey]:
        """By uid, the stored reports. It blocks, so a poll calls it on its thread."""
        found: dict[str, ByKey] = {}
        for key, reports in self._stored(uids).items():
            found.setdefault(uid_of(key), {})[key] = reports
        return found

    def discard(self, needless: list[str]) -> None:
        """Delete these calls' reports along with the next commit."""
        self._needless += needless

    async def _save(self) -> None:
        reports, needless = list(self._unsaved.values()), self._needless
        self._unsaved, self._needless = {}, []
        if (store := self._store) and (reports or needless):
            await self._retry.in_thread(
                lambda: _unless_refused(lambda: store.save_progress(reports, needless))
            )

    async def _read(self, calls: Iterable[str]) -> ByKey:
        if not (self._store and (wanted := set(calls))):
            return {}
        return await self._retry.in_thread(lambda: self._stored(set(map(uid_of, wanted)), wanted))

    def _stored(self, uids: Collection[str], calls: Collection[str] = ()) -> ByKey:
        if not ((store := self._store) and uids):
            return {}
        return by_key(_unless_refused(lambda: store.progress(uids, calls)) or [])
