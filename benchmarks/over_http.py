"""The workload with its participant behind HTTP: `python -m benchmarks.over_http`.

The participant is `sagafsm participant`, in a process of its own.
"""

import statistics
import subprocess
import sys
import time

from benchmarks.harness import alone, hardware, sqlite_file
from benchmarks.workload import Four, Tally, on_sagafsm, through
from benchmarks.workload import handlers as handlers_of
from sagafsm import Runner
from tests.support.helpers import ROOT, read_until
from tests.support.servers import free_port

IN_FLIGHT = 200
handlers = {"p": handlers_of(Tally())}
sagas = [Four]


async def over_http(store, count):
    url = f"http://bench:secret@127.0.0.1:{free_port()}"
    serve = [sys.executable, "-m", "sagafsm", "participant", "benchmarks.over_http", "p"]
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen([*serve, "--transport", url], cwd=ROOT, **output) as participant:
        try:
            read_until(participant, "Ready")
            async with Runner([Four], {"p": url}, store) as runner:
                return await through(runner, count, IN_FLIGHT)
        finally:
            participant.terminate()


async def in_process(store, count):
    return await on_sagafsm(store, count, IN_FLIGHT)


async def with_cpu_time(workload, count):
    """Sagas a second, and the runner's milliseconds of CPU time for each."""
    with sqlite_file() as store:
        began = time.process_time()
        rate = await workload(store, count)
        return rate, 1000 * (time.process_time() - began) / count


def main():
    print(f"Medians of 3. {hardware()}.")
    for name, workload, count in (("In process", in_process, 10_000), ("HTTP", over_http, 3000)):
        runs = [alone(with_cpu_time, workload, count) for _ in range(3)]
        rate, cpu = map(statistics.median, zip(*runs, strict=True))
        print(f"{name}: {rate:,.0f} sagas a second, {cpu:.2f} ms of the runner's CPU for each")


if __name__ == "__main__":
    main()
