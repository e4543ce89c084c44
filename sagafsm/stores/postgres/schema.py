"""PostgreSQL's form of the schema. It needs no driver, so that it can be printed anywhere."""

import re

from sagafsm.errors import StoreError
from sagafsm.stores.sql import upgrades
from sagafsm.stores.sql.schema import SINCE_VERSION_2, Types

DEFAULT_SCHEMA = "sagafsm"
CLOCK = "extract(epoch FROM clock_timestamp())::float8"

# A new table has no grants, so the application's role would lose a store that its owner upgrades.
# This gives each role the rights on the new tables that it has on `instances`.
_COPY_GRANTS = """DO $$
DECLARE given record;
BEGIN
    FOR given IN SELECT privilege_type, grantee
        FROM pg_class, aclexplode(coalesce(relacl, acldefault('r', relowner)))
        WHERE oid = '{t}instances'::regclass
    LOOP
        EXECUTE 'GRANT ' || given.privilege_type || ' ON {tables} TO '
            || CASE given.grantee WHEN 0 THEN 'PUBLIC' ELSE given.grantee::regrole::text END;
    END LOOP;
END $$"""


def split_schema(url: str) -> tuple[str, str]:
    """The URL without our `schema=` parameter, which libpq would refuse, and that schema."""
    match = re.search(r"(?<=[?&])schema=([^&]*)&?", url)
    if match is None:
        return url, DEFAULT_SCHEMA
    return (url[: match.start()] + url[match.end() :]).rstrip("?&"), match[1]


def creation(name: str) -> str:
    return f'CREATE SCHEMA IF NOT EXISTS "{name}"'


def statements(name: str, version: int) -> list[str]:
    """What brings the store in the schema `name` from `version` (0 for none) to this release's."""
    types = types_for(name)
    shared = upgrades.statements(types, version)
    if version != 1:
        return shared
    new_tables = re.findall(r"CREATE TABLE \{t\}(\w+)", " ".join(SINCE_VERSION_2))
    tables = ", ".join(types["t"] + table for table in new_tables)
    return [*shared, _COPY_GRANTS.format(t=types["t"], tables=tables)]


def types_for(name: str) -> Types:
    if not re.fullmatch(r"[a-z_][a-z0-9_]{0,62}", name):
        raise StoreError("A schema's name takes up to 63 lower-case letters, digits and _.")
    return Types(
        t=f'"{name}".',
        index="sagafsm_",
        key='TEXT COLLATE "C"',
        real="DOUBLE PRECISION",
        serial="BIGINT GENERATED ALWAYS AS IDENTITY PRIMARY KEY",
        clustered="",
        covered="",
        random_hex="replace(gen_random_uuid()::text, '-', '')",
        clock=CLOCK,
    )
