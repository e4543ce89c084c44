"""The workload's participant behind HTTP, in a process of its own.

For sagafsm, this module is the app that `sagafsm participant` serves. For DBOS,
`python -m benchmarks.remote PORT` is a bare ASGI app that does less: it checks nothing.
"""

import contextlib
import json
import socket
import subprocess
import sys
from pathlib import Path

from benchmarks import workload

_TALLY = "Tally:"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextlib.contextmanager
def participant(command, sagas):
    """Runs one of the two servers during the block, and then verifies what it was asked to do."""
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(command, cwd=Path(__file__).parents[1], **output) as process:
        try:
            assert any("Ready" in line for line in process.stdout), "The participant did not start."
            yield
        finally:
            process.terminate()
        report = process.stdout.read().partition(_TALLY)[2].partition("\n")[0]
    workload.Tally(report.split()).verify(sagas)


sagas = [workload.Four]


@contextlib.contextmanager
def participants():
    tally = workload.Tally()
    try:
        yield {"p": workload.handlers(tally)}
    finally:
        print(_TALLY, *tally, flush=True)


def serve_bare(port):
    import uvicorn

    tally = workload.Tally()

    async def app(scope, receive, send):
        if scope["type"] == "lifespan":
            await receive()
            await send({"type": "lifespan.startup.complete"})
            print("Ready", flush=True)
            await receive()
            print(_TALLY, *tally, flush=True)
            await send({"type": "lifespan.shutdown.complete"})
            return
        name, payload = scope["path"][1:], json.loads((await receive())["body"])
        tally.append(name)
        status = 422 if workload.is_rejected(name, payload["number"]) else 200
        headers = [(b"content-length", b"0")]
        await send({"type": "http.response.start", "status": status, "headers": headers})
        await send({"type": "http.response.body"})

    config = uvicorn.Config(app, log_level="error", timeout_keep_alive=600)
    uvicorn.Server(config).run([socket.create_server(("127.0.0.1", port), backlog=1024)])


if __name__ == "__main__":
    serve_bare(int(sys.argv[1]))
