"""The import rules of `make lint` fail on each kind of violation, planted in a copy."""

import subprocess
import sys

import pytest

from tests.project.source import copy_source
from tests.support.helpers import ROOT

pytest.importorskip("importlinter", reason="pip install import-linter")

LAYERS = {
    "renderers/dot.py": (
        "from sagafsm.cli import main",
        "sagafsm.renderers.dot -> sagafsm.cli.main",
    ),
    "renderers/flow.py": ("import sagafsm.testing", "sagafsm.renderers.flow -> sagafsm.testing"),
    "sagafsm/rendering.py": (
        "import sagafsm.renderers.words",
        "sagafsm.rendering -> sagafsm.renderers.words",
    ),
    "sagafsm/homeless.py": ("", "- sagafsm.homeless"),
}
PURITY = {
    "sagafsm/core/decide.py": ("import socket", "core.decide imports socket"),
    "sagafsm/core/keys.py": ("from uuid import UUID", "core.keys imports uuid.UUID"),
    "sagafsm/core/timers.py": ("datetime.now()", "core.timers uses datetime.now"),
    "sagafsm/core/forward.py": ("open('file')", "core.forward uses open"),
    "sagafsm/limits.py": ("def late():\n    import os", "which the core imports, imports os"),
    "sagafsm/codec/__init__.py": ("from uuid import uuid4", "imports uuid.uuid4"),
    "sagafsm/core/unwind.py": ("import sagafsm.support.threads", "imports threading"),
}


def lint(folder):
    command = [sys.executable, ROOT / "tools" / "lint_imports.py"]
    return subprocess.run(command, cwd=folder, capture_output=True, encoding="utf-8")


def test_the_source_keeps_the_rules():
    result = lint(ROOT)
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.parametrize("violations", [LAYERS, PURITY], ids=["layers", "purity"])
def test_every_violation_is_reported(tmp_path, violations):
    copy_source(tmp_path)
    for path, (code, _) in violations.items():
        with (tmp_path / path).open("a") as file:
            file.write(f"\n{code}\n")
    result = lint(tmp_path)
    assert result.returncode == 1
    printed = " ".join(result.stdout.split())
    assert [report for _, report in violations.values() if report not in printed] == []
