"""PostgreSQL's form of the schema. It needs no driver, so that it can be printed anywhere."""

import re

from sagafsm.errors import StoreError
from sagafsm.stores.sql.schema import Types

DEFAULT_SCHEMA = "sagafsm"


def split_schema(url: str) -> tuple[str, str]:
    """The URL without our `schema=` parameter, which libpq would refuse, and that schema."""
    match = re.search(r"(?<=[?&])schema=([^&]*)&?", url)
    if match is None:
        return url, DEFAULT_SCHEMA
    return (url[: match.start()] + url[match.end() :]).rstrip("?&"), match[1]


def creation(name: str) -> str:
    return f'CREATE SCHEMA IF NOT EXISTS "{name}"'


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
        random_hex="replace(gen_random_uuid()::text, '-', '')",
    )
