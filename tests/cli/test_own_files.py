"""No command's -o replaces a file of the user's own, and each replaces what it wrote itself."""

import contextlib
import shutil
import sqlite3
from pathlib import Path

import pytest
from click.testing import CliRunner

from sagafsm import BlockingRunner
from sagafsm.cli.main import main
from sagafsm.definition.serialization import to_json
from tests.support.sagas import Data, Recorder, abc

SHOW, STATS, DIFF = "show x --store s.db", "stats abc --store s.db", "diff old.json new.json"


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with BlockingRunner([Abc := abc()], {"p": Recorder()}, "s.db") as runner:
        runner.run(Abc, Data(), "x")
    shutil.copy("s.db", "store.mmd")
    Path("old.json").write_text(to_json(Abc.definition))
    Path("new.json").write_text(to_json(abc(timeout=5).definition))
    for name in ("app.py", "README.md", "pyproject.toml"):
        Path(name).write_text("# Mine.\n")


def run(line):
    return CliRunner().invoke(main, line.split())


@pytest.mark.parametrize(
    "line",
    [
        *(f"{SHOW} -f mermaid -o {name}" for name in ("app.py", "s.db", "pyproject.toml")),
        *(f"{DIFF} -f text -o {name}" for name in ("app.py", "s.db", "old.json")),
        *(f"{command} -o README.md" for command in (SHOW, DIFF)),
        "stats abc --store store.mmd -o store.mmd",
        "render definitions.order -f json -o s.db",
    ],
)
def test_a_file_of_the_users_own_is_kept(line):
    before = (own := Path(line.split()[-1])).read_bytes()
    done = run(line)
    assert (done.exit_code, own.read_bytes()) == (2, before)
    assert "nothing was written. Choose another -o" in done.stderr


def test_the_log_beside_a_store_is_kept():
    with contextlib.closing(sqlite3.connect("s.db")) as db:
        db.execute("SELECT * FROM sagafsm_meta")
        assert "belongs to a SQLite database" in run(f"{DIFF} -f text -o s.db-wal").stderr


@pytest.mark.parametrize(
    ("command", "formats"),
    [
        (SHOW, "markdown mermaid dot"),
        (DIFF, "text markdown mermaid dot"),
        ("diff old.json old.json", "text markdown mermaid dot"),
    ],
)
def test_what_a_command_wrote_is_replaced_whatever_its_name(command, formats):
    for format in formats.split():
        line, file = f"{command} -f {format} -o {format}.out", Path(f"{format}.out")
        assert run(line).exit_code == 0
        file.write_bytes((fresh := file.read_bytes()) + b"stale")
        assert (run(line).exit_code, file.read_bytes()) == (0, fresh)
