"""Calls a saga's own functions: `when`, `send`, `each`, `after` and `update`.

They are the user's code, so whatever goes wrong in them makes one instance stuck, and no more.
"""

from collections.abc import Coroutine, Generator
from itertools import islice
from types import BuiltinMethodType, FunctionType, MethodType
from typing import Any, Literal

from sagafsm import codec, limits
from sagafsm.codec.updating import updated_text
from sagafsm.core.decision import Decision, SagaFault
from sagafsm.definition import Function, Transition
from sagafsm.errors import BadData
from sagafsm.messages import error_text

Option = Literal["when", "send", "each", "after", "update"]


def guard_passes(decision: Decision, transition: Transition) -> bool:
    if transition.when is None:
        return True
    return bool(evaluate(decision, transition.name, "when", transition.when, decision.machine.data))


def updated_data(decision: Decision, move: Transition) -> str | None:
    """The data after a move, or None if the move leaves it as it is."""
    if move.update is None:
        return None
    data = decision.machine.data
    text: str = evaluate(decision, move.name, "update", move.update, data)
    return None if text == data else text


def evaluate(decision: Decision, name: str, option: Option, function: Function, data: str) -> Any:
    """Call the function of the declaration `name` on a fresh copy of the data."""
    kind = decision.definition.data_type
    try:
        value = codec.restore(data, kind)
    except BadData as error:
        raise SagaFault(name, "bad_data", str(error)) from None
    try:
        result: Any = function(value)
        if option == "when":
            return _as_truth(result)
        if option == "each":
            result = _as_items(result)
    except Exception as error:
        raise SagaFault(name, f"{option}_raised", error_text(error)) from None
    if option == "after":
        return result
    if option == "update":
        try:
            return updated_text(result, value, data, kind)
        except BadData as error:
            raise SagaFault(name, "update_raised", str(error)) from None
    try:
        payloads = result if option == "each" else [result]
        payloads = codec.with_unknown_fields(payloads, value, data, kind)
    except BadData as error:
        raise SagaFault(name, "bad_payload", str(error)) from None
    return payloads if option == "each" else payloads[0]


def encode_payload(name: str, value: object) -> str:
    """A payload keeps its time zones for a child's sake. `Command` takes them out for others."""
    try:
        return codec.encode(value, with_zones=True)
    except BadData as error:
        raise SagaFault(name, "bad_payload", str(error)) from None


def _as_truth(verdict: object) -> bool:
    """A guard's answer. A method whose parentheses were forgotten would be true for ever."""
    if isinstance(verdict, Coroutine):
        verdict.close()
    if isinstance(verdict, Coroutine | Generator | MethodType | FunctionType | BuiltinMethodType):
        raise TypeError(f"when= gave a {type(verdict).__name__}; give True or False")
    return bool(verdict)


def _as_items(items: Any) -> list[object]:
    """The items of an `each`. One past the limit is enough to refuse an endless iterator."""
    if isinstance(items, str | bytes | dict):
        raise TypeError(f"each= must give a list of payloads, not a {type(items).__name__}")
    return list(islice(items, limits.EACH_ITEMS + 1))
