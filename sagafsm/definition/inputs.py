"""A new instance's input, checked before anything is stored."""

from sagafsm import codec
from sagafsm.codec.schema import describe_type
from sagafsm.definition import Definition
from sagafsm.errors import BadData


def input_text(definition: Definition, data: object) -> str:
    """The JSON of `data`, which is the saga's data type or plain values that fit it."""
    kind = definition.data_type
    try:
        return codec.as_input(data, kind)
    except BadData as error:
        start = f"The input of saga '{definition.name}' is not a valid {describe_type(kind)}"
        raise BadData(f"{start}: {error}.") from None
