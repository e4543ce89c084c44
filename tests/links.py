"""Every kind of connection that a user can bring, behind one blocking face."""

import asyncio
import contextlib
import inspect
import sqlite3
import uuid

import django
import psycopg
import pytest
import sqlalchemy
from django.conf import settings
from django.db import connections, transaction
from django.utils.connection import ConnectionProxy
from psycopg.rows import dict_row
from sqlalchemy import orm
from sqlalchemy.ext import asyncio as async_sqlalchemy

_SHARED = ["connection", "session", "scoped", "async_connection", "async_session", "django"]
ON_SQLITE = [f"sqlite-{kind}" for kind in ("sqlite3", *_SHARED)]
ON_POSTGRES = [f"postgres-{kind}" for kind in ("psycopg", "async_psycopg", *_SHARED)]
_DRIVERS = {False: "sqlite", True: "sqlite+aiosqlite"}


class Database:
    def __init__(self, address, kind):
        self.address, self.kind = str(address), kind
        self.is_postgres = "://" in self.address

    def query(self, sql):
        """What is committed, as another connection sees it."""
        connect = psycopg.connect if self.is_postgres else sqlite3.connect
        with contextlib.closing(connect(self.address)) as db, db:
            cursor = db.execute(sql)
            return cursor.fetchall() if cursor.description else None

    def link(self, **engine_options):
        return Link(self, engine_options)


class Link(contextlib.ExitStack):
    """`raw` is the connection. For an async one, `wait` runs what it returns."""

    def __init__(self, database, engine_options):
        super().__init__()
        self.kind, self.is_async = database.kind, database.kind.startswith("async")
        self._runner = self.enter_context(asyncio.Runner(loop_factory=asyncio.new_event_loop))
        self.raw = self._connect(database, engine_options)
        self.callback(lambda: self.wait(self.raw.close()))

    def _connect(self, database, engine_options):
        address = database.address
        if self.kind == "sqlite3":
            db = sqlite3.connect(address, timeout=30)
            db.row_factory = lambda cursor, row: {"not": "a tuple"}
            return db
        if self.kind.endswith("psycopg"):
            kind = psycopg.AsyncConnection if self.is_async else psycopg.Connection
            return self.wait(kind.connect(address, row_factory=dict_row))
        if self.kind == "django":
            return _django_connection(database)
        if database.is_postgres:
            url = address.replace("postgresql", "postgresql+psycopg")
        else:
            url = f"{_DRIVERS[self.is_async]}:///{address}?timeout=30"
        create = async_sqlalchemy.create_async_engine if self.is_async else sqlalchemy.create_engine
        engine = create(url, **engine_options)
        self.callback(lambda: self.wait(engine.dispose()))
        if self.kind.endswith("connection"):
            return self.wait(engine.connect())
        if self.kind == "scoped":
            return orm.scoped_session(orm.sessionmaker(engine))
        return (async_sqlalchemy.AsyncSession if self.is_async else orm.Session)(engine)

    def wait(self, value):
        async def awaited():
            return await value

        return self._runner.run(awaited()) if inspect.isawaitable(value) else value

    def execute(self, sql):
        if self.kind == "django":
            return self.raw.cursor().execute(sql)
        is_plain = self.kind.endswith(("sqlite3", "psycopg"))
        return self.raw.execute(sql if is_plain else sqlalchemy.text(sql))

    @contextlib.contextmanager
    def transaction(self, *, commit):
        """As each library's users would open it."""
        if self.kind == "django":
            with transaction.atomic(self.raw.alias):
                yield
                transaction.set_rollback(not commit, self.raw.alias)
        else:
            yield
            self.wait(self.raw.commit() if commit else self.raw.rollback())


def _django_connection(database):
    if database.is_postgres:
        parts = psycopg.conninfo.conninfo_to_dict(database.address)
        options = {key.upper().removeprefix("DB"): value for key, value in parts.items()}
    else:
        options = {"NAME": database.address, "OPTIONS": {"timeout": 30}}
    options["ENGINE"] = f"django.db.backends.{'postgresql' if database.is_postgres else 'sqlite3'}"
    alias = uuid.uuid4().hex
    connections.settings[alias] = connections.configure_settings({"default": options})["default"]
    return ConnectionProxy(connections, alias)  # What `django.db.connection` is.


@pytest.fixture(params=ON_SQLITE + ON_POSTGRES)
def database(request, tmp_path):
    server, kind = request.param.split("-")
    if not settings.configured:
        settings.configure()
        django.setup()
    connections.settings  # noqa: B018 (It is cached, and threads would race to fill it.)
    is_postgres = server == "postgres"
    return Database(
        request.getfixturevalue("postgres_url") if is_postgres else tmp_path / "app.db", kind
    )


def only(*kinds):
    return pytest.mark.parametrize("database", kinds, indirect=True)
