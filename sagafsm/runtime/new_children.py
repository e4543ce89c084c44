"""Keeps a new child at its parent's runner, which spares it a poll, a claim and a load."""

from collections import Counter
from collections.abc import Mapping

from sagafsm.runtime.active import ActiveInstances
from sagafsm.runtime.inflight import SagaQuota, Saving
from sagafsm.runtime.intake import Intake
from sagafsm.stores.protocol import Row, SagaKey


class NewChildren:
    """A child that is kept is stored as claimed. Any other is due, for any runner with room."""

    def __init__(
        self,
        runner: str,
        quotas: Mapping[SagaKey, SagaQuota],
        active: ActiveInstances,
        intake: Intake,
    ) -> None:
        self._runner, self._active, self._intake = runner, active, intake
        # Signals may have been stored ahead of a child, and only a poll would find them.
        self._quotas = {
            saga: quota for saga, quota in quotas.items() if not quota.definition.takes_signals
        }

    def claim(self, savings: list[Saving]) -> None:
        """Call this before the changes are written."""
        claimed: Counter[SagaQuota] = Counter()
        for saving in savings:
            effects = saving.change.effects
            # A request in the same change may be one that recalls the child before it begins.
            if effects is None or effects.posts or self._active.is_paused:
                continue
            for row in effects.spawns:
                quota = self._quotas.get((row.saga, row.version))
                if quota and not quota.has_backlog and quota.busy + claimed[quota] < quota.capacity:
                    claimed[quota] += 1
                    row.owner, row.due = self._runner, None

    def begin(self, children: list[Row]) -> bool:
        """Begin those of a change's stored children that were claimed. False if any is left."""
        claimed = [row for row in children if row.owner]
        self._intake.take_up_new(claimed)
        return len(claimed) == len(children)
