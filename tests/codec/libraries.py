"""One record type, written with each of the three libraries.

A field is its type, or its type and its default. A default that can be called is a factory. A
`check` is a validator, which is given the whole record.
"""

import dataclasses

import attrs
import pydantic
import pytest


def _fields(fields, make):
    for name, field in fields.items():
        kind, *default = field if isinstance(field, tuple) else (field,)
        options = {"default_factory" if callable(each) else "default": each for each in default}
        yield name, kind, make(**options)


def with_attrs(name, check=None, **fields):
    def make(default_factory=None, **options):
        return attrs.field(factory=default_factory, **options)

    found = list(_fields(fields, make))
    body = {"__annotations__": {name: kind for name, kind, _ in found}}
    body |= {name: field for name, _, field in found}
    return attrs.frozen(type(name, (), body | ({"__attrs_post_init__": check} if check else {})))


def with_dataclasses(name, check=None, **fields):
    body = {"__post_init__": check} if check else {}
    return dataclasses.make_dataclass(
        name, list(_fields(fields, dataclasses.field)), namespace=body
    )


def with_pydantic(name, check=None, **fields):
    found = {name: (kind, field) for name, kind, field in _fields(fields, pydantic.Field)}
    validator = pydantic.model_validator(mode="after")(lambda self: check(self) or self)
    return pydantic.create_model(
        name, __validators__={"check": validator} if check else {}, **found
    )


in_each_library = pytest.mark.parametrize("record", [with_attrs, with_dataclasses, with_pydantic])
