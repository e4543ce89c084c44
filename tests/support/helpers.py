"""Helpers that many tests share."""

import asyncio
import contextlib
import os
import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).parents[2]
DEFINITIONS = ROOT / "definitions"
SAGAFSM = [sys.executable, "-m", "sagafsm"]


def environment(**extra):
    inherited = {name: value for name, value in os.environ.items() if name != "SAGAFSM_STORE"}
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    return inherited | {"PATH": path} | {name: str(value) for name, value in extra.items()}


def cli(*arguments, cwd, status=0, input=None, **env):
    """Run the real command. No outcome may show a traceback."""
    done = subprocess.run(
        [*SAGAFSM, *map(str, arguments)],
        cwd=cwd,
        env=environment(**env),
        input=input,
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert "Traceback" not in done.stderr, done.stderr
    assert done.returncode == status, done.stdout + done.stderr
    return done


@contextlib.contextmanager
def background(*arguments, cwd, **env):
    """A long-running command, with its output on `stdout`. It is killed at the end."""
    with subprocess.Popen(
        [*SAGAFSM, *map(str, arguments)],
        cwd=cwd,
        env=environment(**env),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def read_until(process, text):
    seen = ""
    while text not in seen:
        line = process.stdout.readline()
        assert line, f"It ended without saying {text!r}:\n{seen}"
        seen += line
    return seen


def eventually(condition, seconds=60):
    """For what another process does, where there is no event to wait for."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "It never happened."
        time.sleep(0.01)
    return result


class Events(list):
    """An `on_event` listener that can be awaited."""

    def __init__(self):
        self._changed = asyncio.Event()

    def __call__(self, event):
        self.append(event)
        self._changed.set()

    def matching(self, kind, name=None):
        return [each for each in self if each.kind == kind and name in (None, each.name)]

    async def until(self, kind, name=None, count=1):
        async with asyncio.timeout(60):
            while len(found := self.matching(kind, name)) < count:
                self._changed.clear()
                await self._changed.wait()
        return found[count - 1]
