"""After a plain `pip install -e .`, Python and mypy both read the source where it is."""

import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import pytest

from tests.project.source import copy_source

pytest.importorskip("mypy", reason="pip install mypy")

PROGRAM = """
import sagafsm
from sagafsm.renderers import added

reveal_type(sagafsm.Retry().factor)
reveal_type(sagafsm.EDITED)
reveal_type(added.ADDED)
"""


def test_another_folder_sees_the_types_and_every_edit(tmp_path):
    clone, environment, app = tmp_path / "clone", tmp_path / "environment", tmp_path / "app"
    copy_source(clone)
    app.mkdir()

    def run(*command):
        result = subprocess.run(command, cwd=app, capture_output=True, text=True)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    venv.create(environment)
    paths = sysconfig.get_paths("venv", vars={"base": environment, "platbase": environment})
    python = Path(paths["scripts"], "python")
    # This lends it pip and the dependencies. The .pth files of that folder are not read.
    Path(paths["purelib"], "lent.pth").write_text(sysconfig.get_path("purelib"))
    offline = "--no-index", "--no-deps", "--no-build-isolation"
    run(python, "-m", "pip", "install", *offline, "-e", clone)

    with (clone / "sagafsm" / "__init__.py").open("a") as file:
        file.write("EDITED = b'edited'\n")
    (clone / "renderers" / "added.py").write_text("ADDED = True\n")
    program = "import sagafsm.renderers.added as a, sagafsm; print(sagafsm.EDITED, a.ADDED)"
    assert run(python, "-c", program) == "b'edited' True\n"

    (app / "app.py").write_text(PROGRAM)
    report = run(sys.executable, "-m", "mypy", "--python-executable", python, "app.py")
    revealed = [line.split('"')[1] for line in report.splitlines() if "Revealed" in line]
    assert [name.removeprefix("builtins.") for name in revealed] == ["float", "bytes", "bool"]
