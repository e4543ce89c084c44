"""Runs a sagafsm command as a supervisor would, and can kill or freeze it. It knows no sagas."""

import signal
import subprocess
from collections.abc import Sequence
from pathlib import Path

from tests.support.helpers import ROOT, SAGAFSM, environment


class Process:
    """One long-running command, which logs "Ready" once it is up."""

    def __init__(self, name: str, folder: Path, arguments: Sequence[str], **env: object) -> None:
        self.name, self._log = name, folder / f"{name}.log"
        self._arguments, self._env = arguments, environment(**env)
        self._env["PYTHONFAULTHANDLER"] = "1"  # A crash in C code would otherwise leave no trace.
        self._process: subprocess.Popen | None = None
        self.exits: list[int] = []
        """Its exit status for each time that it ended by itself, other than failing to start."""

    def start(self) -> None:
        with self._log.open("ab") as log:
            self._log_start, self._was_ready = log.tell(), False
            self._process = subprocess.Popen(
                [*SAGAFSM, *self._arguments], cwd=ROOT, env=self._env, stdout=log, stderr=log
            )

    def _has_come_up(self) -> bool:
        if not self._was_ready:
            with self._log.open("rb") as log:
                log.seek(self._log_start)
                self._was_ready = b"Ready" in log.read()
        return self._was_ready

    def is_working(self) -> bool:
        return self._process.poll() is None and self._has_come_up()

    def kill(self) -> None:
        if self._process:
            self._process.kill()
            self._process.wait()

    def freeze(self) -> None:
        self._process.send_signal(signal.SIGSTOP)

    def thaw(self) -> None:
        self._process.send_signal(signal.SIGCONT)

    def tend(self) -> None:
        """Start it again if it has ended. A command that finds its store down exits with 1."""
        if (status := self._process.poll()) is not None:
            if status != 1 or self._has_come_up():
                self.exits.append(status)
            self.start()

    def terminate(self) -> None:
        self._process.terminate()

    def ends_within(self, seconds: float) -> bool:
        try:
            self._process.wait(seconds)
        except subprocess.TimeoutExpired:
            return False
        return True
