"""A copy of the project's source, for tests that build, install or damage it."""

import shutil

from tests.support.helpers import ROOT


def copy_source(target):
    for folder in ("sagafsm", "renderers"):
        shutil.copytree(
            ROOT / folder, target / folder, ignore=shutil.ignore_patterns("__pycache__")
        )
    for name in ("pyproject.toml", "setup.py", "README.md", "pytest_sagafsm.py"):
        shutil.copy(ROOT / name, target)
