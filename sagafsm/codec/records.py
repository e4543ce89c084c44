"""What the codec needs to know about a record, and the adapters for attrs and dataclasses.

A *record* is an attrs class, a dataclass or a pydantic model. The rest of the codec works through
`Adapter`, and does not care which it has. The adapter for pydantic is in `models`.
"""

import abc
import dataclasses
import functools
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import attrs

from sagafsm.codec import bounds, kinds

WHOLE = ""
"""Stands for a field's name where a validator is about the whole record."""

Values = dict[str, Any]
"""The values of some of a record's fields, by name."""

Built = tuple[Any, dict[str, Exception]]
"""A record, and what the validators that it was built without raised, by field."""


@attrs.frozen
class Field:
    """A field that the constructor takes. The others are derived, so they are not stored."""

    name: str
    kind: Any
    key: str
    """Its key in JSON."""
    is_required: bool
    factory: Callable[[], Any] | None = None
    """What makes its default, if that is a function of no arguments."""
    other_keys: tuple[str, ...] = ()
    """Further keys that it is read from."""
    bounds: tuple["bounds.Bound", ...] = ()

    def key_in(self, plain: dict[str, Any]) -> str | None:
        """The key under which a JSON object has this field, if it has it."""
        if self.key in plain:
            return self.key
        return next((key for key in self.other_keys if key in plain), None)


class Adapter(abc.ABC):
    """One record type."""

    ignored_keys: frozenset[str] = frozenset()
    """Keys that are no fields, but that the class itself writes."""
    is_model = False
    allows_extras = False
    is_root = False
    """Whether its JSON is that of its only field."""
    suits_msgspec = False
    """Whether `fast` may read it, and would build the same record as `build` does."""
    encoded_fields: frozenset[str] = frozenset()
    fields_with_own_writing: frozenset[str] = frozenset()
    has_own_writing = False
    """This and the two before it are about serializers, which only pydantic has: see `models`."""

    def __init__(self, kind: Any) -> None:
        self.kind = kind
        self.cls = kinds.class_of(kind)

    @property
    @abc.abstractmethod
    def keys(self) -> dict[str, str]:
        """The JSON key of each field. Unlike `fields`, this needs no annotation to be found."""

    @property
    @abc.abstractmethod
    def fields(self) -> dict[str, Field]:
        """Raises `NameError` for an annotation that cannot be found."""

    @abc.abstractmethod
    def is_independent(self, name: str) -> bool:
        """Whether a field is only assigned: no validator, converter or other code sees it."""

    @abc.abstractmethod
    def build(self, values: Values) -> Any:
        """A record, built as its class would. It raises whatever a validator raises."""

    @abc.abstractmethod
    def build_anyway(self, values: Values) -> Built:
        """A record, built without the validators that fail, and their errors by field."""

    @property
    def own_forms(self) -> frozenset[str]:
        """The fields whose JSON need not be that of their annotation."""
        return self.encoded_fields | self.fields_with_own_writing

    def key_in(self, plain: dict[str, Any], name: str) -> str | None:
        """The key under which a JSON object has a field, if it has it."""
        return self.keys[name] if self.keys[name] in plain else self.fields[name].key_in(plain)

    def unknown_keys(self, plain: dict[str, Any]) -> list[str]:
        """The keys of a JSON object that are none of the class's."""
        return [key for key in plain if key not in self._known_keys]

    @functools.cached_property
    def _known_keys(self) -> frozenset[str]:
        spellings = ((field.key, *field.other_keys) for field in self.fields.values())
        return self.ignored_keys.union(*spellings)

    def values_of(self, record: Any) -> Values:
        return {name: getattr(record, name) for name in self.keys}

    def _has_generated_init(self) -> bool:
        return is_generated(self.cls.__init__)

    def _finish(self, record: Any, hook: str, errors: dict[str, Exception]) -> None:
        """Run the method that follows `__init__`, as far as it goes."""
        try:
            getattr(record, hook, lambda: None)()
        except Exception as error:
            errors[WHOLE] = error


def is_generated(method: Any) -> bool:
    """Whether attrs or `dataclasses` wrote a method, and not the class's author."""
    code = getattr(method, "__code__", None)
    return code is not None and code.co_filename.startswith(("<string>", "<attrs generated"))


def by_alias(values: Values, infos: dict[str, Any]) -> Values:
    """The values under the keys that pydantic looks for, given its description of each field."""
    aliased: Values = {}
    for name, value in values.items():
        alias = getattr(infos.get(name), "validation_alias", None) or name
        first = getattr(alias, "choices", [alias])[0]
        *outer, last = getattr(first, "path", [first])
        inner = functools.reduce(lambda found, key: found.setdefault(key, {}), outer, aliased)
        inner[last] = value
    return aliased


class AttrsAdapter(Adapter):
    @functools.cached_property
    def keys(self) -> dict[str, str]:
        return {name: name for name in self._arguments}

    @functools.cached_property
    def _arguments(self) -> dict[str, str]:
        return {each.name: each.alias for each in attrs.fields(self.cls) if each.init}

    @functools.cached_property
    def fields(self) -> dict[str, Field]:
        hints = kinds.hints_of(self.kind)
        return {
            each.name: Field(
                name=each.name,
                kind=hints.get(each.name, each.type or Any),
                key=each.name,
                is_required=each.default is attrs.NOTHING,
                factory=None if getattr(each.default, "takes_self", True) else each.default.factory,
                bounds=tuple(bounds.in_attrs_validator(each.validator)),
            )
            for each in attrs.fields(self.cls)
            if each.init
        }

    def is_independent(self, name: str) -> bool:
        return self._only_assigns

    @functools.cached_property
    def _only_assigns(self) -> bool:
        """A validator of the user's is given the whole record, so it may look at any field."""
        has_validators = any(each.validator for each in attrs.fields(self.cls))
        has_hook = hasattr(self.cls, "__attrs_post_init__")
        return self.suits_msgspec and not has_validators and not has_hook

    @functools.cached_property
    def suits_msgspec(self) -> bool:  # type: ignore[override]
        """msgspec runs the validators and `__attrs_post_init__`, but not `__init__` itself."""
        init = getattr(self.cls.__init__, "__code__", None)
        return (
            self._has_generated_init()
            and "_attrs_cached_hash" not in (*init.co_names, *init.co_consts)  # type: ignore[union-attr]
            and not hasattr(self.cls, "__attrs_pre_init__")
            and self.keys.keys() <= kinds.hints_of(self.kind).keys()
            and all(
                each.init and not each.converter and each.alias == each.name
                for each in attrs.fields(self.cls)
            )
        )

    def build(self, values: Values) -> Any:
        return self.cls(**{self._arguments[name]: value for name, value in values.items()})

    def build_anyway(self, values: Values) -> Built:
        record, errors = object.__new__(self.cls), {}
        with suppress(AttributeError):  # Only a class with cache_hash=True needs it.
            if "_attrs_cached_hash" in self.cls.__hash__.__code__.co_names:
                object.__setattr__(record, "_attrs_cached_hash", None)
        for each in attrs.fields(self.cls):
            value = values.get(each.name, each.default)
            if hasattr(value, "takes_self") and each.name not in values:
                value = value.factory(record) if value.takes_self else value.factory()
            if value is not attrs.NOTHING:
                try:
                    value = _converted(value, record, each)
                except Exception as error:
                    errors[each.name] = error
                object.__setattr__(record, each.name, value)
        for each in attrs.fields(self.cls):
            try:
                if each.validator:
                    each.validator(record, each, getattr(record, each.name))
            except Exception as error:
                errors.setdefault(each.name, error)
        self._finish(record, "__attrs_post_init__", errors)
        return record, errors


def _converted(value: Any, record: Any, field: Any) -> Any:
    converter: Any = field.converter
    if not hasattr(converter, "takes_field"):
        return converter(value) if converter else value
    further = [record] * converter.takes_self + [field] * converter.takes_field
    return converter.converter(value, *further)


class DataclassAdapter(Adapter):
    """It also serves pydantic's dataclasses, whose `__init__` validates."""

    @functools.cached_property
    def keys(self) -> dict[str, str]:
        return {each.name: each.name for each in dataclasses.fields(self.cls) if each.init}

    @functools.cached_property
    def _pydantic_fields(self) -> dict[str, Any]:
        return getattr(self.cls, "__pydantic_fields__", {})

    @functools.cached_property
    def fields(self) -> dict[str, Field]:
        hints, found = kinds.hints_of(self.kind), {}
        for each in dataclasses.fields(self.cls):
            factory: Any = each.default_factory
            factory = None if factory is dataclasses.MISSING else factory
            is_required = each.default is dataclasses.MISSING and not factory
            field = Field(each.name, hints.get(each.name, Any), each.name, is_required, factory)
            if info := self._pydantic_fields.get(each.name):
                field = attrs.evolve(
                    field,
                    is_required=info.is_required(),
                    factory=info.default_factory,
                    bounds=tuple(bounds.in_annotation(info.rebuild_annotation())),
                )
            if each.init:
                found[each.name] = field
        return found

    def is_independent(self, name: str) -> bool:
        return self.suits_msgspec and not hasattr(self.cls, "__post_init__")

    @functools.cached_property
    def suits_msgspec(self) -> bool:  # type: ignore[override]
        """msgspec runs `__post_init__`, but not `__init__` itself."""
        all_are_stored = self.keys.keys() == self.cls.__dataclass_fields__.keys()
        return self._has_generated_init() and all_are_stored and not self._pydantic_fields

    def build(self, values: Values) -> Any:
        if infos := self._pydantic_fields:
            values = by_alias(values, infos)
        return self.cls(**values)

    def build_anyway(self, values: Values) -> Built:
        record = object.__new__(self.cls)
        errors: dict[str, Exception] = {}
        for each in dataclasses.fields(self.cls):
            info = self._pydantic_fields.get(each.name)
            if each.name in values:
                value = values[each.name]
            elif info and not info.is_required():
                value = info.get_default(call_default_factory=True, validated_data=values)
            elif each.default_factory is not dataclasses.MISSING:
                value = each.default_factory()
            else:
                value = each.default
            if value is not dataclasses.MISSING:
                object.__setattr__(record, each.name, value)
        self._finish(record, "__post_init__", errors)
        if self._pydantic_fields:
            try:
                self.build(values)
            except ValueError as error:
                for failure in getattr(error, "errors", list)():
                    errors[next(iter(failure["loc"]), WHOLE)] = ValueError(failure["msg"])
        return record, errors


@kinds.cached
def adapter_of(kind: Any) -> Adapter:
    """The adapter of a record type."""
    if kinds.is_model(kind):
        from sagafsm.codec.models import ModelAdapter

        return ModelAdapter(kind)
    return AttrsAdapter(kind) if attrs.has(kinds.class_of(kind)) else DataclassAdapter(kind)
