"""What is installed, what an import costs, and whether the manual names all of it."""

import re
import shutil
import subprocess
import sys
import typing
import zipfile

import sagafsm
from sagafsm import limits, testing
from sagafsm.cli.main import main
from sagafsm.client.asynchronous import AsyncMethods
from sagafsm.core.records import EntryKind
from sagafsm.errors import MissingExtra
from tests.support import oldest
from tests.support.helpers import ROOT

PROJECT = oldest.PYPROJECT["project"]


def test_the_all_extra_holds_every_other():
    others = dict(PROJECT["optional-dependencies"])
    everything = others.pop("all")
    assert everything == sorted({each for extra in others.values() for each in extra})


def test_every_requirement_has_a_lower_bound_to_test():
    assert oldest.pin("psycopg[binary]>=3.2,<4") == "psycopg==3.2"
    assert [each for each in oldest.users_requirements() if not oldest.pin(each)] == []


def test_nothing_installs_by_our_name_which_is_not_ours_on_any_index():
    assert not [each for each in oldest.users_requirements() if each.startswith("sagafsm")]
    message = str(MissingExtra("The console", "ui"))
    assert "needs the 'ui' extra" in message and "clone" in message and "git URL" in message
    assert not re.search(r"sagafsm\[\w+\](?! @)", message)


def test_the_wheel_has_every_file_and_installs_nothing_else(tmp_path):
    for folder in ("sagafsm", "renderers"):
        shutil.copytree(
            ROOT / folder, tmp_path / folder, ignore=shutil.ignore_patterns("__pycache__")
        )
    expected = {
        "sagafsm/" + file.relative_to(tmp_path).as_posix().removeprefix("sagafsm/")
        for file in tmp_path.rglob("*")
        if file.is_file()
    }
    for name in ("pyproject.toml", "README.md", "pytest_sagafsm.py"):
        shutil.copy(ROOT / name, tmp_path)
    expected.add("pytest_sagafsm.py")
    build = [sys.executable, "-m", "build", "--no-isolation"]  # The wheel is built from the sdist.
    subprocess.run(build, cwd=tmp_path, check=True, capture_output=True)
    (wheel,) = (tmp_path / "dist").glob("*.whl")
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
