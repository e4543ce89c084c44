"""Runs the real code of sagafsm 0.1.0, from this repository's history, in another process."""

import contextlib
import io
import subprocess
import sys
import tarfile

import pytest

from tests.support.helpers import ROOT

_COMMIT = "c87ba07"
# It runs each line that it is sent, and answers "ok" or with the error.
_SERVER = """
import sqlite3, sys
import sagafsm
from sagafsm import BlockingRunner, Client
from sagafsm.stores.protocol import Change, DeadLetter, Effects, Room
from tests.stored.write import SAGAS, Abc, Data, Recorder
assert sagafsm.__file__.startswith(sys.argv[2]), sagafsm.__file__
address = sys.argv[1]
for line in sys.stdin:
    try:
        exec(line)
        print("ok", flush=True)
    except Exception as error:
        print(type(error).__name__, repr(str(error)), flush=True)
"""


def unpack(folder):
    try:
        archive = subprocess.check_output(["git", "archive", _COMMIT], cwd=ROOT)
    except (OSError, subprocess.CalledProcessError):
        pytest.skip("This needs git, and a clone with its history: git fetch --unshallow.")
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extraction_filter = getattr(tarfile, "data_filter", None)
        files.extractall(folder)
    return folder


class OldProcess:
    def __init__(self, process):
        self.process = process

    def attempt(self, line):
        print(line, file=self.process.stdin, flush=True)
        return self.process.stdout.readline().strip()

    def do(self, *lines):
        for line in lines:
            assert self.attempt(line) == "ok"


@contextlib.contextmanager
def old_process(folder, address):
    command = [sys.executable, "-c", _SERVER, str(address), str(folder)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, cwd=folder, text=True, **pipes) as process:
        try:
            yield OldProcess(process)
        finally:
            process.kill()
