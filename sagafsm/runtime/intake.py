"""Brings what a poll has found into the runner's memory."""

import functools
import logging
from collections import Counter
from collections.abc import Callable, Mapping
from typing import NamedTuple

from sagafsm.core import adoption, forgetting, keys, progress
from sagafsm.core.events import Signal
from sagafsm.core.machine import Machine
from sagafsm.core.records import Head
from sagafsm.errors import BadData, SagaError, StoreError
from sagafsm.runtime import pasts
from sagafsm.runtime.active import ActiveInstances
from sagafsm.runtime.families import FamilyNews, in_time_order
from sagafsm.runtime.inflight import ActiveInstance, SagaQuota
from sagafsm.runtime.lines import Turns
from sagafsm.runtime.loading import Loaded, abridged_machine_of, readable_head
from sagafsm.runtime.policy import Policy
from sagafsm.runtime.releases import Releases
from sagafsm.runtime.returns import Returns
from sagafsm.runtime.schedule import Schedule
from sagafsm.runtime.waiters import Waiters
from sagafsm.storage import rows
from sagafsm.stores.protocol import Claim, Line, Posted, Row, SagaKey

log = logging.getLogger("sagafsm.runner")


class Found(NamedTuple):
    """What one poll has read."""

    claims: list[Claim]
    """The instances that were taken from the store, by being due or from a line."""
    due_counts: Counter[SagaKey]
    """How many were taken by being due."""
    from_lines: list[tuple[Line, Claim]]
    """Some of these were in memory already."""
    requests: list[Posted]
    loaded: Loaded
    settled: list[Row]
    """Instances that a caller waits for, and that ended or got stuck at another runner."""
    reports: Mapping[str, progress.Reports]
    """By uid, the progress of the instances' calls."""


class Intake:
    """Makes claimed instances active, and gives instances their requests.

    It never uses the store. What cannot run here goes to `Returns`.
    """

    def __init__(
        self,
        now: Callable[[], float],
        quotas: Mapping[SagaKey, SagaQuota],
        active: ActiveInstances,
        returns: Returns,
        waiters: Waiters,
        schedule: Schedule,
        policy: Policy,
        releases: Releases,
    ) -> None:
        self._now, self._quotas, self._active, self._returns = now, quotas, active, returns
        self._schedule, self._policy, self._releases = schedule, policy, releases
        self._waiters = waiters
        self.warn_once = functools.cache(functools.partial(log.warning, "%s"))

    def has_unknown_signal(self, found: Found) -> bool:
        signals = [
            (posted.instance, request.name)
            for posted in found.requests
            if posted.kind == "signal" and isinstance(request := rows.request_of(posted), Signal)
        ]
        if not signals:
            return False
        sagas = {each.machine.id: each.saga for each in self._active.by_uid.values()}
        sagas |= {claim.id: (claim.saga, claim.version) for claim in found.claims}
        return any(
            id in sagas and name not in self._quotas[sagas[id]].definition.waits
            for id, name in signals
        )

    def late_steps(self, found: Found) -> dict[str, set[int]]:
        """By uid, the forgotten steps that the replies and reports in a poll may be about."""
        replies = [posted for posted in found.requests if posted.kind in pasts.KINDS]
        if not replies:
            return {}
        active = self._active
        uids = {each.machine.id: uid for uid, each in active.by_uid.items()}
        uids |= {claim.id: claim.uid for claim in found.claims}

        def find(id: str) -> tuple[str, Head] | None:
            uid = uids.get(id, "")
            if stored := found.loaded.by_uid.get(uid):
                head = readable_head(stored[0])
            elif instance := active.by_uid.get(uid):
                head = instance.machine.head
            else:
                head = active.resting.head_of(uid)
            return (uid, head) if head else None

        return pasts.late_steps(replies, find)

    def take_up(
        self, found: Found, due: set[ActiveInstance], turns: Turns, past: pasts.Pasts
    ) -> list[str]:
        """Bring the claimed instances into memory, and give all instances their requests.

        It returns the keys of the calls whose stored progress is of no more use.
        """
        active = self._active
        requests: dict[str, list[Posted]] = {}
        for posted in found.requests:
            requests.setdefault(posted.instance, []).append(posted)
        claimed = {
            claim.uid for claim in found.claims if self._activate(claim, found.loaded, requests)
        }
        ready = [
            instance
            for uid, instance in active.by_uid.items()
            if uid in claimed
            or uid in turns
            or instance in due
            # An instance that was never saved may yet find that its id belongs to another.
            or (instance.machine.id in requests and instance.revision)
        ]
        ready.sort(key=lambda instance: keys.depth(instance.machine.uid), reverse=True)
        news, needless = FamilyNews(), []
        for instance in ready:
            if instance.is_held_up:
                # Its last verdicts may not be stored. It is woken once they are.
                continue
            machine = instance.machine
            is_claimed, its_requests = machine.uid in claimed, requests.get(machine.id, [])
            if is_claimed and news.should_wait(machine, its_requests, active.polled_at):
                active.forget(instance)
                self._put_off(machine.uid)
                continue
            instance.turns.update(turns.get(machine.uid, {}))
            if machine.uid in past:
                forgetting.remember(machine, past[machine.uid])
            if reports := found.reports.get(machine.uid):
                progress.restart_timeouts(instance.quota.definition, machine, reports)
                needless += progress.needless(machine, reports)
            active.catch_up(instance, in_time_order(its_requests), is_claimed=is_claimed)
            if machine.head.parent and instance.unsaved and instance.unsaved.effects:
                news.add(machine, instance.unsaved.effects.posts)
        return needless

    def take_up_new(self, new: list[Row]) -> None:
        """Begin instances that this runner has just stored as claimed. No request awaits them."""
        loaded = Loaded()
        for row in new:
            loaded.by_uid[row.uid] = row, []
            if self._activate(Claim(row.uid, row.id, row.saga, row.version, 0), loaded, {}):
                self._active.catch_up(self._active.by_uid[row.uid], [], is_claimed=True)

    def _activate(self, claim: Claim, loaded: Loaded, requests: dict[str, list[Posted]]) -> bool:
        """Add a claimed instance to the active ones. False if it cannot run here."""
        quota = self._quotas[claim.saga, claim.version]
        if stale := self._active.by_uid.get(claim.uid):  # Our own lease had run out.
            self._active.forget(stale)
        if claim.uid in loaded.left_out:
            self._put_off(claim.uid)
            return False
        try:
            machine, is_as_it_left = self._machine(claim, loaded)
            if holder := machine.head.holder:
                self._policy.take_copy(claim, holder, requests.pop(claim.id, []))
                return False
            instance = ActiveInstance(quota, machine, claim.revision)
            if not self._adopt(instance, is_as_it_left=is_as_it_left):
                self._returns.hand_on(claim.uid)
                return False
        except Exception as error:
            self._leave(claim, error)
            return False
        self._active.add(instance)
        return True

    def _leave(self, claim: Claim, error: Exception) -> None:
        if isinstance(error, SagaError) and not isinstance(error, StoreError):
            self.warn_once(f"Instances of saga '{claim.saga}' are left untouched: {error}.")
        else:  # Damage can take any shape, and the error's text can quote a payload.
            damage = rows.DamagedInstance(claim.id)
            self.warn_once(f"Saga '{claim.saga}': {damage}")
            self._waiters.fail_one(claim.id, damage)
        self._returns.set_aside()

    def _put_off(self, uid: str) -> None:
        self._returns.put_off(uid)
        self._schedule.poll_next()

    def _machine(self, claim: Claim, loaded: Loaded) -> tuple[Machine, bool]:
        """Read an instance, and say whether it is still as this runner left it.

        If it rested here, only what was added since has been loaded.
        """
        machine, stored = self._active.resting.take(claim), loaded.by_uid.get(claim.uid)
        if error := loaded.unreadable.get(claim.uid):
            raise error
        if stored and claim.uid in loaded.abridged:
            return abridged_machine_of(*stored), False
        if machine:
            if stored:
                rows.update_machine(machine, *stored)
            return machine, stored is None
        assert stored is not None
        return rows.machine_of(*stored), False

    def _adopt(self, instance: ActiveInstance, *, is_as_it_left: bool) -> bool:
        """Bring an instance up to this release. False if another one that runs now fits better.

        Raises `SagaError` if this release cannot carry it, and no other is known to.
        """
        machine, releases = instance.machine, self._releases
        breaches = releases.breaches(instance.saga, machine)
        serious = ", and ".join(sorted(str(each) for each in breaches if not each.can_wait))
        if breaches and releases.live_one_can_carry(instance.saga, machine):
            if serious:
                name = instance.quota.definition.name
                self.warn_once(f"Saga '{name}' leaves instances to another release: it {serious}.")
            return False
        if serious:
            raise SagaError(f"the definition {serious}")
        if not is_as_it_left:
            try:
                adoption.adopt(instance.quota.definition, machine, self._now())
            except BadData as error:
                raise SagaError(f"the data class cannot read their data ({error})") from None
        return True
