"""The little that the shared SQL needs from a database driver."""

from collections.abc import Sequence
from typing import Any, Protocol

ROW_COLUMNS = (
    "uid, id, saga, version, status, state, revision, created, updated, head, input, data, due, "
    "owned_by"
)
"""The columns of an instance, in the order of `Row`'s fields."""
INPUT = (
    "coalesce(nullif(input, ''), "
    "(SELECT body FROM {t}inputs WHERE {t}inputs.uid = {t}instances.uid), '')"
)
"""An instance's input. A row has an empty one if it is in the table `inputs`."""
ROW = ROW_COLUMNS.replace("input", INPUT)
"""What to select from `instances` to make a `Row`."""
POSTED = "number, instance, kind, body, sent, verdict, reason"
"""The columns of a request, in the order of `Posted`'s fields."""


class Session(Protocol):
    """A connection that fills in the placeholders which this package's docstring lists."""

    def run(self, sql: str, *values: object) -> list[Any]:
        """The rows of one statement, whose parameters are `?`."""

    def many(self, sql: str, rows: Sequence[Sequence[object]]) -> None:
        """Run a statement once for each row of parameters."""
