"""Data that another release of the application stored, whose classes have other fields.

Each function here walks a value together with the plain JSON values that it was read from. The
value says which class each object has, and the JSON says which fields were really there.
"""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import date, datetime, time
from typing import Any

from sagafsm.codec import compare, fast, kinds, loading, read, reading, write
from sagafsm.codec.misfit import Misfit
from sagafsm.codec.records import Adapter, Field, adapter_of
from sagafsm.errors import BadData

_ABSENT: Any = object()

Path = tuple[str | int, ...]
"""The keys and indexes that lead to a place in JSON."""


def with_defaults(text: str, kind: Any, known: str | None = None) -> str:
    """Stored data with a value for each field, at any depth, that it lacks.

    The value comes from the JSON text `known` where that has the field, and is otherwise the
    default. Raises `BadData` if `kind` cannot read the text, by type or by a constant bound.
    """
    if fast.has_just_its_fields(text, kind) and _passes_its_validators(text, kind):
        return text
    plain, is_changed = loading.load(text), False
    earlier = loading.load(known) if known else None
    for path, record, fields in list(_records(read.reader(kind, read.STORED)(plain), plain)):
        for field in _adapter(record).fields.values():
            value = getattr(record, field.name)
            if _adapter(record).is_root or field.key_in(fields):
                _require_bounds(field, value, path)
            else:
                found = _at(earlier, (*path, field.key))
                if found is _ABSENT:
                    found = loading.load(field_text(record, field.name))
                fields[field.key] = found
                is_changed = True
    return write.to_text(plain) if is_changed else text


def _passes_its_validators(text: str, kind: Any) -> bool:
    """Bounds are validators too, so data that passes all of those is within its bounds."""
    try:
        reading.from_text(text, kind, read.JUDGED, is_own_text=True)
    except BadData:
        return False
    return True


def _require_bounds(field: Field, value: Any, path: Path) -> None:
    for bound in field.bounds:
        if not bound.holds_for(value):
            steps = (f".{each}" if type(each) is str else f"[{each}]" for each in _shown(path))
            raise Misfit((f"{''.join(steps)}.{field.name}", bound.complaint(field.name)))


class _Key(str):
    """In a path, the key of a dict. It is a value, so a message must not quote it."""


def _shown(path: Path) -> Iterator[str | int]:
    return (_Key("...") if isinstance(each, _Key) else each for each in path)


def field_text(record: Any, name: str) -> str:
    """The JSON of one field of a record. Raises `BadData`."""
    adapter = _adapter(record)
    if name not in adapter.own_forms:
        with suppress(BadData):  # It may hold a value that only pydantic can write.
            return write.to_text(getattr(record, name))
    return write.to_text(loading.load(write.to_text(record))[adapter.keys[name]])


def _adapter(record: Any) -> Adapter:
    return adapter_of(type(record))


def _at(plain: Any, path: Path) -> Any:
    for step in path:
        fits = type(plain) is (list if type(step) is int else dict)
        if not fits or step not in (range(len(plain)) if type(step) is int else plain):
            return _ABSENT
        plain = plain[step]
    return plain


def _records(value: Any, plain: Any, path: Path = ()) -> Iterator[tuple[Path, Any, Any]]:
    """Each record in a value, with its place and the JSON that it was read from."""
    if kinds.is_record(type(value)) and (type(plain) is dict or _adapter(value).is_root):
        adapter = _adapter(value)
        if not adapter.has_own_writing or not adapter.unknown_keys(plain):
            yield path, value, plain
    for step, inner, inner_plain in _parts(value, plain):
        if type(inner_plain) in (dict, list):
            yield from _records(inner, inner_plain, (*path, *step))


def _parts(value: Any, plain: Any) -> Iterator[tuple[Path, Any, Any]]:
    """What is directly inside a value, with the step to it and its JSON."""
    if kinds.is_record(type(value)):
        adapter = _adapter(value)
        if adapter.is_root:
            yield (), value.root, plain
        elif type(plain) is dict:
            for name in adapter.keys:
                if key := adapter.key_in(plain, name):
                    yield (key,), getattr(value, name), plain[key]
    elif type(plain) is dict and isinstance(value, Mapping):
        # A TypedDict may have skipped keys. Any other mapping has them all, in their order.
        keys = list(value) if value.keys() <= plain.keys() else list(plain)
        for key, item in zip(keys, value.values(), strict=False):
            yield (_Key(key),), item, plain[key]
    elif type(plain) is list and isinstance(value, set | frozenset):
        yield from _set_parts(value, plain)
    elif type(plain) is list and kinds.is_array(type(value)) and len(value) == len(plain):
        for index, pair in enumerate(zip(value, plain, strict=True)):
            yield (index,), *pair


def _set_parts(items: Any, plain: list[Any]) -> Iterator[tuple[Path, Any, Any]]:
    """A set has lost the order of its JSON, so each of its records is read again."""
    classes = {type(item) for item in items}
    if len(classes) == 1 and kinds.is_record(cls := classes.pop()):
        for index, each in enumerate(plain):
            yield (index,), read.reader(cls, read.STORED)(each), each


def _unknown_keys(record: Any, plain: Any) -> list[str]:
    adapter = _adapter(record)
    return [] if adapter.is_root or adapter.allows_extras else adapter.unknown_keys(plain)


def with_unknown_fields(payloads: list[Any], data: Any, text: str, kind: Any) -> list[Any]:
    """Payloads that were made from `data`, with the fields that their records had in `text`.

    Such a record is one of the data's own objects. A changed copy has only its class's fields.
    """
    if fast.has_just_its_fields(text, kind):
        return payloads
    unknown = {
        id(record): {key: fields[key] for key in keys}
        for _, record, fields in _records(data, loading.load(text))
        if (keys := _unknown_keys(record, fields))
    }

    def completed(payload: Any) -> Any:
        plain = loading.load(write.to_text(payload))
        for _, record, fields in list(_records(payload, plain)):
            if id(record) in unknown:
                fields.update(unknown[id(record)])
        return plain

    return list(map(completed, payloads)) if unknown else payloads


def keep_unknown_fields(record: Any, old: Any, new: Any) -> None:
    """Copy the fields that `record` did not read from `old` to the same places in `new`."""
    for path, inner, fields in _records(record, old):
        if type(target := _at(new, path)) is dict:
            target.update({key: fields[key] for key in _unknown_keys(inner, fields)})


def same_input(stored: str, data: object, kind: Any) -> bool:
    """Whether starting again with `data`, a record or plain values, is the same as `stored`.

    A field that only one of them has must have its default in that one, or a generated default.
    """
    try:
        text = str(data) if isinstance(data, loading.Verbatim) else write.to_text(data)
        if compare.same(stored, text):
            return True
        old, new = loading.load(stored), loading.load_outside(text)
        restore = read.reader(kind, read.STORED)
        before, given = restore(old), restore(new)
    except BadData:
        return False
    _drop_generated(data, new)
    return _is_same(before, old, given, new)


def _drop_generated(data: Any, plain: Any) -> None:
    """Take out the defaults that were filled in. Only a pydantic model knows which they are."""
    for _, record, fields in list(_records(data, plain)):
        if kinds.is_model(type(record)) and not _adapter(record).is_root:
            for field in _adapter(record).fields.values():
                if field.name not in record.model_fields_set and _is_untouched(record, field):
                    fields.pop(field.key, None)


def _is_untouched(model: Any, field: Field) -> bool:
    """Whether an unset field holds its default. One that was changed in place is unset too."""
    value = getattr(model, field.name)
    if field.factory:
        return _could_be_made(value, field.factory(), field.factory())
    takes_other_fields = type(model).model_fields[field.name].default_factory is not None
    return takes_other_fields and _contents(value) is None


def _could_be_default(value: Any, adapter: Adapter, field: Field, plain: Any) -> bool:
    """Whether a field that `plain` lacks could have been given `value`, as an id or a timestamp is.

    The record is read twice, because a validator or `__post_init__` may make up a value too.
    """
    restore = read.reader(adapter.kind, read.STORED)
    try:
        one, other = (getattr(restore(plain), field.name) for _ in range(2))
    except BadData:
        return False
    is_constant = not field.factory and not any(compare.differences(one, other))
    return not is_constant and _could_be_made(value, one, other)


def _could_be_made(value: Any, one: Any, other: Any) -> bool:
    """Whether `value` agrees with two samples of a default wherever they are not generated."""
    parts, first, second = map(_contents, (value, one, other))
    if first is not None and second is not None and first.keys() == second.keys():
        if parts is None or parts.keys() != first.keys():
            return False
        return all(_could_be_made(parts[key], first[key], second[key]) for key in parts)
    is_generated = isinstance(one, date | time) or any(compare.differences(one, other))
    return is_generated or not any(compare.differences(value, one))


def _contents(value: Any) -> Mapping[Any, Any] | None:
    """What is in a record, a mapping or a list, by name, key or index. None for anything else."""
    if kinds.is_record(type(value)):
        return _adapter(value).values_of(value)
    if isinstance(value, list | tuple):
        return dict(enumerate(value))
    return value if isinstance(value, Mapping) else None


def _is_same(before: Any, old: Any, given: Any, new: Any) -> bool:
    """Whether the stored value `before` and the `given` one agree. Each comes with its JSON."""
    if type(before) is type(given) and not isinstance(before, set | frozenset):
        are_objects = type(old) is type(new) is dict
        if are_objects and kinds.is_record(type(before)) and not _adapter(before).is_root:
            return _is_same_record(before, old, given, new)
        olds = {step: rest for step, *rest in _parts(before, old)}
        news = {step: rest for step, *rest in _parts(given, new)}
        if olds and olds.keys() == news.keys():
            return all(_is_same(*olds[step], *news[step]) for step in olds)
    if isinstance(before, set | frozenset) and before == given:
        # A record's `==` may leave out a field, so each is compared with its equal.
        equals = {item: item for item in given}
        return not any(any(compare.differences(item, equals[item])) for item in before)
    if isinstance(before, datetime) and isinstance(given, datetime) and before.tzinfo:
        # In the hour that the clocks repeat, `==` takes the first 02:30 for the second.
        one, other = ((each.timestamp(), each.microsecond) for each in (before, given))
        return given.tzinfo is not None and one == other
    return bool(before == given) and isinstance(before, bool) == isinstance(given, bool)


def _is_same_record(before: Any, old: Any, given: Any, new: Any) -> bool:
    adapter = _adapter(before)
    for name, field in adapter.fields.items():
        old_key, new_key = field.key_in(old), field.key_in(new)
        one, other = getattr(before, name), getattr(given, name)
        if old_key and new_key:
            is_same = _is_same(one, old[old_key], other, new[new_key])
        elif old_key and field.factory is type(other) and kinds.is_record(type(other)):
            is_same = _is_same(one, old[old_key], other, {})
        else:
            present, lacking = (one, new) if old_key else (other, old)
            is_same = not any(compare.differences(one, other)) or _could_be_default(
                present, adapter, field, lacking
            )
        if not is_same:
            return False
    extras = adapter.unknown_keys(new) + (
        adapter.unknown_keys(old) if adapter.allows_extras else []
    )
    return all(old.get(key, _ABSENT) == new.get(key, _ABSENT) for key in extras)
