"""The adapter for pydantic's models. It is imported when one is met, as pydantic is optional."""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import attrs
from pydantic_core import SchemaValidator, core_schema

from sagafsm.codec import bounds
from sagafsm.codec.records import WHOLE, Adapter, Built, Field, Values, by_alias

_TAKES_ANY_INPUT = ("function-before", "function-plain", "function-wrap", "json")
"""The parts of a pydantic schema whose input need not have the annotated type."""

_PLAIN_TYPES = {
    "default",
    "nullable",
    "str",
    "int",
    "bool",
    "decimal",
    "uuid",
    "list",
    "dict",
    "any",
}
_ONLY_A_TYPE = {"type", "schema", "items_schema", "keys_schema", "values_schema", "default"}
"""The keys of a part of a pydantic schema that has no bound, validator or serializer."""


class ModelAdapter(Adapter):
    is_model = True

    def __init__(self, kind: Any) -> None:
        super().__init__(kind)
        self.is_root = kind.__pydantic_root_model__
        self.allows_extras = kind.model_config.get("extra") == "allow"
        computed = kind.model_computed_fields
        self.ignored_keys = frozenset([*computed, *(each.alias for each in computed.values())])

    @property
    def _infos(self) -> dict[str, Any]:
        """The fields, with the types that are defined further down the module resolved."""
        if not self.cls.__pydantic_complete__:
            self.cls.model_rebuild()
        return self.cls.model_fields  # type: ignore[no-any-return]

    @functools.cached_property
    def keys(self) -> dict[str, str]:
        return {name: info.alias or name for name, info in self._infos.items()}

    @functools.cached_property
    def fields(self) -> dict[str, Field]:
        return {name: self._field(name, info) for name, info in self._infos.items()}

    def _field(self, name: str, info: Any) -> Field:
        aliases = getattr(info.validation_alias, "choices", [info.validation_alias])
        spellings = [name, *aliases, info.serialization_alias]
        others = (key for key in spellings if type(key) is str and key not in self.keys.values())
        return Field(
            name=name,
            kind=info.annotation,
            key=self.keys[name],
            is_required=info.is_required(),
            factory=None if info.default_factory_takes_validated_data else info.default_factory,
            other_keys=tuple(dict.fromkeys(others)),
            bounds=tuple(bounds.in_annotation(info.rebuild_annotation())),
        )

    def is_independent(self, name: str) -> bool:
        return name in self._independent_fields

    @functools.cached_property
    def _independent_fields(self) -> frozenset[str]:
        schema, config = self._schema, self.cls.model_config
        is_judged_as_a_whole = (
            not self.suits_msgspec
            or self.has_own_writing
            or self.cls.__pydantic_post_init__
            or self.cls.__pydantic_decorators__.model_validators
            or any(key.startswith(("str_", "use_enum", "revalidate")) for key in config)
            or schema.fields_where(lambda part: _is_given_other_fields(part.get("function")))
        )
        constrained = schema.fields_where(
            lambda part: part["type"] not in _PLAIN_TYPES or not part.keys() <= _ONLY_A_TYPE
        )
        return frozenset() if is_judged_as_a_whole else frozenset(self.keys) - constrained

    @functools.cached_property
    def suits_msgspec(self) -> bool:  # type: ignore[override]
        """Whether a dict of its fields by name is as good to it as `build` on each of its parts."""
        has_own_form = self.fields_with_own_reading or self.encoded_fields
        is_open = self.is_root or self.allows_extras
        return not (has_own_form or is_open or self.cls.__pydantic_custom_init__)

    def values_of(self, record: Any) -> Values:
        return super().values_of(record) | (record.model_extra or {})

    def build(self, values: Values) -> Any:
        if self.is_root:
            return self.cls(*values.values())
        if self._needs_aliases:
            return self.cls.model_validate(by_alias(values, self._infos))
        return self.cls.model_validate(values, by_name=True, by_alias=False)

    @functools.cached_property
    def _needs_aliases(self) -> bool:
        """Whether code of its own gets the whole input, and has only ever seen it by alias."""
        config = self.cls.model_config
        if config.get("validate_by_name") or config.get("populate_by_name"):
            return False
        has_validator = any(each["type"] in _TAKES_ANY_INPUT for each in self._schema.layers)
        return has_validator or bool(self.cls.__pydantic_custom_init__)

    def build_anyway(self, values: Values) -> Built:
        errors: dict[str, Exception] = {}
        checked, extras, _ = self._forgiving.validate_python(values, context=_Notes(errors))
        record = self.cls.__new__(self.cls)
        object.__setattr__(record, "__dict__", checked)
        object.__setattr__(record, "__pydantic_fields_set__", set(values))
        if not self.is_root:
            object.__setattr__(record, "__pydantic_extra__", extras)
            object.__setattr__(record, "__pydantic_private__", None)
        validators = self.cls.__pydantic_decorators__.model_validators.values()
        last_steps = [each.func for each in validators if each.info.mode == "after"]
        for step in [lambda model: model.model_post_init(None), *last_steps]:
            try:
                step(record)
            except Exception as error:
                errors.setdefault(WHOLE, error)
        return record, errors

    @functools.cached_property
    def _schema(self) -> "_Schema":
        """The parts of pydantic's own description of how it validates and writes the model."""
        self.cls.model_rebuild()
        part = self.cls.__pydantic_core_schema__
        definitions = {each["ref"]: each for each in part.get("definitions", ())}
        layers = []
        while part and part["type"] != "model-fields":
            layers.append(part)
            is_reference = part["type"] == "definition-ref"
            part = definitions[part["schema_ref"]] if is_reference else part.get("schema")
        fields = {name: each["schema"] for name, each in (part or {}).get("fields", {}).items()}
        if self.is_root:
            model = next(each for each in layers if each["type"] == "model")
            layers, fields = layers[: layers.index(model) + 1], {"root": model["schema"]}
        return _Schema(layers, fields, definitions)

    @functools.cached_property
    def _forgiving(self) -> SchemaValidator:
        """Validates the fields as the model does, but keeps a value that fails as it is."""
        fields = {}
        for name, part in self._schema.fields.items():
            has_default = part["type"] == "default"
            inner = core_schema.with_info_wrap_validator_function(
                functools.partial(_forgive, name),
                _with_checks_forgiven(name, part["schema"] if has_default else part),
            )
            outer = {**part, "schema": inner} if has_default else inner
            fields[name] = core_schema.model_field(outer)
        extra: Any = "allow" if self.allows_extras else "ignore"
        whole = core_schema.definitions_schema(
            core_schema.model_fields_schema(fields, extra_behavior=extra),
            list(self._schema.definitions.values()),
        )
        model = next(each for each in self._schema.layers if each["type"] == "model")
        return SchemaValidator(whole, model.get("config"))

    @functools.cached_property
    def fields_with_own_reading(self) -> frozenset[str]:
        """The fields that a validator sees before their type is checked."""
        schema = self._schema
        if any(each["type"] in _TAKES_ANY_INPUT for each in schema.layers):
            return frozenset(self.keys)
        return schema.fields_where(
            lambda part: part["type"] in _TAKES_ANY_INPUT and not _is_pydantics_own(part)
        )

    @functools.cached_property
    def fields_with_own_writing(self) -> frozenset[str]:  # type: ignore[override]
        """The fields that have a serializer."""
        return self._schema.fields_where(
            lambda part: "serialization" in part and not _is_pydantics_own(part["serialization"])
        )

    @functools.cached_property
    def encoded_fields(self) -> frozenset[str]:  # type: ignore[override]
        """The fields, such as `Base64Str` and `Json`, whose JSON is never that of their value."""
        return self._schema.fields_where(
            lambda part: part["type"] == "json" or "Encoded" in _function_of(part).__qualname__
        )

    @functools.cached_property
    def has_own_writing(self) -> bool:  # type: ignore[override]
        """Whether the model has a serializer for the whole of it."""
        return bool(self.cls.__pydantic_decorators__.model_serializers)

    def own_json(
        self, record: Any, name: str | None = None, otherwise: Exception | None = None
    ) -> Any:
        """What pydantic writes for the record, or for one field, as plain JSON values."""
        options = {"mode": "json", "round_trip": True, "by_alias": False, "warnings": False}
        try:
            if name is None or self.is_root:
                return record.model_dump(**options)
            return record.model_dump(include={name}, **options)[name]
        except Exception as error:  # Its message may quote the value.
            failure = TypeError(
                f"a serializer of {self.cls.__name__} raised {type(error).__name__}"
            )
            raise otherwise or failure from None


class _Notes(dict[str, Any]):
    """The context of a forgiving validation. To the user's validators it is an empty one."""

    def __init__(self, errors: dict[str, Exception]) -> None:
        self.errors = errors


def _forgive(name: str, value: Any, validate: Callable[[Any], Any], info: Any) -> Any:
    try:
        return validate(value)
    except Exception as error:
        info.context.errors[name] = error
        return value


def _with_checks_forgiven(name: str, part: dict[str, Any]) -> dict[str, Any]:
    """A field's schema in which a failing after-validator leaves the value that it was given.

    That value has been converted, as from Base64 or to a class of the user's, and the stored one
    has not. A union stays as it is, because its validators may choose the member.
    """
    if part["type"] == "model":
        return part
    keys = [key for key in ("schema", "items_schema", "values_schema") if key in part]
    inner: dict[str, Any] = {
        key: _with_checks_forgiven(name, part[key]) for key in keys if type(part[key]) is dict
    }
    if part["type"] == "function-after":
        check, takes_info = part["function"]["function"], _is_given_other_fields(part["function"])

        def forgiving(value: Any, info: Any) -> Any:
            return _forgive(name, value, lambda it: check(it, *[info] * takes_info), info)

        inner["function"] = {**part["function"], "type": "with-info", "function": forgiving}
    return {key: each for key, each in (part | inner).items() if key != "ref"}


@attrs.frozen
class _Schema:
    layers: list[dict[str, Any]]
    """What is around the fields, outermost first: the model and its own validators."""
    fields: dict[str, Any]
    definitions: dict[str, Any]

    def fields_where(self, test: Callable[[dict[str, Any]], bool]) -> frozenset[str]:
        found = self.fields.items()
        return frozenset(name for name, part in found if any(map(test, self._parts(part, set()))))

    def _parts(self, part: Any, seen: set[str]) -> Iterator[dict[str, Any]]:
        """A schema and all that is inside it, short of another model, which has its own adapter."""
        if isinstance(part, list | tuple):
            for each in part:
                yield from self._parts(each, seen)
        elif isinstance(part, dict) and part.get("type") != "model":
            if isinstance(part.get("type"), str):
                yield part
            if isinstance(name := part.get("schema_ref"), str) and name not in seen:
                seen.add(name)
                yield from self._parts(self.definitions.get(name), seen)
            inner = [each for key, each in part.items() if key not in ("metadata", "default")]
            yield from self._parts(inner, seen)


def _is_given_other_fields(function: Any) -> bool:
    return isinstance(function, dict) and function["type"] == "with-info"


def _function_of(part: dict[str, Any]) -> Any:
    function = part.get("function")
    function = function["function"] if isinstance(function, dict) else function
    function = getattr(function, "func", function)
    return function if hasattr(function, "__qualname__") else type(function)


def _is_pydantics_own(part: dict[str, Any]) -> bool:
    """Whether it is how pydantic implements a type, and not a function that the user gave."""
    module = str(getattr(_function_of(part), "__module__", ""))
    return module.startswith("pydantic") or "function" not in part
