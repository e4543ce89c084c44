"""Runs each measurement in a fresh process, on a fresh store."""

import asyncio
import contextlib
import fnmatch
import functools
import inspect
import logging
import multiprocessing
import os
import platform
import re
import sqlite3
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import click


def _call(function, arguments, options):
    logging.disable(logging.WARNING)  # Each retry is a warning, and would bury the table.
    result = function(*arguments, **options)
    return asyncio.run(result) if inspect.iscoroutine(result) else result


@contextlib.contextmanager
def processes(count):
    """A function that starts a call in a process of its own, and gives its future."""
    with ProcessPoolExecutor(count, multiprocessing.get_context("spawn")) as pool:
        yield lambda function, *arguments, **options: pool.submit(
            _call, function, arguments, options
        )


def alone(function, *arguments, **options):
    with processes(1) as start:
        return start(function, *arguments, **options).result()


@contextlib.contextmanager
def sqlite_file():
    """In the system's temporary folder, like the PostgreSQL server's data."""
    with tempfile.TemporaryDirectory() as folder:
        yield f"{folder}/bench.db"


def megabytes(field="VmRSS"):
    """Resident memory now, or with VmHWM at its peak. Linux only."""
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def hardware():
    return (
        f"{os.cpu_count()} cores ({platform.machine()}), Python {platform.python_version()}, "
        f"SQLite {sqlite3.sqlite_version}"
    )


class Servers(contextlib.ExitStack):
    """Starts each server when it is first needed, and stops them all at the end."""

    @functools.cached_property
    def postgres(self):
        from tests.support.servers import Postgres  # It imports pytest, which no measurement needs.

        return self.enter_context(Postgres())

    @functools.cached_property
    def rabbitmq(self):
        from tests.support.servers import RabbitMQ

        return self.enter_context(RabbitMQ())

    def new_store(self, database):
        """A context manager that gives an empty store on "SQLite" or "PostgreSQL"."""
        if database == "SQLite":
            return sqlite_file()
        return contextlib.nullcontext(self.postgres.new_database())


def chosen(names, rows):
    """The rows with these names, in their own order. A name may have wildcards, as in a shell."""
    for name in names:
        if not fnmatch.filter(rows, name):
            raise click.UsageError(f"No row is called {name!r}. There are: {', '.join(rows)}.")
    return [row for row in rows if not names or any(fnmatch.fnmatch(row, n) for n in names)]


def print_table(header, lines, *, text_columns):
    """Markdown that also reads well in a terminal. The other columns hold numbers."""
    widths = [max(map(len, column)) for column in zip(header, *lines, strict=True)]
    rule = ["-" * w if n in text_columns else "-" * (w - 1) + ":" for n, w in enumerate(widths)]
    for line in (header, rule, *lines):
        cells = [
            cell.ljust(widths[n]) if n in text_columns else cell.rjust(widths[n])
            for n, cell in enumerate(line)
        ]
        print(f"| {' | '.join(cells)} |")
