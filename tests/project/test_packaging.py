"""What is installed, what an import costs, and whether the manual names all of it."""

import re
import subprocess
import sys
import typing
import zipfile
from collections import Counter

import sagafsm
from sagafsm import limits, testing
from sagafsm.cli.main import main
from sagafsm.client.asynchronous import AsyncMethods
from sagafsm.core.records import EntryKind
from sagafsm.errors import MissingExtra
from tests.project.source import copy_source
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
    copy_source(tmp_path)
    expected = {
        "sagafsm/" + file.relative_to(tmp_path).as_posix().removeprefix("sagafsm/")
        for file in tmp_path.glob("*/**/*")
        if file.is_file()
    }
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
    heavy |= {"aiohttp", "pika", "prometheus_client"}
    heavy |= {"jinja2", "graphviz", "pydantic", "opentelemetry", "sqlalchemy"}
    assert not heavy & set(loaded)


def test_every_public_name_is_in_the_reference():
    reference = (ROOT / "docs" / "reference.md").read_text()
    methods = [name for name in vars(AsyncMethods) if not name.startswith("_")]
    names = [*sagafsm.__all__, *testing.__all__, *methods, *main.list_commands(None)]
    names += [*typing.get_args(EntryKind), *PROJECT["optional-dependencies"]]
    assert [name for name in names if not any(f"`{name}{end}" in reference for end in "`( ")] == []


# The bounds that are set beside the code they guard, and not in `sagafsm.limits`.
OTHER_LIMITS = {
    "days that a signal is held": 30,
    "bytes of a message": 9 * 1024 * 1024,
    "bytes of a queue's name": 250,
    "calls in flight": 256,
    "handlers at once": 64,
    "seconds that a handler may be overdue": 3600,
    "overdue HTTP requests": 64,
    "overdue handlers": 1000,
    "scenarios": 50_000,
    "length of a scenario": 5000,
    "characters of a Mermaid diagram": 50_000,
    "events in a diagram": 20_000,
    "characters of a label": 300,
    "steps in a page that plays every scenario": 60,
}


def limit_rows():
    """The first number in the second column of each table row, whatever words are around it."""
    page = (ROOT / "docs" / "limits.md").read_text(encoding="utf-8")
    numbers = re.findall(r"^\|[^|\n]*\|[^|\d\n]*(\d[\d,]*)", page, re.MULTILINE)
    return Counter(int(number.replace(",", "")) for number in numbers)


def test_the_table_of_limits_has_a_row_for_every_limit():
    """Several limits share a value, so rows are counted: one cannot stand in for another."""
    numbers = {name: value for name, value in vars(limits).items() if isinstance(value, int)}
    del numbers["CHILD_ID_LENGTH"]  # Only a guard on look-ups.
    missing = Counter([*numbers.values(), *OTHER_LIMITS.values()]) - limit_rows()
    assert not missing
