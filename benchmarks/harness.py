"""Runs each measurement in a fresh process, on a fresh store."""

import asyncio
import contextlib
import inspect
import multiprocessing
import os
import platform
import re
import sqlite3
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path


def _call(function, arguments, options):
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
