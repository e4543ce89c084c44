"""From the arguments of `signal` to the request that is stored."""

from sagafsm import limits
from sagafsm.client import arguments
from sagafsm.core.events import Signal
from sagafsm.definition import Duration
from sagafsm.dsl.parts import TransitionName, transition_name
from sagafsm.storage import rows
from sagafsm.stores.protocol import Post, Row, Store


def post_of_signal(
    store: Store,
    id: str,
    name: TransitionName,
    payload: object,
    signal_id: str | None,
    ttl: Duration,
    by: str | None,
    row: Row | None,
) -> Post:
    """`row` is the instance's, if that is known. Store the result at once, as it has the time."""
    name = limits.checked_name(transition_name(name, [row.saga] if row else None), "signal name")
    token = None if signal_id is None else limits.checked_name(signal_id, "signal id")
    text = arguments.json_text(f"The payload of signal '{name}'", payload)
    signal = Signal(name, text, arguments.ttl(ttl), by=arguments.note(by))
    return rows.post_of(id, signal, store.now(), token)
