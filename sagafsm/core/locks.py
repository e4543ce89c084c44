"""When an instance asks for its locks, when it may go on, and when it lets them go.

`lock=` gives an instance its keys when it is started. From then on one question decides all: does
it need them? It does until it has ended, and again while it undoes a late success. Whoever keeps
the queues, a store or `lock_queues`, hears of each change by a `LockChange`, and answers with
`Granted`. Until then the instance takes no transition and sends nothing.

A child works under its parent's locks. It asks for those keys itself only to undo a late success
after its own end, because its parent may have ended too. If an ancestor still has them, they are
granted at once: with checkpoints, that ancestor may go on for years.
"""

from sagafsm import codec, limits
from sagafsm.core.decision import Decision, LockChange
from sagafsm.core.events import Granted
from sagafsm.core.machine import Machine
from sagafsm.core.records import ENDED, Lock
from sagafsm.definition import Definition
from sagafsm.errors import BadData
from sagafsm.messages import error_text


def for_start(definition: Definition, input: str) -> Lock | None:
    """The lock of a new instance. Raises `BadData` if `lock=` gives no usable keys."""
    if definition.lock is None:
        return None
    which = f"lock= of saga '{definition.name}'"
    data = codec.restore(input, definition.data_type)
    try:
        given = definition.lock(data)
    except Exception as error:
        raise BadData(f"{which} raised {error_text(error)}; mend it or the input.") from error
    if given is None or isinstance(given, str):
        given = [] if given is None else [given]
    if not isinstance(given, list | tuple | set | frozenset):
        raise BadData(
            f"{which} gave a value of type {type(given).__name__}; give a string, a list of "
            "strings or None."
        )
    # Joining gives the plain text of a subclass of str, such as a member of an enum.
    keys = sorted({"".join(_checked(key, which)) for key in given})
    if len(keys) > limits.LOCK_KEYS:
        raise BadData(
            f"{which} gave {len(keys):,} keys, and the limit is {limits.LOCK_KEYS}; use one key "
            "that covers many, such as their owner's."
        )
    return Lock(keys, "waiting" if keys else "free")


def _checked(key: object, which: str) -> str:
    return limits.checked_name(key, f"key from {which}", limits.LOCK_KEY_LENGTH)


def change_of(machine: Machine) -> LockChange:
    """What the queues must know of an instance that has a lock, as it stands now."""
    lock = machine.head.lock
    assert lock is not None
    keys = () if lock.state == "free" else tuple(lock.keys)
    return LockChange(machine.id, keys, Granted(machine.uid, lock.repeats), lock.repeats > 0)


def ask_at_start(decision: Decision) -> None:
    """A client has put the instance in its queues already. To ask again changes nothing."""
    if decision.head.waits_for_locks:
        decision.effects.append(change_of(decision.machine))


def receive(decision: Decision, grant: Granted) -> None:
    """Take the locks, unless the instance has stopped asking since they were granted."""
    lock = decision.head.lock
    if lock and lock.state == "waiting" and grant == Granted(decision.machine.uid, lock.repeats):
        lock.state = "held"
        decision.record("locked")


def update(decision: Decision, lock: Lock) -> None:
    """Ask for the locks again, or release them, if the instance's need has changed."""
    is_needed = bool(lock.keys) and _needs_them(decision.machine, lock)
    if is_needed and lock.state == "free":
        lock.state, lock.repeats = "waiting", lock.repeats + 1
    elif not is_needed and lock.state != "free":
        lock.state = "free"
    else:
        return
    decision.effects.append(change_of(decision.machine))


def _needs_them(machine: Machine, lock: Lock) -> bool:
    head = machine.head
    if head.phase not in ENDED:
        return head.parent is None
    return bool(machine.open_compensations) or (lock.state == "held" and machine.is_stuck)
