"""The tables, as a list of migrations. A released migration never changes: add one."""

from typing import TypedDict


class Types(TypedDict):
    """The words in which SQLite and PostgreSQL differ."""

    t: str
    """What goes in front of a table's name."""
    index: str
    """What goes in front of an index's name."""
    key: str
    """The type of an id or uid: text that sorts by its bytes."""
    real: str
    """The type of a time: a float of 8 bytes."""
    serial: str
    """The type of a primary key that counts up, and never repeats a number."""
    clustered: str
    """What follows a table that is best stored in the order of its primary key."""
    random_hex: str
    """An expression that gives 32 random hex digits."""


LIVE = "status <> 'completed' AND status <> 'compensated'"
"""The condition of the partial index `live`, which leaves out `protocol.NOT_LIVE`."""

# JSON is kept as text: jsonb would reorder keys and refuse \u0000.
MIGRATIONS: list[list[str]] = [
    [
        "CREATE TABLE {t}meta (version INTEGER NOT NULL, identity TEXT NOT NULL)",
        "INSERT INTO {t}meta VALUES (0, {random_hex})",
        """CREATE TABLE {t}instances (
    uid {key} PRIMARY KEY,
    id {key} NOT NULL UNIQUE,
    saga TEXT NOT NULL,
    version INTEGER NOT NULL,
    status TEXT NOT NULL,
    state TEXT NOT NULL,
    revision INTEGER NOT NULL,
    created {real} NOT NULL,
    updated {real} NOT NULL,
    due {real},
    owner TEXT,
    head TEXT NOT NULL,
    input TEXT NOT NULL,
    data TEXT
)""",
        "CREATE INDEX {index}due ON {t}instances (saga, version, due) WHERE due IS NOT NULL",
        "CREATE INDEX {index}owned ON {t}instances (owner) WHERE owner IS NOT NULL",
        "CREATE INDEX {index}live ON {t}instances (status, saga, version, uid)\n"
        "    WHERE status <> 'completed' AND status <> 'compensated'",
        """CREATE TABLE {t}journal (
    uid {key} NOT NULL,
    revision INTEGER NOT NULL,
    page TEXT NOT NULL,
    PRIMARY KEY (uid, revision)
)""",
        """CREATE TABLE {t}requests (
    number {serial},
    instance {key} NOT NULL,
    kind TEXT NOT NULL,
    sent {real} NOT NULL,
    expires {real} NOT NULL,
    due {real},
    token TEXT,
    keep BOOLEAN NOT NULL,
    verdict TEXT NOT NULL DEFAULT 'pending',
    reason TEXT,
    body TEXT NOT NULL
)""",
        "CREATE INDEX {index}addressed ON {t}requests (instance, verdict)",
        "CREATE UNIQUE INDEX {index}token ON {t}requests (instance, token) WHERE token IS NOT NULL",
        "CREATE INDEX {index}unrouted ON {t}requests (due) WHERE due IS NOT NULL",
        """CREATE TABLE {t}dead_letters (
    number {serial},
    at {real} NOT NULL,
    kind TEXT NOT NULL,
    instance TEXT,
    name TEXT,
    reason TEXT NOT NULL,
    body TEXT NOT NULL
)""",
        # For choreography: whose store it is, events to publish, and handovers received.
        "CREATE TABLE {t}peer (one INTEGER PRIMARY KEY, name TEXT NOT NULL)",
        """CREATE TABLE {t}outbox (
    number {serial},
    saga TEXT NOT NULL,
    kind TEXT NOT NULL,
    name TEXT,
    body TEXT NOT NULL
)""",
        "CREATE TABLE {t}received (uid {key} PRIMARY KEY, revision INTEGER NOT NULL){clustered}",
        """CREATE TABLE {t}parts (
    uid {key} NOT NULL,
    revision INTEGER NOT NULL,
    part INTEGER NOT NULL,
    body TEXT NOT NULL,
    PRIMARY KEY (uid, revision, part)
)""",
        "CREATE TABLE {t}runners (id TEXT PRIMARY KEY, expires {real} NOT NULL)",
        """CREATE TABLE {t}definitions (
    saga TEXT NOT NULL,
    version INTEGER NOT NULL,
    body TEXT NOT NULL,
    PRIMARY KEY (saga, version)
)""",
    ],
]


def upgrade(types: Types, version: int) -> list[str]:
    """The statements that bring a store from `version` (0 for none) to this release's."""
    statements = [statement for migration in MIGRATIONS[version:] for statement in migration]
    if statements:
        statements.append(f"UPDATE {{t}}meta SET version = {len(MIGRATIONS)}")
    return [statement.format(**types) for statement in statements]
