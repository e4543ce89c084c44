"""A program or a command loads only the parts of the package that it uses."""

import ast
import subprocess
import sys
from pathlib import Path

import pytest

import sagafsm
from tests.support.helpers import ROOT

RUNNER, CLIENT = "sagafsm.runtime.runner", "sagafsm.client.blocking"
ORDER = "definitions/order.py"


def modules_after(program):
    report = "import atexit, sys; atexit.register(lambda: print(*sys.modules, file=sys.stderr))"
    command = [sys.executable, "-c", f"{report}\n{program}"]
    return set(
        subprocess.run(command, cwd=ROOT, text=True, capture_output=True, check=True).stderr.split()
    )


def command(*arguments):
    return f"from sagafsm.cli.main import main; main({list(arguments)})"


@pytest.mark.parametrize(
    ("program", "unused"),
    [
        (command("--help"), ["sagafsm.core", "sagafsm.codec", "statemachine", "asyncio"]),
        (command("--version"), ["sagafsm.core", "sagafsm.codec", "statemachine", "asyncio"]),
        (command("check", ORDER), [RUNNER, CLIENT, "sagafsm.stores", "jinja2"]),
        (command("render", ORDER), [RUNNER, CLIENT, "sagafsm.stores"]),
        (command("explore", "--help"), [RUNNER, CLIENT]),
        (command("list", "--help"), [RUNNER, "sagafsm.renderers"]),
        ("from sagafsm import Saga, State, step", [RUNNER, CLIENT, "sagafsm.validation"]),
        ("from sagafsm import Barrier, Rejected", [RUNNER, CLIENT, "statemachine"]),
        ("from sagafsm import Runner", ["sagafsm.choreography", "sagafsm.rendering"]),
    ],
)
def test_what_is_not_used_is_not_loaded(program, unused):
    loaded = modules_after(program)
    assert "sagafsm" in loaded
    assert not loaded & set(unused)


def test_a_program_and_a_type_checker_find_the_same_public_names():
    imports = ast.walk(ast.parse(Path(sagafsm.__file__).read_bytes()))
    for_type_checkers = {
        alias.name: node.module
        for node in imports
        if isinstance(node, ast.ImportFrom) and node.module.startswith("sagafsm.")
        for alias in node.names
    }
    assert sorted(for_type_checkers) == sorted(sagafsm.__all__)
    assert set(sagafsm.__all__) <= set(dir(sagafsm))
    for name, module in for_type_checkers.items():
        assert getattr(sagafsm, name) is getattr(sys.modules[module], name)
    with pytest.raises(AttributeError, match="'sagafsm' has no attribute 'Runer'"):
        sagafsm.Runer  # noqa: B018


@pytest.mark.parametrize("name", ["stores.Store", "messages.Command", "choreography.bus.Bus"])
def test_importing_the_package_is_enough_for_a_dotted_name(name):
    assert f"sagafsm.{name.rpartition('.')[0]}" in modules_after(f"import sagafsm; sagafsm.{name}")
