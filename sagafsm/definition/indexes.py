"""The fields that a saga's `index=` names."""

from sagafsm.codec import indexing, kinds
from sagafsm.codec.indexing import IndexedField
from sagafsm.codec.shapes import known_fields
from sagafsm.definition import Definition


def indexed_fields(definition: Definition) -> tuple[IndexedField, ...]:
    """Empty for a definition that was read from JSON, which has no class to ask."""
    return _fields(definition.data_type, definition.index) if definition.index else ()


@kinds.cached
def _fields(kind: object, names: tuple[str, ...]) -> tuple[IndexedField, ...]:
    return tuple(indexing.field_of(kind, name) for name in names if name in known_fields(kind))
