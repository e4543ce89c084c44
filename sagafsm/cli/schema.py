"""`sagafsm schema`: prints or applies the SQL that creates and upgrades a store."""

import contextlib

import click

from sagafsm.cli.output import say
from sagafsm.cli.store_access import store_option
from sagafsm.stores import POSTGRES_SCHEMES, open_store, sqlite
from sagafsm.stores.postgres import schema as postgres_schema
from sagafsm.stores.sql import schema, upgrades
from sagafsm.stores.sql.database import Database


@click.command("schema")
@click.option(
    "--dialect",
    type=click.Choice(["postgresql", "sqlite"]),
    default="postgresql",
    show_default=True,
)
@click.option(
    "--from",
    "version",
    type=click.IntRange(0, schema.VERSION),
    default=0,
    help="Print only the upgrade from this schema version.",
)
@click.option("--apply", is_flag=True, help="Create or upgrade the store's tables instead.")
@store_option
def schema_command(dialect: str, version: int, apply: bool, store: str) -> None:
    """Print the store's SQL, for your own migrations.

    A PostgreSQL URL in --store can name another schema with ?schema=NAME.
    """
    if apply:
        with contextlib.closing(open_store(store)) as opened:
            assert isinstance(opened, Database)
            opened.make_writable()
        say(f"The store is at schema version {schema.VERSION}.")
        return
    if dialect == "sqlite":
        statements = upgrades.statements(sqlite.TYPES, version)
    else:
        _, name = postgres_schema.split_schema(store if store.startswith(POSTGRES_SCHEMES) else "")
        statements = postgres_schema.statements(name, version)
        if version == 0:
            statements.insert(0, postgres_schema.creation(name))
    click.echo("".join(f"{statement};\n" for statement in statements), nl=False)
