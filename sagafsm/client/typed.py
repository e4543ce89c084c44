"""What `saga=` does for `get` and `wait`."""

from typing import TYPE_CHECKING, Any, TypeVar

import attrs

from sagafsm import codec
from sagafsm.codec.schema import describe_type
from sagafsm.dsl.saga import definition_of
from sagafsm.errors import BadData, UnknownInstance
from sagafsm.storage import rows
from sagafsm.stores.protocol import Row
from sagafsm.views import Instance

# The class of the data that is read. Without `saga=` it is `Any`, which Python 3.11 cannot declare.
if TYPE_CHECKING:
    import typing_extensions

    Read = typing_extensions.TypeVar("Read", default=Any)
else:
    Read = TypeVar("Read")


def require_saga(row: Row, saga: object) -> None:
    """Any version of the saga passes, because both run for a while after a deploy."""
    if saga is not None and row.saga != (name := definition_of(saga).name):
        raise UnknownInstance(f"The instance '{row.id}' is of saga '{row.saga}', not of '{name}'.")


def instance_of(row: Row, saga: object) -> Instance[Any]:
    """The instance with its data as the saga's class, or an error: the caller relies on that."""
    require_saga(row, saga)
    instance, kind = rows.instance_of(row), definition_of(saga).data_type
    try:
        return attrs.evolve(instance, data=codec.restore(rows.data_text(row), kind))
    except BadData:
        raise BadData(
            f"The data of {row.saga} '{row.id}' (version {row.version}) does not fit "
            f"{describe_type(kind)}; pass that version's class as saga=, or leave saga= out."
        ) from None
