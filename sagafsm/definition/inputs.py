"""A new instance's input, checked before anything is stored."""

from sagafsm import codec, limits
from sagafsm.codec import indexing
from sagafsm.codec.schema import describe_type
from sagafsm.definition import Definition
from sagafsm.definition.indexes import indexed_fields
from sagafsm.errors import BadData


def input_text(definition: Definition, data: object) -> str:
    """The JSON of `data`, which is the saga's data type or plain values that fit it."""
    kind = definition.data_type
    try:
        text = codec.as_input(data, kind)
    except BadData as error:
        start = f"The input of saga '{definition.name}' is not a valid {describe_type(kind)}"
        raise BadData(f"{start}: {error}.") from None
    if definition.index and (found := indexing.too_long(text, indexed_fields(definition))):
        raise BadData(
            f"The input of saga '{definition.name}' has {found[1]:,} characters in the indexed "
            f"field '{found[0]}'; use at most {limits.INDEXED_LENGTH}, or take it out of index=."
        )
    return text
