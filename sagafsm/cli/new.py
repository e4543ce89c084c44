"""`sagafsm new`: a small saga and its test, to start from."""

import importlib.resources
import importlib.util
import keyword
import os
import re
import sys
from pathlib import Path
from string import Template

import click

from sagafsm.cli.output import say
from sagafsm.errors import SagaError

_LONGEST_NAME = 40
_LINE_LENGTH = 88
"""That of ruff and black, which would otherwise reformat the new files."""
_LOADED_BY_TOOLS = ("conftest", "setup", "sitecustomize", "usercustomize")


@click.command("new")
@click.argument("name")
def new_command(name: str) -> None:
    """Write a small saga, NAME.py, and its test.

    Both go into the current folder. No file is overwritten.
    """
    _require_module_name(name)
    files = _files(name)
    for path in files:
        if os.path.lexists(path):
            raise SagaError(f"{path} exists already; choose another name. Nothing was written.")
    for path in files:
        _refuse_to_hide(path.stem)
    _write_all_or_none(files)
    say(f"Wrote {name}.py and test_{name}.py. Next:")
    for command in f"sagafsm check {name}.py", f"sagafsm run {name}.py", f"pytest test_{name}.py":
        say(f"  {command}")


def _require_module_name(name: str) -> None:
    if not re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII) or len(name) > _LONGEST_NAME:
        raise SagaError(
            f"{name!r} cannot be the name of a module here. Use up to {_LONGEST_NAME} letters, "
            "digits and underscores, from a letter on and without .py, such as place_order."
        )
    if keyword.iskeyword(name):
        raise SagaError(
            f"'{name}' is a keyword of Python, so it cannot be imported; choose another."
        )
    if name in _LOADED_BY_TOOLS or name.startswith("test_") or name.endswith("_test"):
        raise SagaError(f"Python's tools give {name}.py a meaning of its own; choose another name.")


def _refuse_to_hide(module: str) -> None:
    """The current folder comes first on the path, both for `sagafsm` and for the test."""
    if os.path.isdir(module):
        raise SagaError(f"{module}.py would clash with the folder {module}; choose another name.")
    if module in {*sys.stdlib_module_names, "pytest"} or importlib.util.find_spec(module):
        raise SagaError(
            f"{module}.py would hide the module '{module}' that Python has; choose another name."
        )


def _files(name: str) -> dict[Path, str]:
    saga = "".join(word[:1].upper() + word[1:] for word in name.split("_"))
    if saga == "Saga" or not saga.endswith("Saga"):
        saga += "Saga"
    header = f'class {saga}(Saga[Transfer], name="{name}"):'
    if len(header) > _LINE_LENGTH:
        header = f'class {saga}(\n    Saga[Transfer],\n    name="{name}",\n):'
    names = [*sorted(["World", saga], key=str.lower), "sample"]
    imports = f"from {name} import {', '.join(names)}"
    if len(imports) > _LINE_LENGTH:
        imports = "\n".join([f"from {name} import (", *(f"    {each}," for each in names), ")"])

    def filled(template: str) -> str:
        source = importlib.resources.files("sagafsm.cli") / "templates" / template
        return Template(source.read_text("utf-8")).substitute(
            saga=saga, header=header, imports=imports
        )

    return {
        Path(f"{name}.py"): filled("saga.py.txt"),
        Path(f"test_{name}.py"): filled("test_saga.py.txt"),
    }


def _write_all_or_none(files: dict[Path, str]) -> None:
    made = []
    for path, text in files.items():
        try:
            with path.open("x", encoding="utf-8") as file:
                made.append(path)
                file.write(text)
        except OSError as error:
            for each in made:
                each.unlink()
            raise SagaError(f"{path} cannot be written: {error.strerror}.") from None
