"""SQLite's words for the placeholders in the shared schema and statements."""

import functools
from collections.abc import Sequence

import msgspec

from sagafsm.stores.sql import schema

TYPES = schema.Types(
    t="sagafsm_",
    index="sagafsm_",
    key="TEXT",
    real="REAL",
    serial="INTEGER PRIMARY KEY AUTOINCREMENT",
    clustered=" WITHOUT ROWID",
    covered=", updated, revision, state, created",
    random_hex="lower(hex(randomblob(16)))",
    clock="((julianday('now') - 2440587.5) * 86400.0)",
)
_WORDS = {
    "t": TYPES["t"],
    "in": "IN (SELECT value FROM json_each(?))",
    "skip": "",
    "lock": "",
    "joined": "group_concat",
    "position": "instr",
    "clock": TYPES["clock"],
    "unsynced": "1",
    # Steps of the golden ratio spread evenly, and fall in with no rhythm of the instances.
    "scatter": "((rowid & 2147483647) * 1327217885 & 2147483647)",
}


@functools.cache
def statement(sql: str) -> str:
    """A shared statement with its placeholders filled in."""
    return sql.format(**_WORDS)


def parameters(values: Sequence[object]) -> list[object]:
    """SQLite has no arrays, so a list goes in as JSON, which `{in}` reads with `json_each`."""
    return [msgspec.json.encode(each).decode() if type(each) is list else each for each in values]
