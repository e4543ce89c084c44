"""A definition as JSON, for stores, deploy gates and tools that lack the app's code."""

import json
from typing import Any

import attrs

from sagafsm import codec
from sagafsm.codec.schema import DataShape, shape_of
from sagafsm.codec.sensitive import SensitiveShape, paths_of
from sagafsm.definition import Compensation, Definition, Node, Retry, Transition
from sagafsm.definition.describe import Described, describe_function
from sagafsm.errors import BadData

FORMAT = 1
# These fields are not written as they are: they belong to the source code, not to the saga.
_LOCAL = ("line", "file", "flaws", "ignore", "data_type")
_FUNCTIONS = ("when", "send", "each", "after", "update")


def to_json(definition: Definition) -> str:
    """Byte-stable text. Functions become descriptions, and defaults are left out."""
    return json.dumps(_plain(definition), indent=2, ensure_ascii=False) + "\n"


def from_json(text: str | bytes) -> Definition:
    """A definition that can be drawn and compared, but not run."""
    return all_from_json(text)[0]


def all_from_json(text: str | bytes) -> list[Definition]:
    """The definitions in a text that holds one, or a list of them."""
    try:
        plain = json.loads(text)
        listed = plain if plain and type(plain) is list else [plain]
        return [_definition(each) for each in listed]
    except BadData:
        raise
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
        raise BadData(f"it is not a saga as `render -f json` writes it ({error})") from None


def _plain(value: Any) -> Any:
    """A definition, or any part of one, as plain JSON values."""
    if isinstance(value, tuple):
        return [_plain(item) for item in value]
    if not isinstance(value, Definition | Node | Transition | Compensation | Retry):
        return describe_function(value) if callable(value) else value
    plain = {
        field.name: _plain(getattr(value, field.name))
        for field in attrs.fields(type(value))
        if field.name not in _LOCAL and getattr(value, field.name) != field.default
    }
    if isinstance(value, Definition):
        shape = shape_of(value.data_type)
        data = attrs.asdict(shape, filter=lambda field, got: field.name != "parts" or bool(got))
        if paths := paths_of(value.data_type):
            data["sensitive"] = paths
        return {"format": FORMAT, **plain, "data": data}
    return plain


def _definition(plain: dict[str, Any]) -> Definition:
    if type(format := plain.pop("format")) is not int or format < FORMAT:
        raise ValueError("its format is not a version number")
    if format > FORMAT:
        raise BadData("it was written by a newer sagafsm; upgrade this one")
    data = plain.pop("data")
    if "lock" in plain:
        plain["lock"] = Described(plain["lock"])
    return Definition(
        data_type=codec.structure(data, SensitiveShape if "sensitive" in data else DataShape),
        states=tuple(Node(**state) for state in plain.pop("states")),
        transitions=tuple(map(_transition, plain.pop("transitions"))),
        index=tuple(plain.pop("index", ())),
        **plain,
    )


def _transition(plain: dict[str, Any]) -> Transition:
    fields = _call_fields(plain)
    for name in ("edges", "otherwise"):
        fields[name] = tuple((first, second) for first, second in plain.get(name, ()))
    fields["members"] = tuple(map(_transition, plain.get("members", ())))
    if "child" in plain:
        fields["child"] = _definition(plain["child"])
    if "compensation" in plain:
        fields["compensation"] = Compensation(**_call_fields(plain["compensation"]))
    return Transition(**fields)


def _call_fields(plain: dict[str, Any]) -> dict[str, Any]:
    """The fields of a transition or a compensation, with its functions and retry rebuilt."""
    functions = {
        name: Described(plain[name]) for name in _FUNCTIONS if type(plain.get(name)) is str
    }
    return {**plain, **functions, "retry": Retry(**plain.get("retry", {}))}
