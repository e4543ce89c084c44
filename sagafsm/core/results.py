"""Puts the results of steps, and the payloads of signals, into the data."""

import re

from sagafsm import codec
from sagafsm.core.decision import Decision, SagaFault
from sagafsm.core.keys import call_key, split_key
from sagafsm.core.records import CallRecord
from sagafsm.definition import Transition
from sagafsm.errors import BadData

BAD_RESULT = "bad_result"
_BLAME = re.compile(r"the result of call (\S+) ")


def with_results(
    decision: Decision, data: str, transition: Transition, steps: list[CallRecord]
) -> str:
    """`data` with these calls' results in the transition's `into` field. Raises `SagaFault`."""
    machine = decision.machine
    texts = ["null" if step.result is None else machine.values[step.result] for step in steps]
    try:
        if lost := next((step.lost_result for step in steps if step.lost_result), None):
            raise BadData(lost)
        return with_values(decision, data, transition, texts)
    except BadData as error:
        culprit = _first_misfit(decision, transition, steps, texts)
        whose = f" of call {call_key(machine.uid, culprit.number)}" if culprit else ""
        details = f"the result{whose} does not fit '{transition.into}': {error}"
        raise SagaFault(transition.name, BAD_RESULT, details) from None


def blamed_call(details: object) -> int | None:
    """The number of the call that the details of a fault from `with_results` name, if any."""
    match = _BLAME.match(details) if isinstance(details, str) else None
    key = split_key(match[1]) if match else None
    return key.number if key else None


def with_values(decision: Decision, data: str, transition: Transition, texts: list[str]) -> str:
    """`data` with these values in the transition's `into` field. Raises `BadData`."""
    assert transition.into is not None
    value = f"[{','.join(texts)}]" if transition.each else texts[0]
    # A service may add fields to its results. People write a signal's payload, so there an
    # unknown field is a misspelt one.
    is_strict = transition.kind == "wait"
    # On the way back the results only make a compensation's payload, which no validator may block.
    judge = decision.head.phase != "unwinding"
    kind = decision.definition.data_type
    return codec.with_field(data, kind, transition.into, value, strict=is_strict, judge=judge)


def _first_misfit(
    decision: Decision, transition: Transition, steps: list[CallRecord], texts: list[str]
) -> CallRecord | None:
    """The call whose result is to blame, so that an operator can give it a better one."""
    kind = codec.field_types(decision.definition.data_type)[transition.into or ""]
    for step, text in zip(steps, texts, strict=True):
        if step.lost_result:
            return step
        try:
            codec.decode_result(f"[{text}]" if transition.each else text, kind)
        except BadData:
            return step
    return None
