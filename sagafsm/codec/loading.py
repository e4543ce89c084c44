"""JSON text as plain values, within the limits."""

from typing import Any

import msgspec

from sagafsm import limits
from sagafsm.codec import zones
from sagafsm.codec.scalars import Number
from sagafsm.errors import BadData

TOO_DEEP = f"it nests deeper than the limit of {limits.NESTING} levels; flatten it"

_decode = msgspec.json.Decoder().decode
_decode_exactly = msgspec.json.Decoder(float_hook=Number).decode


class Verbatim(str):
    """JSON text that `parse` has accepted, and that `encode` passes on with every digit."""


def load(text: str, decode: Any = _decode) -> Any:
    """The values of text that the codec wrote, with a `Zoned` for each moment in a named zone."""
    if zones.are_in(text):
        return zones.marked(decode(zones.without(text)), decode(text))
    return decode(text)


def load_outside(text: str | bytes) -> Any:
    """As `load`, for text from anywhere, with a `Number` for each fraction. Raises `BadData`."""
    check_size(len(text))
    try:
        plain = load(str(text), _decode_exactly) if isinstance(text, str) else _decode_exactly(text)
    except RecursionError:
        raise BadData(TOO_DEEP) from None
    except ValueError as error:
        raise BadData(str(error)) from None
    check_nesting(plain)
    return plain


def check_size(size: int) -> None:
    if size > limits.PAYLOAD_BYTES:
        raise BadData(
            f"it is {size:,} bytes as JSON, over the limit of {limits.PAYLOAD_BYTES:,}; "
            "keep large content elsewhere and pass a reference"
        )


def check_nesting(plain: object) -> None:
    level = [plain]
    for _ in range(limits.NESTING + 1):
        nested = [value for value in level if isinstance(value, dict | list)]
        if not nested:
            return
        level = [
            item for value in nested for item in (value.values() if type(value) is dict else value)
        ]
    raise BadData(TOO_DEEP)
