"""What is installed, what an import costs, and whether the manual names all of it."""

import shutil
import subprocess
import sys
import tomllib
import typing
import zipfile

import sagafsm
from sagafsm import limits, testing
from sagafsm.cli.main import main
from sagafsm.core.records import EntryKind
from sagafsm.runtime.async_client import AsyncMethods
from tests.support import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]


def test_the_all_extra_names_every_other():
    others = dict(PROJECT["optional-dependencies"])
    (named,) = others.pop("all")
    assert set(named.removeprefix("sagafsm[").removesuffix("]").split(",")) == set(others)


def test_the_wheel_has_every_file_and_installs_nothing_but_sagafsm(tmp_path):
    for folder in ("sagafsm", "renderers"):
        shutil.copytree(
            ROOT / folder, tmp_path / folder, ignore=shutil.ignore_patterns("__pycache__")
        )
    expected = {
        "sagafsm/" + file.relative_to(tmp_path).as_posix().removeprefix("sagafsm/")
        for file in tmp_path.rglob("*")
        if file.is_file()
    }
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, tmp_path)
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation"]
    subprocess.run(build, cwd=tmp_path, check=True, capture_output=True)
    (wheel,) = (tmp_path / "dist").iterdir()
    with zipfile.ZipFile(wheel) as archive:
        assert {name for name in archive.namelist() if ".dist-info/" not in name} == expected
    assert "sagafsm/py.typed" in expected


def test_importing_loads_no_driver_cli_or_web_library():
    program = "import sagafsm, sagafsm.testing, sys; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    heavy = {"sqlite3", "psycopg", "aio_pika", "httpx", "starlette", "uvicorn", "click", "pytest"}
    heavy |= {"jinja2", "graphviz", "pydantic", "opentelemetry", "sqlalchemy"}
    assert not heavy & set(loaded)


def test_every_public_name_is_in_the_reference():
    reference = (ROOT / "docs" / "reference.md").read_text()
    methods = [name for name in vars(AsyncMethods) if not name.startswith("_")]
    names = [*sagafsm.__all__, *testing.__all__, *methods, *main.list_commands(None)]
    names += [*typing.get_args(EntryKind), *PROJECT["optional-dependencies"]]
    assert [name for name in names if not any(f"`{name}{end}" in reference for end in "`( ")] == []


def test_the_table_of_limits_has_every_limit():
    table = (ROOT / "docs" / "limits.md").read_text()
    numbers = {name: value for name, value in vars(limits).items() if isinstance(value, int)}
    del numbers["CHILD_ID_LENGTH"]  # Only a guard on look-ups.
    assert [name for name, value in numbers.items() if f"| {value:,} " not in table] == []
