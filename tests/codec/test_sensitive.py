"""Sensitive values are found at any depth of a type, and masked in its JSON."""

import dataclasses
from typing import Annotated, Generic, NamedTuple, NewType, NotRequired, TypedDict, TypeVar

import attrs
import pydantic
import pytest
from typing_extensions import TypeAliasType

from sagafsm import Sensitive
from sagafsm.codec import sensitive
from sagafsm.definition.serialization import from_json, to_json
from tests.choreography.peers import Relay
from tests.support.secrets import Pay

Pin = Annotated[str, Sensitive]
T = TypeVar("T")


@attrs.define
class Card:
    pin: Pin
    owner: str


class Login(pydantic.BaseModel):
    password: pydantic.SecretStr = pydantic.Field(alias="pass")
    pin: Pin = ""
    user: str = ""


@dataclasses.dataclass
class Box(Generic[T]):
    item: T


@dataclasses.dataclass
class Tree:
    pin: Pin
    branches: "list[Tree]"


@dataclasses.dataclass
class PlainTree:
    branches: "list[PlainTree]"


class Entry(TypedDict):
    pin: NotRequired[Pin]
    name: str


class Pair(NamedTuple):
    pin: Pin


@pytest.mark.parametrize(
    ("kind", "text"),
    [
        (Card, '{"pin":S,"owner":"ann"}'),
        (Login, '{"pass":S,"pin":S,"user":"ann"}'),
        (list[Card], '[{"pin":S,"owner":"ann"},{"pin":S}]'),
        (dict[str, list[pydantic.SecretBytes]], '{"a":[S,S],"b":[]}'),
        (Box[dict[Pin, int]], '{"item":S}'),
        (list[Card | int | None], '[{"pin":S},1.10,null,12345678901234567890123]'),
        (Box[Pin | None], '{"item":S}'),
        (Box[Annotated[int, Sensitive()]], '{"item":S}'),
        (Box[pydantic.Secret[int]], '{"item":S}'),
        (Box[NewType("Code", Pin)], '{"item":S}'),
        (TypeAliasType("Cards", tuple[Card, ...]), '[{"pin":S,"owner":"ann"}]'),
        (pydantic.RootModel[list[Pin]], "[S]"),
        (Entry, '{"pin":S,"name":"ann"}'),
        (Pair, "[S]"),
        (Tree, '{"pin":S,"branches":[S]}'),
        (PlainTree, '{"branches":[{"branches":[]}]}'),
    ],
)
def test_only_what_is_sensitive_is_masked(kind, text):
    masked = sensitive.masked(text.replace("S", '{"a":"secret"}'), sensitive.paths_of(kind))
    assert masked == text.replace("S", f'"{sensitive.MASK}"')


def test_a_definitions_json_keeps_the_paths_if_there_are_any():
    text = to_json(Pay.definition)
    assert sensitive.paths_of(from_json(text).data_type) == (("card",), ("code",), ("token",))
    assert to_json(from_json(text)) == text
    assert "sensitive" not in to_json(Relay.definition)
