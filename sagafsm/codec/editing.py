"""Makes the text of an instance's data: from its input, and with one field changed."""

import re
from typing import Any

import msgspec

from sagafsm.codec import compare, fast, kinds, loading, misfit, read, reading, releases, write
from sagafsm.codec.misfit import Misfit
from sagafsm.codec.records import Adapter, Values, adapter_of

_split = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
"""Gives the JSON of each field, without reading what is inside."""

_WHOLE_FRACTION = re.compile(r"\.0[,}\]]")


def as_input(data: object, kind: Any) -> str:
    """The text to store for `data`, which is a `kind` or plain values. Raises `BadData`."""
    if type(data) is not adapter_of(kind).cls:
        data = _built_from(data, kind)
    text = write.to_text(data)
    compare.require_stable(data, text, kind)
    if "." in text and _WHOLE_FRACTION.search(text) and not fast.reads(text, kind):
        return _with_whole_numbers(text, kind)
    return text


def _built_from(data: object, kind: Any) -> Any:
    if isinstance(data, loading.Verbatim):
        return reading.parse(data, kind)
    text = write.to_text(data)
    if fast.has_just_its_fields(text, kind):
        return reading.decode(text, kind)
    return reading.structure(loading.load(text), kind)


def _with_whole_numbers(text: str, kind: Any) -> str:
    """The text with 2 in place of each 2.0 that is read as an `int`."""

    def tidied(given: Any, typed: Any) -> Any:
        if type(given) is type(typed) is dict:
            return {key: tidied(item, typed.get(key)) for key, item in given.items()}
        if type(given) is type(typed) is list and len(given) == len(typed):
            return list(map(tidied, given, typed))
        return typed if type(given) is float and type(typed) is int and given == typed else given

    typed = write.to_text(reading.restore(text, kind))
    return text if typed == text else write.to_text(tidied(*map(loading.load, (text, typed))))


def with_field(
    data: str, kind: Any, field: str, value: str, *, strict: bool = False, judge: bool = True
) -> str:
    """`data` with one field set to `value`, all as JSON text. Raises `BadData`.

    Validators judge the value, unless `judge` is false. They do not judge what `data` held before,
    and the fields that `kind` lacks are kept. With `strict`, an unknown field in `value` is an
    error. Without, `value` is read as a result.
    """
    adapter = adapter_of(kind)
    plain = loading.load_outside(value)
    fitted = read.field_reader(adapter, field, read.Mode(strict, judge))(plain)
    if not strict:
        reading.refuse_empty(plain, fitted)
    loading.check_nesting([plain])
    if not adapter.is_independent(field):
        return _rebuilt(data, adapter, field, (plain, fitted), judge)
    return _assigned(data, adapter, field, fitted)


def _assigned(data: str, adapter: Adapter, field: str, fitted: Any) -> str:
    """`with_field` for a value that the class takes as it is, and that changes no other field."""
    text = write.to_text(fitted)
    try:
        compare.require_stable(fitted, text, adapter.fields[field].kind, read.STORED)
    except Misfit as error:
        raise error.inside(f".{field}") from None
    return _spliced(data, adapter, field, text)


def _rebuilt(data: str, adapter: Adapter, field: str, value: tuple[Any, Any], judge: bool) -> str:
    """`with_field` for a class with code of its own, which may refuse or change any field."""
    plain, fitted = value
    old = reading.restore(data, adapter.kind)
    values = adapter.values_of(old)
    is_plain_class = adapter.suits_msgspec and kinds.has_fields(adapter.kind)
    before = _snapshot(values | {field: fitted}) if is_plain_class else None
    if adapter.own_forms:
        # These fields are not built from the values that they hold, so the record is read afresh.
        whole = plain if adapter.is_root else loading.load(data) | {adapter.keys[field]: plain}
        record, errors = read.attempt(adapter, whole)
    else:
        record, errors = read.build(adapter, values | {field: fitted})
    if errors and judge:
        _, earlier = read.attempt(adapter, loading.load(data))
        new = {name: errors[name] for name in errors if name == field or name not in earlier}
        if new:
            raise misfit.of_validators(adapter, values | {field: fitted}, new)
    if _changed(adapter, values, record) <= {field} and not (
        adapter.is_root or adapter.has_own_writing
    ):
        now = adapter.values_of(record)
        if before and now[field] is fitted and _snapshot(now) == before:
            # The class has only looked, so the rest need not be read again.
            return _assigned(data, adapter, field, fitted)
        text = _spliced(data, adapter, field, releases.field_text(record, field))
    else:
        text = _with_other_fields_kept(record, data, old, field)
    compare.require_stable(record, text, adapter.kind, read.STORED)
    return text


def _snapshot(values: Values) -> bytes | None:
    """Bytes that differ after a change in place, as by `append`. None if there can be none.

    They are never stored, so msgspec may write them, which is several times faster than `write`.
    """
    try:
        return msgspec.msgpack.encode(values, enc_hook=write.unstructure)
    except Exception:
        return None


def _changed(adapter: Adapter, values: Values, record: Any) -> set[str]:
    now = adapter.values_of(record)
    return {
        name for name in adapter.keys if now[name] is not values[name] and now[name] != values[name]
    }


def _with_other_fields_kept(record: Any, data: str, old: Any, field: str) -> str:
    """The JSON of the record, and the unknown fields that `old` had in `data`, outside `field`."""
    before, plain = loading.load(data), loading.load(write.to_text(record))
    if type(before) is dict:
        before.pop(adapter_of(type(old)).keys[field], None)
    releases.keep_unknown_fields(old, before, plain)
    return write.to_text(plain)


def _spliced(data: str, adapter: Adapter, field: str, text: str) -> str:
    """`data` with other JSON for one field. The rest is copied without being read."""
    return write.to_text(_split(data) | {adapter.keys[field]: msgspec.Raw(text)})


def with_field_as_in(data: str, original: str, kind: Any, field: str) -> str:
    """`data` with one field as it is in `original`, or without it if that lacks it."""
    fields, before, key = _split(data), _split(original), adapter_of(kind).keys[field]
    if key in before:
        fields[key] = before[key]
    else:
        fields.pop(key, None)
    return write.to_text(fields)
