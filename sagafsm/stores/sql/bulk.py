"""Writes many rows with few statements.

SQLite's driver lets go of the interpreter several times for each statement, and for each row of
`executemany`. Every time another thread may take it, which costs more than writing a small row.
"""

import functools
import itertools
import re
from collections.abc import Sequence
from typing import Any

from sagafsm.stores.sql.session import Session

_MOST_IN_A_STATEMENT = 128
_MOST_CHARACTERS = 4_000_000
_ONE_ROW = re.compile(r"VALUES (\(\?(?:, \?)*\))")


@functools.cache
def takes_many_rows(sql: str) -> bool:
    """Whether all of a statement's parameters form one row of `VALUES`."""
    row = _ONE_ROW.search(sql)
    return row is not None and row[1].count("?") == sql.count("?")


def are_small(rows: Sequence[Sequence[object]]) -> bool:
    """Long texts gain nothing here, and SQLite keeps a copy of each statement's last values."""
    values = itertools.chain.from_iterable(rows)
    return sum(len(each) for each in values if type(each) is str) <= _MOST_CHARACTERS


def write(session: Session, sql: str, rows: Sequence[Sequence[object]]) -> list[Any]:
    """Run a statement that `takes_many_rows` for these rows, and give what it returns."""
    returned, first = [], 0
    while left := len(rows) - first:
        # Each number of rows is a statement to prepare, so only powers of two are used.
        count = min(1 << (left.bit_length() - 1), _MOST_IN_A_STATEMENT)
        values = itertools.chain.from_iterable(rows[first : first + count])
        returned += session.run(_for_rows(sql, count), *values)
        first += count
    return returned


@functools.cache
def _for_rows(sql: str, count: int) -> str:
    return _ONE_ROW.sub(lambda row: "VALUES " + ", ".join([row[1]] * count), sql)
