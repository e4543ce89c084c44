"""A runner in a process of its own, which prints each call that it makes.

python -m tests.support.store_worker STORE LEASE [GATE]: step b waits until the file GATE exists.
"""

import asyncio
import contextlib
import logging
import os
import subprocess
import sys

from sagafsm import Runner
from tests.support.helpers import ROOT, read_until
from tests.support.sagas import Recorder, abc

Abc = abc()


@contextlib.contextmanager
def worker(store, lease=10, gate=""):
    with subprocess.Popen(
        [sys.executable, "-um", "tests.support.store_worker", str(store), str(lease), str(gate)],
        cwd=ROOT,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    ) as process:
        try:
            read_until(process, "ready")
            yield process
        finally:
            process.kill()


async def main(store, lease, gate):
    def handler(name):
        async def handle(data, call):
            print("call", name, call.saga_id, call.attempt)
            while name == "b" and gate and not os.path.exists(gate):
                await asyncio.sleep(0.01)
            return f"by-{os.getpid()}"

        return handle

    participant = Recorder(**{name: handler(name) for name in "abc"})
    async with Runner([Abc], {"p": participant}, store, lease=float(lease)) as runner:
        print("ready")
        await runner.serve()


if __name__ == "__main__":
    logging.basicConfig()
    asyncio.run(main(*sys.argv[1:]))
