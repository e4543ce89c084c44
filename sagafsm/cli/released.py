"""Reads released definitions: a file or a folder that `render -f json` wrote."""

from pathlib import Path
from typing import get_args

import attrs

from sagafsm.definition import Compensation, Definition, Transition
from sagafsm.definition.model import Kind
from sagafsm.definition.serialization import all_from_json
from sagafsm.dsl.options import RULES
from sagafsm.errors import BadData


def released_files(path: Path) -> list[Path]:
    files = sorted(path.glob("*.json")) if path.is_dir() else [path]
    if not files:
        raise BadData(f"{path} holds no .json file; write them with `sagafsm render -f json`.")
    return files


def read_released(file: Path) -> list[Definition]:
    try:
        sagas = all_from_json(file.read_bytes())
        for saga in (member for each in sagas for member in each.family()):
            _require_sound(saga)
    except OSError as error:
        raise BadData(f"{file} cannot be read: {error.strerror}.") from None
    except BadData as error:
        raise BadData(f"{file} cannot be compared with: {error}.") from None
    return sagas


def _require_sound(saga: Definition) -> None:
    """Refuse what no class could have given, as after a merge or an edit by hand."""
    transitions = [part for whole in saga.transitions for part in (whole, *whole.members)]
    undos = [each.compensation for each in transitions if each.compensation]
    parts: list[Definition | Transition | Compensation] = [saga, *transitions, *undos]
    for part in parts:
        for field in attrs.fields(type(part)):
            value = getattr(part, field.name)
            if field.name in RULES and value != field.default and not RULES[field.name][0](value):
                raise BadData(f"'{part.name}' has {field.name}={value!r:.80}")
    texts = [saga.description, *(text for each in saga.states for text in (each.name, each.label))]
    if not all(isinstance(each, str) for each in texts):
        raise BadData(f"'{saga.name}' has a name or a label that is not text")
    for each in transitions:
        if each.kind not in get_args(Kind):
            raise BadData(f"'{each.name}' has the unknown kind {each.kind!r:.80}")
        states = [state for edge in each.edges for state in edge]
        for state in (
            *states,
            *(state for _, state in each.otherwise),
            *filter(None, [each.since]),
        ):
            if not isinstance(state, str) or state not in saga.nodes:
                raise BadData(f"'{each.name}' names the state {state!r:.80}, which is not there")
