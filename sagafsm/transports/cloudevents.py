"""The CloudEvents 1.0 envelope, in structured JSON. It knows nothing of what it carries."""

from typing import Annotated, Literal, TypeVar

import msgspec

from sagafsm import limits
from sagafsm.errors import BadData

T = TypeVar("T")

CONTENT_TYPE = "application/cloudevents+json"
MESSAGE_BYTES = 2 * limits.PAYLOAD_BYTES + 1024 * 1024
"""The largest message. It has room for a compensation, which has both a payload and a result."""
ABSENT = msgspec.Raw()
"""The value of a JSON field that was left out, which differs from `null`."""
BYTE_ORDER_MARK = b"\xef\xbb\xbf"

_Filled = Annotated[str, msgspec.Meta(min_length=1)]
_encode = msgspec.json.Encoder().encode


class Envelope(msgspec.Struct, omit_defaults=True, gc=False):
    """An event whose data is not read yet. Attributes that are not named here are skipped."""

    specversion: Literal["1.0"]
    id: _Filled
    source: _Filled
    type: _Filled
    subject: str | None = None
    datacontenttype: str | None = None
    traceparent: str | None = None
    tracestate: str | None = None
    data: msgspec.Raw = ABSENT


def media_type(header: str | None) -> str:
    """A Content-Type without its parameters."""
    return (header or "").partition(";")[0].strip().lower()


def wrap(
    type: str,
    id: str,
    source: str,
    data: object,
    *,
    subject: str | None = None,
    traceparent: str | None = None,
    tracestate: str | None = None,
) -> bytes:
    """An event as bytes. JSON text inside `data` stays exact if it is given as `msgspec.Raw`."""
    envelope = Envelope(
        specversion="1.0",
        id=id,
        source=source,
        type=type,
        subject=subject,
        datacontenttype="application/json",
        traceparent=traceparent,
        tracestate=tracestate,
        data=msgspec.Raw(_encode(data)),
    )
    return _encode(envelope)


def unwrap(body: bytes, type: str, kind: type[T]) -> tuple[Envelope, T]:
    """An event of this type, and its data as a `kind`. Raises `BadData` with the reason."""
    envelope = envelope_of(body)
    if envelope.type != type:
        raise BadData(f"unknown: its type is {envelope.type[:100]!r}, not '{type}'")
    return envelope, data_of(envelope, kind)


def envelope_of(body: bytes) -> Envelope:
    if len(body) > MESSAGE_BYTES:
        raise BadData(f"oversized: {len(body):,} bytes, over the limit of {MESSAGE_BYTES:,}")
    return _decode(body.removeprefix(BYTE_ORDER_MARK), Envelope, "not a CloudEvent in UTF-8 JSON")


def data_of(envelope: Envelope, kind: type[T]) -> T:
    if not envelope.data:
        raise BadData("malformed: it has no `data`; send JSON there, not in `data_base64`")
    return _decode(envelope.data, kind, "its `data` does not fit")


def _decode(text: bytes | msgspec.Raw, kind: type[T], problem: str) -> T:
    try:
        return msgspec.json.decode(text, type=kind)
    except RecursionError:
        raise BadData("malformed: it nests too deeply") from None
    except (msgspec.DecodeError, ValueError) as error:
        raise BadData(f"malformed: {problem}: {limits.printable(str(error)[:200])}") from None
