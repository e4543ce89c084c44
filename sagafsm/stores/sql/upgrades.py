"""What changed since schema 1, which sagafsm 0.1.0 wrote, as SQL in both directions."""

import functools
import re
from collections.abc import Sequence
from typing import Any

from sagafsm.stores.sql import schema
from sagafsm.stores.sql.session import INPUT, Session

# 0.1.0 checks the schema's version only when it opens a store. Each of its transactions names one
# of these columns, so renaming them stops a process that is open already, at no cost to ours.
# `instances` comes first, which is the order in which a caller's own transaction locks tables.
_RENAMED = [
    ("instances", "owner", "owned_by"),
    ("requests", "keep", "is_kept"),
    ("dead_letters", "at", "set_aside_at"),
    ("runners", "expires", "lease_ends"),
    ("definitions", "body", "latest_body"),
    ("peer", "name", "role_name"),
    ("outbox", "name", "event_name"),
    ("received", "revision", "last_revision"),
    ("parts", "part", "part_number"),
]
_OLD_NAMES = {new: old for _, old, new in _RENAMED}

# These fail while a runner has a lease, and the database's message quotes the constraint's name.
# They are for those who apply the printed SQL themselves.
_REQUIRE_NO_RUNNER = [
    """CREATE TABLE {t}upgrade_check (
    runners INTEGER CONSTRAINT "stop every runner of sagafsm 0.1.0 first" CHECK (runners = 0)
)""",
    "INSERT INTO {t}upgrade_check SELECT count(*) FROM {t}runners WHERE expires > {clock}",
    "DROP TABLE {t}upgrade_check",
]

# No instance's row is rewritten, so only the new index takes time. Long inputs stay in their rows.
_FROM_VERSION_1 = [
    *_REQUIRE_NO_RUNNER,
    *(f"ALTER TABLE {{t}}{table} RENAME COLUMN {old} TO {new}" for table, old, new in _RENAMED),
    *schema.SINCE_VERSION_2,
    "INSERT INTO {t}editions (saga, version, live_until, body)\n"
    "    SELECT saga, version, {clock}, latest_body FROM {t}definitions ORDER BY saga, version",
    "UPDATE {t}meta SET version = 2",
]


def statements(types: schema.Types, version: int) -> list[str]:
    """The statements that bring a store from `version` (0 for none) to this release's."""
    by_version = {0: schema.CREATION, 1: _FROM_VERSION_1, schema.VERSION: []}
    return [statement.format(**types) for statement in by_version[version]]


@functools.cache
def for_version_1(sql: str) -> str:
    """A statement as it is for a store at schema 1. It must use no table that is newer."""
    return re.sub(
        r"\w+", lambda word: _OLD_NAMES.get(word[0], word[0]), sql.replace(INPUT, "input")
    )


class Version1Session:
    """Runs this release's statements on a session whose store stays at schema 1 meanwhile."""

    def __init__(self, session: Session) -> None:
        self._session = session

    def run(self, sql: str, *values: object) -> list[Any]:
        return self._session.run(for_version_1(sql), *values)

    def many(self, sql: str, rows: Sequence[Sequence[object]]) -> None:
        self._session.many(for_version_1(sql), rows)
