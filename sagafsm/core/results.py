"""Puts results into the data."""

from sagafsm import codec
from sagafsm.core.keys import call_key
from sagafsm.core.records import CallRecord
from sagafsm.core.turn import Fault, Turn
from sagafsm.definition import Transition
from sagafsm.errors import BadData


def with_results(turn: Turn, data: str, transition: Transition, calls: list[CallRecord]) -> str:
    """`data` with the results of these calls in the transition's `into` field."""
    assert transition.into is not None
    values = turn.machine.values
    texts = ["null" if call.result is None else values[call.result] for call in calls]
    try:
        if lost := next((call.lost_result for call in calls if call.lost_result), None):
            raise BadData(lost)
        return with_values(turn, data, transition, texts)
    except BadData as error:
        culprit = _culprit(turn, transition, calls, texts)
        whose = f" of call {call_key(turn.machine.uid, culprit.number)}" if culprit else ""
        details = f"the result{whose} does not fit '{transition.into}': {error}"
        raise Fault(transition.name, "bad_result", details) from None


def with_values(turn: Turn, data: str, transition: Transition, texts: list[str]) -> str:
    """Raises `BadData`. People write a signal's payload, so there a misspelt field is one."""
    assert transition.into is not None
    value = f"[{','.join(texts)}]" if transition.each else texts[0]
    kind = turn.definition.data_type
    return codec.with_field(data, kind, transition.into, value, strict=transition.kind == "wait")


def _culprit(
    turn: Turn, transition: Transition, calls: list[CallRecord], texts: list[str]
) -> CallRecord | None:
    kind = codec.field_types(turn.definition.data_type)[transition.into or ""]
    for call, text in zip(calls, texts, strict=True):
        if call.lost_result:
            return call
        try:
            codec.decode_result(f"[{text}]" if transition.each else text, kind)
        except BadData:
            return call
    return None
