"""Typed values to JSON text and back, exactly or not at all."""

import copy
import dataclasses
import functools
import typing
from collections.abc import Collection
from typing import Any

import attrs
import cattrs
import msgspec

from sagafsm import limits
from sagafsm.codec import read, write
from sagafsm.codec.compare import differences
from sagafsm.codec.write import stored_name as stored_name
from sagafsm.errors import BadData

_read = msgspec.json.Decoder().decode
_read_exactly = msgspec.json.Decoder(float_hook=read.Number).decode
_TOO_DEEP = f"it nests deeper than the limit of {limits.NESTING} levels; flatten it"


class Verbatim(str):
    """JSON text that `parse` has accepted, and that `encode` passes on with every digit."""


def encode(value: object) -> str:
    """The JSON text of a value. Raises `BadData` if there is none within the limits."""
    if type(value) is Verbatim:
        return str(value).strip()
    try:
        plain = write.unstructure(value)
        raw = msgspec.json.encode(plain)
    except RecursionError:
        raise BadData(_TOO_DEEP) from None
    except (TypeError, ValueError) as error:
        raise BadData(str(error)) from None
    _check_size(len(raw))
    if raw.count(b"[") + raw.count(b"{") > limits.NESTING:
        _check_nesting(plain)
    return raw.decode()


def decode(text: str, kind: Any = Any) -> Any:
    """Read text that `encode` wrote. Fields that `kind` lacks are skipped."""
    plain = _read(text)
    return plain if kind is Any else structure(plain, kind, strict=False)


def decode_result(text: str, kind: Any) -> Any:
    """As `decode`, but an object with none of its class's fields is `BadData`."""
    plain = _read(text)
    return plain if kind is Any else _structure_result(plain, kind)


def parse(text: str | bytes, kind: Any = Any, *, strict: bool = True) -> Any:
    """Read JSON from outside: within the limits, with 9.90 exact for a `Decimal`.

    With `strict`, a field that `kind` lacks is an error.
    """
    _check_size(len(text))
    try:
        plain = _read_exactly(text)
    except RecursionError:
        raise BadData(_TOO_DEEP) from None
    except ValueError as error:
        raise BadData(str(error)) from None
    _check_nesting(plain)
    return structure(plain, kind, strict=strict)


def structure(plain: object, kind: Any, *, strict: bool = True) -> Any:
    """Build a `kind` from plain JSON values. The error names each field that does not fit."""
    try:
        return (read.STRICT if strict else read.LENIENT).structure(plain, kind)
    except Exception as error:
        problems = cattrs.transform_error(error, "", read.describe_error)
        raise BadData("; ".join(map(_field_first, problems[:10]))) from None


def _structure_result(plain: object, kind: Any) -> Any:
    result = structure(plain, kind, strict=False)
    _refuse_empty(plain, result)
    return result


def _refuse_empty(plain: object, built: Any) -> None:
    """Raise if every key was skipped, because `built` then holds only defaults."""
    cls = type(built)
    if read.is_model(cls) and built.__pydantic_root_model__:
        _refuse_empty(plain, built.root)
    elif isinstance(plain, list) and isinstance(built, Collection):
        for pair in zip(plain, built, strict=False):
            _refuse_empty(*pair)
    elif isinstance(plain, dict) and isinstance(built, dict):
        if plain and not built:
            raise BadData("it has none of the fields of its TypedDict")
        for key in plain.keys() & built.keys():
            _refuse_empty(plain[key], built[key])
    elif isinstance(plain, dict) and is_record(cls):
        fields = read.accepted_keys(cls)
        if fields and all(keys.isdisjoint(plain) for keys in fields.values()):
            raise BadData(f"it has none of the fields of {cls.__name__}: {', '.join(fields)}")


def is_record(kind: Any) -> bool:
    """Whether `kind` is an attrs class, a dataclass or a pydantic model."""
    return read.has_fields(kind) or read.is_model(kind)


@functools.cache
def field_types(kind: Any) -> dict[str, Any]:
    """The fields of a record type. Raises `NameError` for an annotation that cannot be found."""
    if read.is_model(kind):
        return {name: field.annotation for name, field in read.model_fields(kind).items()}
    cls = typing.get_origin(kind) or kind
    try:
        hints = typing.get_type_hints(cls)
    except (AttributeError, SyntaxError, TypeError) as error:
        raise NameError(str(error)) from None
    return {name: hints.get(name, Any) for name in read.field_names(cls)}


def with_field(data: str, kind: Any, field: str, value: str, *, strict: bool = False) -> str:
    """`data` with one field set to `value`, all as JSON text. The type's validators run.

    With `strict`, an unknown field in `value` is an error. Without, `value` is read as a result.
    """
    record, wanted = parse(data, kind), field_types(kind)[field]
    fitted = parse(value, wanted) if strict else _structure_result(parse(value), wanted)
    try:
        if attrs.has(type(record)):
            argument = attrs.fields_dict(type(record))[field].alias or field
            record = attrs.evolve(record, **{argument: fitted})
        elif dataclasses.is_dataclass(record) and not isinstance(record, type):
            record = dataclasses.replace(record, **{field: fitted})
        else:
            record = copy.copy(record)
            record.__dict__[field] = fitted
    except Exception as error:
        raise BadData(f"{field}: {error}") from None
    text = encode(record)
    require_stable(record, text, kind)
    return text


def require_stable(value: object, text: str, kind: Any) -> None:
    """Raises `BadData` unless `text`, the JSON of `value`, gives the same at every reading."""
    first = structure(_read(text), kind)
    if first == value:
        return
    # The first reading may tidy a value, as from 5 to Decimal(5). No later one may change it.
    for path, before, after in differences(value, first):
        if is_record(type(before)) and is_record(type(after)):
            raise BadData(
                f"field '{path}': a {type(before).__name__} would come back as a "
                f"{type(after).__name__}; annotate a union of classes that differ in a field"
            )
    for path, _, _ in differences(first, decode(encode(first), kind)):
        raise BadData(
            f"field '{path}': it changes each time that the data is read back; do that "
            "computation before the saga, not in a converter, validator or init=False field"
        )


def same(first: str, second: str) -> bool:
    """Whether two JSON texts hold the same value, in whatever order their keys are."""
    if first == second:
        return True
    one, other = (msgspec.json.encode(_read(text), order="sorted") for text in (first, second))
    return one == other


def with_defaults(text: str, kind: Any, known: str | None = None) -> str:
    """Stored data with a value for each field that it lacks, from `known` or else its default."""
    plain = _read(text)
    filled = _filled(plain, _read(encode(decode(text, kind))), _read(known or "null"))
    return text if filled == plain else encode(filled)


def _filled(plain: Any, whole: Any, known: Any) -> Any:
    if type(plain) is type(whole) is list and len(plain) == len(whole):
        known = known if type(known) is list and len(known) == len(plain) else [None] * len(plain)
        return list(map(_filled, plain, whole, known))
    if type(plain) is type(whole) is dict:
        known = known if type(known) is dict else {}
        return plain | {
            key: _filled(plain[key], item, known.get(key)) if key in plain else known.get(key, item)
            for key, item in whole.items()
        }
    return plain


def same_input(stored: str, data: object, kind: Any) -> bool:
    """Whether starting again with `data` is the same start as the stored input."""
    try:
        return same(encode(decode(stored, kind)), encode(parse(encode(data), kind)))
    except BadData:
        return False


def _field_first(problem: str) -> str:
    """Rewrite cattrs' "message @ .path" so that the field comes first."""
    message, _, path = problem.rpartition(" @ ")
    return f"field '{path.lstrip('.')}': {message}" if path else message


def _check_size(size: int) -> None:
    if size > limits.PAYLOAD_BYTES:
        raise BadData(
            f"it is {size:,} bytes as JSON, over the limit of {limits.PAYLOAD_BYTES:,}; "
            "keep large content elsewhere and pass a reference"
        )


def _check_nesting(plain: object) -> None:
    level = [plain]
    for _ in range(limits.NESTING + 1):
        nested = [value for value in level if isinstance(value, dict | list)]
        if not nested:
            return
        level = [
            item for value in nested for item in (value.values() if type(value) is dict else value)
        ]
    raise BadData(_TOO_DEEP)
