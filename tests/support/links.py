"""Every kind of connection that a user can bring, behind one blocking face."""

import asyncio
import contextlib
import inspect
import sqlite3
import sys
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

from sagafsm.connections.adapter import finish, settled

_SHARED = ["connection", "session", "scoped", "async_connection", "async_session", "django"]
ON_SQLITE = [f"sqlite-{kind}" for kind in ("sqlite3", *_SHARED)]
ON_POSTGRES = [f"postgres-{kind}" for kind in ("psycopg", "async_psycopg", *_SHARED)]
_OTHER_MODES = [
    "sqlite-sqlite3-no_isolation",
    *["sqlite-sqlite3-autocommit"] * (sys.version_info >= (3, 12)),
    "sqlite-session-begin_event",
    "sqlite-session-bound",
    "sqlite-async_scoped",
    "postgres-psycopg-autocommit",
    "postgres-async_psycopg-autocommit",
    "postgres-session-bound",
    "postgres-async_session-bound",
]
IN_EVERY_MODE = ON_SQLITE + ON_POSTGRES + _OTHER_MODES
WITH_BLOCKS = [each for each in IN_EVERY_MODE if "sqlite3" not in each]
ALWAYS_IN_A_TRANSACTION = [
    *["sqlite-sqlite3-manual"] * (sys.version_info >= (3, 12)),
    "sqlite-django-manual",
    "postgres-django-manual",
]
_SQLITE3_MODES = {
    "": {},
    "no_isolation": {"isolation_level": None},
    "autocommit": {"autocommit": True},
    "manual": {"autocommit": False},
}
_DRIVERS = {False: "sqlite", True: "sqlite+aiosqlite"}


class Database:
    def __init__(self, address, kind, mode=""):
        self.address, self.kind, self.mode = str(address), kind, mode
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
        self.mode, self.is_postgres = database.mode, database.is_postgres
        self.bound_to = None
        """The SQLAlchemy connection of a session that is bound to one."""
        self._runner = self.enter_context(asyncio.Runner(loop_factory=asyncio.new_event_loop))
        self.raw = self._connect(database, engine_options)
        self.callback(lambda: self.wait(self.raw.close()))

    def _connect(self, database, engine_options):
        address = database.address
        if self.kind == "sqlite3":
            db = sqlite3.connect(address, timeout=30, **_SQLITE3_MODES[self.mode])
            db.row_factory = lambda cursor, row: {"not": "a tuple"}
            return db
        if self.kind.endswith("psycopg"):
            kind = psycopg.AsyncConnection if self.is_async else psycopg.Connection
            autocommit = self.mode == "autocommit"
            return self.wait(kind.connect(address, row_factory=dict_row, autocommit=autocommit))
        if self.kind == "django":
            return _django_connection(database)
        if database.is_postgres:
            url = address.replace("postgresql", "postgresql+psycopg")
        else:
            url = f"{_DRIVERS[self.is_async]}:///{address}?timeout=30"
        create = async_sqlalchemy.create_async_engine if self.is_async else sqlalchemy.create_engine
        engine = create(url, **engine_options)
        self.callback(lambda: self.wait(engine.dispose()))
        if self.mode == "begin_event":  # What SQLAlchemy's manual advises for SQLite.
            listen = sqlalchemy.event.listen
            listen(engine, "connect", lambda driver, _: setattr(driver, "isolation_level", None))
            listen(engine, "begin", lambda connection: connection.exec_driver_sql("BEGIN"))
        if self.mode == "bound":
            engine_or_connection = self.bound_to = self.wait(engine.connect())
            self.callback(lambda: self.wait(self.bound_to.close()))
        else:
            engine_or_connection = engine
        if self.kind == "async_scoped":
            sessions = async_sqlalchemy.async_sessionmaker(engine)
            return async_sqlalchemy.async_scoped_session(sessions, scopefunc=lambda: 1)
        if self.kind.endswith("connection"):
            return self.wait(engine.connect())
        if self.kind == "scoped":
            return orm.scoped_session(orm.sessionmaker(engine))
        session = async_sqlalchemy.AsyncSession if self.is_async else orm.Session
        return session(engine_or_connection)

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
            self.end(commit=commit)

    def end(self, *, commit):
        """End whatever transaction is open, by hand."""
        if self.kind == "sqlite3" and self.mode == "autocommit":  # Its methods do nothing.
            if self.raw.in_transaction:
                self.raw.execute("COMMIT" if commit else "ROLLBACK")
            return
        for each in filter(None, [self.raw, self.bound_to]):
            self.wait(each.commit() if commit else each.rollback())

    @contextlib.contextmanager
    def block(self, opener=None):
        """The library's own `with` block for a transaction, or the one that `opener` gives."""
        if opener:
            block = opener()
        elif self.kind == "django":
            block = transaction.atomic(self.raw.alias)
        else:
            block = self.raw.transaction() if "psycopg" in self.kind else self.raw.begin()
        with contextlib.ExitStack() as stack:
            if self.is_async:
                self.wait(block.__aenter__())
                stack.push(lambda *raised: self.wait(block.__aexit__(*raised)))
            else:
                stack.enter_context(block)
            yield

    def open_by_accident(self):
        """Leave a transaction open that no block will commit."""
        needs_begin = self.kind in ("sqlite3", "django") or self.mode == "autocommit"
        self.wait(self.execute("BEGIN" if needs_begin and self.mode != "manual" else "SELECT 1"))

    def behind(self, barrier, call, work):
        """Run `work`, a coroutine function that awaits `perform`, as this library's users would."""
        if self.is_async:
            return self.wait(barrier.run_async(self.raw, call, work))
        return barrier.run(self.raw, call, lambda: finish(work()))

    async def perform(self, action):
        """Run a statement or a function, in work for either kind of connection."""
        return await settled(self.execute(action) if isinstance(action, str) else action())

    def rollbacks(self):
        """By name, the ways in which work can lose its writes and carry on, each for `perform`.

        They need the table of `UNIQUE_TABLE`.
        """
        raw, ways = self.raw, {"a ROLLBACK statement": "ROLLBACK"}
        if self.is_postgres:
            ways["an error that is caught"] = "INSERT INTO taken VALUES (1)"
        else:
            ways["ON CONFLICT ROLLBACK"] = "INSERT OR ROLLBACK INTO taken VALUES (1)"
        if self.kind == "django":
            ways["set_rollback"] = lambda: transaction.set_rollback(True, raw.alias)
        elif "psycopg" not in self.kind:  # It forbids this in a block.
            ways["rollback()"] = raw.rollback
        if "session" in self.kind or "scoped" in self.kind:
            ways["close()"] = raw.close
        if self.kind.endswith(("connection", "session")):
            ways["invalidate()"] = raw.invalidate
        if self.bound_to:  # Its connection would stay invalid until the caller's own rollback.
            del ways["invalidate()"]
        elif (
            self.kind == "async_connection"
            and not self.is_postgres
            and sqlalchemy.__version__ < "2.1"
        ):
            del ways["invalidate()"]  # There it leaves the file locked.
        return ways


UNIQUE_TABLE = "CREATE TABLE taken (id INTEGER PRIMARY KEY)", "INSERT INTO taken VALUES (1)"


def _django_connection(database):
    if database.is_postgres:
        parts = psycopg.conninfo.conninfo_to_dict(database.address)
        options = {key.upper().removeprefix("DB"): value for key, value in parts.items()}
    else:
        options = {"NAME": database.address, "OPTIONS": {"timeout": 30}}
    options["ENGINE"] = f"django.db.backends.{'postgresql' if database.is_postgres else 'sqlite3'}"
    options["AUTOCOMMIT"] = database.mode != "manual"
    alias = uuid.uuid4().hex
    connections.settings[alias] = connections.configure_settings({"default": options})["default"]
    return ConnectionProxy(connections, alias)  # What `django.db.connection` is.


@pytest.fixture(params=ON_SQLITE + ON_POSTGRES)
def database(request, tmp_path):
    server, *kind = request.param.split("-")
    if not settings.configured:
        settings.configure()
        django.setup()
    connections.settings  # noqa: B018 (It is cached, and threads would race to fill it.)
    is_postgres = server == "postgres"
    return Database(
        request.getfixturevalue("postgres_url") if is_postgres else tmp_path / "app.db", *kind
    )


def only(*kinds):
    return pytest.mark.parametrize("database", kinds, indirect=True)
