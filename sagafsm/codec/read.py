"""Builds typed values from plain JSON values.

This is the reading that defines what fits, and that explains what does not. `fast` gives the same
values for the common cases, and leaves all others to it.
"""

import collections
import collections.abc
import functools
import inspect
import typing
from datetime import timedelta
from typing import Any, NamedTuple

import msgspec

from sagafsm.codec import kinds, misfit, scalars
from sagafsm.codec.kinds import is_array as is_array
from sagafsm.codec.misfit import Misfit, expected
from sagafsm.codec.records import WHOLE, Adapter, Built, Values, adapter_of
from sagafsm.codec.scalars import Reader


class Mode(NamedTuple):
    """How much a reading asks of a value, beyond its type."""

    is_strict: bool
    """Whether a field that the class lacks is an error. Otherwise it is skipped."""
    judges: bool
    """Whether a validator that fails is an error. Otherwise the record is built without it."""
    in_model: bool = False
    """Whether pydantic will see the value, so that the types which only it knows can pass."""


STRICT = Mode(is_strict=True, judges=True)
JUDGED = Mode(is_strict=False, judges=True)
STORED = Mode(is_strict=False, judges=False)


@kinds.cached
def reader(kind: Any, mode: Mode) -> Reader:
    kind = kinds.unwrapped(kind)
    if kinds.is_union(kind):
        return _union_reader(kind, mode)
    if kinds.is_record(kind):
        return _RecordReader(adapter_of(kind), mode).read
    if kind is timedelta and mode.in_model:
        return scalars.read_model_duration
    if scalar := scalars.reader(kind):
        return scalar if mode.judges else scalars.forgiving(kind, scalar)
    if hasattr(kind, "get_secret_value") and kinds.arguments(kind):
        inner = reader(kinds.arguments(kind)[0], mode)
        return lambda value: kinds.class_of(kind)(inner(value))
    if kinds.is_typed_dict(kind):
        return _on_first_use(_typed_dict_reader, kind, mode)
    if kinds.is_mapping(kind) and not kinds.is_pydantic_scalar(kind):
        return _on_first_use(_mapping_reader, kind, mode)
    if kinds.is_array(kind) and not kinds.is_pydantic_scalar(kind):
        return _on_first_use(_array_reader, kind, mode)
    if mode.in_model or kinds.is_pydantic_scalar(kind):
        scalar = scalars.pydantic_reader(kind, judges=mode.judges) or scalars.read_any
        return scalar if mode.judges else scalars.forgiving(kind, scalar)

    def refuse(value: Any) -> Any:
        raise Misfit(("", f"{kinds.describe_type(kind)} has no JSON form"))

    return refuse


def _on_first_use(make: Any, kind: Any, mode: Mode) -> Reader:
    """A reader that is made when it is needed, because a type may contain itself."""
    made = functools.cache(lambda: make(kind, mode))
    return lambda value: made()(value)


def _read_at(step: str, read: Reader, value: Any) -> Any:
    try:
        return read(value)
    except Misfit as error:
        raise error.inside(step) from None


def _union_reader(kind: Any, mode: Mode) -> Reader:
    choices = [each for each in kinds.members(kind) if each is not type(None)]
    is_optional = len(choices) < len(kinds.members(kind))
    if len(choices) == 1:
        only = reader(choices[0], mode)
        return lambda value: None if value is None and is_optional else only(value)
    # A validator may be all that tells two classes apart, so it is passed over only as a last step.
    ways = [mode._replace(is_strict=True, judges=True), mode._replace(judges=True), mode]
    attempts = [[reader(each, way) for each in choices] for way in dict.fromkeys(ways)]

    @functools.cache
    def keys_of_choices() -> list[set[str]]:
        return [set(adapter_of(c).keys.values()) if kinds.is_record(c) else set() for c in choices]

    def read(value: Any) -> Any:
        if value is None and is_optional:
            return None
        if type(value) in choices and type(value) not in (dict, list):
            return value
        # An exact fit comes first, or a record would be read as a narrower or a wider one.
        order: Any = range(len(choices))
        if type(value) is dict:
            keys = keys_of_choices()
            order = sorted(order, key=lambda index: keys[index] != value.keys())
        elif isinstance(value, float):
            order = sorted(order, key=lambda index: choices[index] is int)
        for readers in attempts:
            for index in order:
                try:
                    return readers[index](value)
                except Misfit:
                    continue
        raise expected(kinds.describe_type(kind), value)

    return read


def _array_reader(kind: Any, mode: Mode) -> Reader:
    cls, items = kinds.class_of(kind), typing.get_args(kind) or (Any, ...)
    if kinds.is_named_tuple(kind):
        hints = kinds.hints_of(kind)
        read_row = _row_reader([hints.get(name, Any) for name in cls._fields], mode)
        return lambda values: cls(*read_row(values))
    if cls is tuple and items[-1] is not ...:
        return _row_reader(list(items), mode)
    if inspect.isabstract(cls):
        cls = set if issubclass(cls, collections.abc.Set) else list
    read_item = reader(items[0], mode)

    def read(values: Any) -> Any:
        if type(values) is not list:
            raise expected(list, values)
        built: list[Any] = []
        try:
            for value in values:
                built.append(read_item(value))
            return built if cls is list else cls(built)
        except Misfit as error:
            raise error.inside(f"[{len(built)}]") from None
        except TypeError:
            raise Misfit(("", f"its items do not fit in a {cls.__name__}")) from None

    return read


def _row_reader(items: list[Any], mode: Mode) -> Reader:
    """The reader of a tuple whose items each have their own type."""
    readers = [reader(each, mode) for each in items]
    steps = [f"[{index}]" for index in range(len(items))]

    def read(values: Any) -> tuple[Any, ...]:
        if type(values) is not list:
            raise expected(list, values)
        if len(values) != len(items):
            raise Misfit(("", f"expected {len(items)} items, got {len(values)}"))
        return tuple(map(_read_at, steps, readers, values))

    return read


def _mapping_reader(kind: Any, mode: Mode) -> Reader:
    cls = kinds.class_of(kind)
    key_kind, item_kind = [*typing.get_args(kind), Any, Any][:2]
    if cls is collections.Counter:
        item_kind = int
    read_key, read_item = _key_reader(key_kind, mode), reader(item_kind, mode)
    build: Any = dict if inspect.isabstract(cls) else cls
    if cls is collections.defaultdict:
        factory = kinds.class_of(kinds.unwrapped(item_kind))
        can_be_called = isinstance(factory, type) and not kinds.is_union(kinds.unwrapped(item_kind))
        build = functools.partial(cls, factory if can_be_called and factory is not Any else None)

    def read(value: Any) -> Any:
        if type(value) is not dict:
            raise expected(dict, value)
        try:
            built = {read_key(key): read_item(item) for key, item in value.items()}
        except Misfit as error:
            raise error.inside("[...]") from None  # A key is a value too, so it is not quoted.
        if len(built) < len(value):
            raise Misfit(("", "two of its keys stand for the same value"))
        return built if build is dict else build(built)

    return read


def _key_reader(kind: Any, mode: Mode) -> Reader:
    """JSON writes every key as a string, also one that is a number."""
    read = reader(kind, mode)

    def read_key(key: str) -> Any:
        try:
            return read(key)
        except Misfit as error:
            try:
                return read(msgspec.json.decode(key))
            except ValueError:
                raise error from None

    return read_key


def _typed_dict_reader(kind: Any, mode: Mode) -> Reader:
    hints = kinds.hints_of(kind, with_metadata=True)
    required = kinds.required_keys(kind)
    readers = {name: reader(hint, mode) for name, hint in hints.items()}

    def read(value: Any) -> dict[str, Any]:
        if type(value) is not dict:
            raise expected(dict, value)
        if mode.is_strict and (extra := value.keys() - hints.keys()):
            raise Misfit(*misfit.unknown_fields(extra, list(hints)))
        if missing := sorted(required - value.keys()):
            raise Misfit(*((f".{name}", "missing") for name in missing))
        present = (name for name in hints if name in value)
        return {name: _read_at(f".{name}", readers[name], value[name]) for name in present}

    return read


def field_reader(adapter: Adapter, name: str, mode: Mode) -> Reader:
    """Reads what the record's constructor is given for one field."""
    if name in adapter.encoded_fields:
        return scalars.read_any
    read = reader(adapter.fields[name].kind, mode._replace(in_model=adapter.is_model))
    if name not in adapter.fields_with_own_writing:
        return read

    def read_either_form(value: Any) -> Any:
        try:
            return read(value)
        except Misfit:  # It may be what the field's serializer wrote, which pydantic can read.
            return scalars.read_any(value)

    return read_either_form


class _RecordReader:
    def __init__(self, adapter: Adapter, mode: Mode) -> None:
        self._adapter, self._mode = adapter, mode

    @functools.cached_property
    def _fields(self) -> list[tuple[str, str, Reader]]:
        adapter = self._adapter
        try:
            fields = adapter.fields.items()
        except NameError as error:
            message = f"an annotation of {adapter.cls.__name__} cannot be found ({error})"
            raise Misfit(("", message)) from None
        return [(name, each.key, field_reader(adapter, name, self._mode)) for name, each in fields]

    def read(self, plain: Any) -> Any:
        try:
            values = self.values(plain)
            record, errors = self.build(plain, values)
            if errors and self._mode.judges:
                raise misfit.of_validators(self._adapter, values, errors)
            return record
        except Misfit as error:
            if not self._adapter.has_own_writing:
                raise
            try:  # It may be what the model's serializer wrote, which only pydantic can read.
                return self._adapter.cls.model_validate(scalars.read_any(plain))
            except Exception:
                raise error from None

    def values(self, plain: Any) -> Values:
        adapter, values = self._adapter, {}
        problems: list[tuple[str, str]] = []
        if adapter.is_root:
            return {name: read(plain) for name, _, read in self._fields}
        if type(plain) is not dict:
            raise expected(dict, plain)
        for name, usual_key, read in self._fields:
            key = usual_key if usual_key in plain else adapter.fields[name].key_in(plain)
            if key is not None:
                try:
                    values[name] = read(plain[key])
                except Misfit as error:
                    problems += error.inside(f".{name}").args
            elif adapter.fields[name].is_required:
                problems.append((f".{name}", "missing"))
        if len(values) < len(plain) and (adapter.allows_extras or self._mode.is_strict):
            unknown = adapter.unknown_keys(plain)
            if adapter.allows_extras:
                values |= {key: scalars.read_any(plain[key]) for key in unknown}
            else:
                problems += misfit.unknown_fields(unknown, list(adapter.keys))
        if problems:
            raise Misfit(*problems)
        return values

    def build(self, plain: Any, values: Values) -> Built:
        adapter = self._adapter
        record, errors = build(adapter, values)
        if errors and (serialized := errors.keys() & adapter.fields_with_own_writing):
            # Such a field's validator may take only what the field's serializer wrote.
            as_written = {
                name: scalars.read_any(plain if adapter.is_root else plain[key])
                for name in serialized
                if (key := adapter.is_root or adapter.key_in(plain, name))
            }
            other, fewer = build(adapter, values | as_written)
            if len(fewer) < len(errors):
                return other, fewer
        return record, errors


def attempt(adapter: Adapter, plain: Any) -> Built:
    """Read a record as stored data is read, and say which of its own validators failed."""
    reading = _RecordReader(adapter, STORED)
    return reading.build(plain, reading.values(plain))


def build(adapter: Adapter, values: Values) -> Built:
    """Build a record, without the validators that fail. Raises `Misfit` if a factory fails."""
    try:
        return adapter.build(values), {}
    except Exception as error:
        raised = {WHOLE: error}
    try:
        record, errors = adapter.build_anyway(values)
    except Exception:
        raise misfit.of_validators(adapter, values, raised) from None
    return record, errors or raised
