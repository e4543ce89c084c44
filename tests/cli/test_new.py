"""`sagafsm new` writes a saga that is right as it stands, and harms nothing that is there."""

import subprocess
import sys

import pytest
from click.testing import CliRunner

from sagafsm.cli.main import main
from tests.support.helpers import cli


@pytest.fixture
def new(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda name: CliRunner().invoke(main, ["new", "--", name])


def tool(*arguments):
    done = subprocess.run([sys.executable, "-m", *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_the_new_saga_passes_check_and_its_own_tests(new, tmp_path):
    assert "place_order.py and test_place_order.py" in new("place_order").output
    assert "0 errors, 0 warnings" in cli("check", "--strict", "place_order.py", cwd=tmp_path).stdout
    assert "passed" in cli("explore", "place_order.py", cwd=tmp_path).stdout
    assert "2 passed" in tool("pytest", "-q", "test_place_order.py")


def test_ruff_has_nothing_to_say_whatever_the_name(new):
    for name in ("a1", "saga", "bank", "order_saga", "Zoo", "yearly_" * 5 + "order"):
        assert new(name).exit_code == 0
    tool("ruff", "check", "--isolated", "--extend-select", "E,I,B,ANN,UP", ".")
    tool("ruff", "format", "--isolated", "--check", ".")


@pytest.mark.parametrize(
    ("name", "words"),
    [
        *(
            (name, "cannot be the name of a module")
            for name in ("my-saga", "2fast", "order.py", "../up", "", "__init__", "x" * 41, "a\n")
        ),
        ("class", "keyword"),
        *((name, "would hide") for name in ("json", "winreg", "sagafsm", "attrs")),
        *((name, "a meaning of its own") for name in ("conftest", "test_order", "order_test")),
    ],
)
def test_a_name_that_cannot_be_a_module_or_would_hide_one_is_refused(new, tmp_path, name, words):
    done = new(name)
    assert (done.exit_code, list(tmp_path.iterdir())) == (2, [])
    assert words in done.output


@pytest.mark.parametrize("there", ["order.py", "test_order.py", "order/mine.py"])
def test_nothing_is_overwritten_or_half_written(new, tmp_path, there):
    (tmp_path / there).parent.mkdir(exist_ok=True)
    (tmp_path / there).write_text("mine")
    assert new("order").exit_code == 2
    assert [each.read_text() for each in tmp_path.rglob("*.py")] == ["mine"]
