"""Runs sagafsm commands as a supervisor would, and kills and pauses them. It knows no sagas."""

import random
import signal
import subprocess
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path

from tests.support.helpers import ROOT, SAGAFSM, environment
from tests.support.servers import Server


class Process:
    """One long-running command, which logs "Ready" once it is up."""

    def __init__(self, log: Path, arguments: Sequence[str], **env: str) -> None:
        self.log, self._arguments, self._env = log, arguments, environment(**env)
        self._env["PYTHONFAULTHANDLER"] = "1"  # A crash in C code would otherwise leave no trace.
        self._process: subprocess.Popen | None = None
        self._resume_at: float | None = None
        self.crashes: list[int] = []
        """Its exit status, for each time that it ended by itself after it was up."""

    def start(self) -> None:
        with self.log.open("ab") as log:
            self._log_start, self._resume_at = log.tell(), None
            self._process = subprocess.Popen(
                [*SAGAFSM, *self._arguments], cwd=ROOT, env=self._env, stdout=log, stderr=log
            )

    def _has_come_up(self) -> bool:
        return b"Ready" in self.log.read_bytes()[self._log_start :]

    def is_working(self) -> bool:
        return self._resume_at is None and self._process.poll() is None and self._has_come_up()

    def kill(self) -> None:
        if self._process:
            self._process.kill()
            self._process.wait()

    def pause(self, seconds: float) -> None:
        self._process.send_signal(signal.SIGSTOP)
        self._resume_at = time.monotonic() + seconds

    def tend(self) -> None:
        """End a pause that is over, and start again what a server's outage kept from starting."""
        if self._resume_at is not None and time.monotonic() >= self._resume_at:
            self._process.send_signal(signal.SIGCONT)
            self._resume_at = None
        if self._process.poll() is not None:
            if self._has_come_up():
                self.crashes.append(self._process.returncode)
            self.start()

    def terminate(self) -> subprocess.Popen:
        self._process.terminate()
        return self._process


class Havoc:
    """`groups` maps a role to its processes, and `pauses` to how long one of them may freeze."""

    def __init__(
        self,
        groups: Mapping[str, Sequence[Process]],
        pauses: Mapping[str, tuple[float, float]],
        servers: Mapping[str, Server],
        seed: int,
    ) -> None:
        self._groups, self._pauses, self._servers = groups, pauses, servers
        self._chance = random.Random(seed)
        self.processes = [process for group in groups.values() for process in group]
        self.dealt: Counter[str] = Counter()

    def __enter__(self) -> "Havoc":
        for process in self.processes:
            process.start()
        return self

    def __exit__(self, *_: object) -> None:
        for process in self.processes:
            process.kill()

    def wait(self, condition: Callable[[], object], seconds: float) -> bool:
        """Whether the condition came true in time. The processes are tended meanwhile."""
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            for process in self.processes:
                process.tend()
            if condition():
                return True
            time.sleep(0.02)
        return False

    def stop(self) -> None:
        """Let every process finish the calls that it has."""
        for stopping in [process.terminate() for process in self.processes]:
            stopping.wait(60)

    def all_work(self) -> bool:
        return all(process.is_working() for process in self.processes)

    def blows(self, rounds: int) -> Iterator[tuple[str, str]]:
        """Every kind once in each round, in a random order."""
        kinds = [(verb, role) for role in self._groups for verb in ("kill", "pause")]
        kinds += [("restart", name) for name in self._servers]
        for _ in range(rounds):
            yield from self._chance.sample(kinds, len(kinds))

    def strike(self, verb: str, target: str) -> None:
        """A pause outlasts this call, and a killed process is still starting, so blows overlap."""
        self.dealt[f"{verb} {target}"] += 1
        if verb == "restart":
            self._servers[target].stop()
            self.wait(lambda: False, self._chance.uniform(0, 2))
            self._servers[target].start()
            return
        group = self._chance.sample(self._groups[target], len(self._groups[target]))
        process = max(group, key=Process.is_working)
        if verb == "pause":
            process.pause(self._chance.uniform(*self._pauses[target]))
        else:
            process.kill()
            process.start()
