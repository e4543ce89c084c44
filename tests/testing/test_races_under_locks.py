"""`explore_together` keeps instances that share a lock apart, as a runner does."""

import itertools

import attrs
import pytest

from definitions import transfer
from sagafsm import (
    Rejected,
)
from sagafsm.testing import explore_together
from tests.testing.racing import (
    Job,
    LosesAnUpdate,
    ReadsDirty,
    calls,
    chain,
    failure_of,
    jobs,
    merges,
    one_key,
    orders_of,
    two_steps,
)


def test_the_lock_of_a_transfer_prevents_a_lost_update():
    unlocked = attrs.evolve(transfer.Transfer.definition, lock=None)
    failure = failure_of([(unlocked, move) for _, move in transfer.together], transfer.World)
    assert "the bank has {'ann': 70, 'bob': 130, 'cy': 150}" in failure.problem
    assert "B: check_funds succeeds, with the result 100" in failure.words
    report = explore_together(transfer.together, transfer.World, faults=1)
    assert (report.unreached, report.bounds) == ([], [])


def test_instances_that_share_a_key_run_in_each_order_of_their_starts():
    saga = chain(2, lock=one_key)
    _, orders = orders_of([(saga, Job()), (saga, Job()), (chain(1, lock=one_key), Job())])
    whole = [calls("A", "s0 s1"), calls("B", "s0 s1"), calls("C", "s0")]
    assert set(orders) == {(*a, *b, *c) for a, b, c in itertools.permutations(whole)}


def test_instances_with_other_keys_still_interleave():
    _, orders = orders_of(jobs(chain(2, lock=lambda job: str(job.amount)), 1, 2))
    assert sorted(orders) == sorted(merges(calls("A", "s0 s1"), calls("B", "s0 s1")))


@pytest.mark.parametrize(
    ("fault", "told"),
    [
        ("", "B: the saga gets the lock."),
        ("B.(lock):cancel", "B: the saga is cancelled."),
        ("B.(lock):deadline", "B: the deadline passes."),
    ],
)
def test_a_wait_for_a_lock_is_told_and_can_be_cut_short(fault, told):
    class NeverRight(LosesAnUpdate):
        def check(self, instances):
            return False

    instances = jobs(two_steps("job", lock=one_key, deadline=60), 1, 2)
    words = failure_of(instances, NeverRight, replay=f"(turn)#2:B {fault}").words
    assert "2. B: the saga waits for the lock, behind A." in words
    assert told in words
    assert ("B: first" in words) == (not fault)


@pytest.mark.parametrize(("deadline", "status"), [(None, "running"), (10**7, "compensated")])
def test_a_stuck_instance_keeps_its_lock(deadline, status):
    class CannotUndo(ReadsDirty):
        def undo(self, job):
            raise Rejected("frozen")

    instances = jobs(two_steps("job", lock=one_key, deadline=deadline), 1, 2)
    endings = explore_together(instances, CannotUndo).endings
    assert set(endings) == {f"stuck/{status}", f"{status}/stuck"}


def test_a_lock_does_not_stop_a_late_step_but_its_undo_waits_for_the_lock():
    _, orders = orders_of(jobs(chain(2, lock=one_key), 1, 2), faults=1)
    late = calls("A", "undo0") + calls("B", "s0") + calls("A", "s0")
    endings = {order[len(late) :] for order in orders if list(order[: len(late)]) == late}
    assert endings == {(("B", "s1"),), (("B", "s1"), ("A", "undo0"))}
