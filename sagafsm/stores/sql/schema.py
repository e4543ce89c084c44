"""The tables of a new store. `upgrades` brings an older store to the same ones.

Heads, inputs, data, pages, bodies and reasons may be encrypted, so no SQL looks inside them.
"""

from typing import TypedDict

VERSION = 2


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
    covered: str
    """More columns for `not_live`, so that `stats` and `find` need not read the rows. Every step
    changes some, so they suit only SQLite, which still writes this index only as instances end."""
    random_hex: str
    """An expression that gives 32 random hex digits."""
    clock: str
    """An expression that gives the database's time, in seconds since the epoch."""


LIVE = "status <> 'completed' AND status <> 'compensated'"
"""The condition of the partial index `live`, which leaves out `protocol.NOT_LIVE`."""
NOT_LIVE = "(status = 'completed' OR status = 'compensated')"
"""The condition of the partial index `not_live`, which has all the other instances."""

# JSON is kept as text: jsonb would reorder keys and refuse \u0000.
SINCE_VERSION_1 = [
    # One row, with the schema's version and `Store.identity`.
    "CREATE TABLE {t}meta (version INTEGER NOT NULL, identity TEXT NOT NULL)",
    # One row for each instance. Every step changes `state` and `updated`, so PostgreSQL has
    # no index with them: it would then write to all of the table's indexes for every step.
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
    owned_by TEXT,
    head TEXT NOT NULL,
    input TEXT NOT NULL,
    data TEXT
)""",
    "CREATE INDEX {index}due ON {t}instances (saga, version, due) WHERE due IS NOT NULL",
    "CREATE INDEX {index}owned ON {t}instances (owned_by) WHERE owned_by IS NOT NULL",
    "CREATE INDEX {index}live ON {t}instances (status, saga, version, uid)\n    WHERE " + LIVE,
    # What each revision of an instance added to it.
    """CREATE TABLE {t}journal (
    uid {key} NOT NULL,
    revision INTEGER NOT NULL,
    page TEXT NOT NULL,
    PRIMARY KEY (uid, revision)
)""",
    # Signals, replies, cancels and the like, with their verdicts. `instance` is an id.
    """CREATE TABLE {t}requests (
    number {serial},
    instance {key} NOT NULL,
    kind TEXT NOT NULL,
    sent {real} NOT NULL,
    expires {real} NOT NULL,
    due {real},
    token TEXT,
    is_kept BOOLEAN NOT NULL,
    verdict TEXT NOT NULL DEFAULT 'pending',
    reason TEXT,
    body TEXT NOT NULL
)""",
    "CREATE INDEX {index}addressed ON {t}requests (instance, verdict)",
    "CREATE UNIQUE INDEX {index}token ON {t}requests (instance, token) WHERE token IS NOT NULL",
    "CREATE INDEX {index}unrouted ON {t}requests (due) WHERE due IS NOT NULL",
    # Requests and messages that could not be used.
    """CREATE TABLE {t}dead_letters (
    number {serial},
    set_aside_at {real} NOT NULL,
    kind TEXT NOT NULL,
    instance TEXT,
    name TEXT,
    reason TEXT NOT NULL,
    body TEXT NOT NULL
)""",
    # For choreography: the peer or observer whose store this is.
    "CREATE TABLE {t}peer (one INTEGER PRIMARY KEY, role_name TEXT NOT NULL)",
    # For choreography: the events that have yet to be published.
    """CREATE TABLE {t}outbox (
    number {serial},
    saga TEXT NOT NULL,
    kind TEXT NOT NULL,
    event_name TEXT,
    body TEXT NOT NULL
)""",
    # For choreography: each instance's latest handover, by which a repeated one is recognised.
    "CREATE TABLE {t}received (uid {key} PRIMARY KEY, last_revision INTEGER NOT NULL){clustered}",
    # For choreography: the parts of handovers that are still incomplete, and a peer's notes.
    """CREATE TABLE {t}parts (
    uid {key} NOT NULL,
    revision INTEGER NOT NULL,
    part_number INTEGER NOT NULL,
    body TEXT NOT NULL,
    PRIMARY KEY (uid, revision, part_number)
)""",
    # The runners' leases.
    "CREATE TABLE {t}runners (id TEXT PRIMARY KEY, lease_ends {real} NOT NULL)",
    # The latest definition of each version of a saga, for tools that lack the user's code.
    """CREATE TABLE {t}definitions (
    saga TEXT NOT NULL,
    version INTEGER NOT NULL,
    latest_body TEXT NOT NULL,
    PRIMARY KEY (saga, version)
)""",
]

# An instance has rows in these tables only if it uses the feature, so others pay nothing for them.
SINCE_VERSION_2 = [
    # With `live`, this counts and finds instances by status, saga and version without their rows.
    "CREATE INDEX {index}not_live ON {t}instances (status, saga, version, uid{covered})\n"
    "    WHERE " + NOT_LIVE,
    # With this, the instances that unwind are claimed ahead of a backlog.
    "CREATE INDEX {index}due_to_unwind ON {t}instances (saga, version, due)\n"
    "    WHERE due IS NOT NULL AND status = 'compensating'",
    # The inputs that are too long to be rewritten with the instance's row at every step.
    "CREATE TABLE {t}inputs (uid {key} PRIMARY KEY, body TEXT NOT NULL)",
    # Every definition that a runner has brought. SQLite cannot compute a fingerprint, so those
    # that the upgrade copies have none until the next write to this table.
    """CREATE TABLE {t}editions (
    number {serial},
    saga TEXT NOT NULL,
    version INTEGER NOT NULL,
    fingerprint TEXT UNIQUE,
    live_until {real} NOT NULL,
    body TEXT NOT NULL
)""",
    # Facts about the store as a whole, such as the keys with which it is encrypted.
    "CREATE TABLE {t}settings (name TEXT PRIMARY KEY, value TEXT NOT NULL)",
    # One number for each instance that asks for locks. It is the instance's place in the queues
    # of all its keys, so two instances are in the same order in every queue.
    # `kind` and `body` are the request that tells it of its turn, which has nothing of a user's.
    """CREATE TABLE {t}lock_tickets (
    number {serial},
    uid {key} NOT NULL UNIQUE,
    asked {real} NOT NULL,
    kind TEXT NOT NULL,
    body TEXT NOT NULL
)""",
    # The queue for each key, lowest place first. A holder stays in it until it releases the key.
    """CREATE TABLE {t}locks (
    lock_key {key} NOT NULL,
    place BIGINT NOT NULL,
    uid {key} NOT NULL,
    PRIMARY KEY (lock_key, place)
){clustered}""",
    # The place to which each key was granted. The primary key keeps it from having two holders.
    "CREATE TABLE {t}lock_holders (lock_key {key} PRIMARY KEY, place BIGINT NOT NULL){clustered}",
    # The keys whose queues have changed since a runner last looked at them.
    "CREATE TABLE {t}lock_checks (number {serial}, lock_key {key} NOT NULL)",
    "CREATE INDEX {index}locks_of ON {t}locks (uid)",
    # The current value of each field that a saga's `index=` names, in the clear.
    """CREATE TABLE {t}indexed_fields (
    uid {key} NOT NULL,
    field {key} NOT NULL,
    saga {key} NOT NULL,
    version INTEGER NOT NULL,
    value {key} NOT NULL,
    PRIMARY KEY (uid, field)
){clustered}""",
    "CREATE INDEX {index}by_field ON {t}indexed_fields (saga, version, field, value, uid)",
    # The other side's id for a pending call, by which a webhook finds that call.
    """CREATE TABLE {t}call_references (
    reference {key} PRIMARY KEY,
    uid {key} NOT NULL,
    call_key TEXT NOT NULL
){clustered}""",
    "CREATE INDEX {index}references_of ON {t}call_references (uid)",
    # The instances with a call that waits for its turn at a participant, longest first.
    """CREATE TABLE {t}lines (
    uid {key} NOT NULL,
    saga {key} NOT NULL,
    version INTEGER NOT NULL,
    participant {key} NOT NULL,
    kind {key} NOT NULL,
    since {real} NOT NULL,
    PRIMARY KEY (uid, participant, kind)
){clustered}""",
    "CREATE INDEX {index}in_line ON {t}lines (saga, version, participant, kind, since)",
    # The participants whose calls every runner holds.
    "CREATE TABLE {t}pauses (participant TEXT PRIMARY KEY, since {real} NOT NULL, paused_by TEXT)",
    # For choreography: the events that have left the outbox, and may have to be sent again.
    # `number` is the one that they had there. Those of one `pile` are taken in the order of `turn`.
    """CREATE TABLE {t}kept_events (
    number BIGINT PRIMARY KEY,
    pile {key} NOT NULL,
    turn {real} NOT NULL,
    receipt TEXT,
    saga TEXT NOT NULL,
    kind TEXT NOT NULL,
    event_name TEXT,
    body TEXT NOT NULL
)""",
    "CREATE INDEX {index}piled ON {t}kept_events (pile, turn, number)",
    # The latest progress of each long call. It is kept out of the journal, which only grows.
    """CREATE TABLE {t}progress (
    uid {key} NOT NULL,
    call_key {key} NOT NULL,
    attempt INTEGER NOT NULL,
    reported {real} NOT NULL,
    body TEXT NOT NULL,
    PRIMARY KEY (uid, call_key, attempt)
)""",
]

TABLES_BY_UID = (
    "instances",
    "journal",
    "inputs",
    "lines",
    "lock_tickets",
    "locks",
    "indexed_fields",
    "call_references",
    "progress",
)
"""The tables whose rows belong to the instance with their `uid`, and are deleted with it."""

CREATION = [
    *SINCE_VERSION_1,
    *SINCE_VERSION_2,
    f"INSERT INTO {{t}}meta VALUES ({VERSION}, {{random_hex}})",
]
