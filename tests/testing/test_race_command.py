"""`explore_together` as a command and as a pytest marker."""

import json
import shlex
import subprocess
import sys

from tests.support.helpers import ROOT, cli, environment

APP = """
import pytest
from tests.testing.racing import Oversells as World, jobs, two_steps
together = jobs(Order := two_steps("order"), 1, 1)
Order.__module__ = __name__
"""


def test_the_command_prints_a_line_that_replays_the_race(tmp_path, monkeypatch):
    (tmp_path / "shop.py").write_text(APP)

    def run(*words, status):
        return cli(*words, cwd=tmp_path, status=status, PYTHONPATH=ROOT).stdout

    output = run("explore-together", "shop.py", status=1)
    assert "the last item was sold twice" in output
    assert run(*shlex.split(output.splitlines()[-1])[1:], status=1) == output
    inputs = ["--input", "{}"] * 3
    passed = run(
        "explore-together", "shop.py", *inputs, "--replay", "untroubled", "--json", status=0
    )
    assert json.loads(passed)[0]["endings"] == {"completed/compensated/compensated": 1}


def test_the_marker_makes_a_test_of_each_order(tmp_path):
    (tmp_path / "test_shop.py").write_text(
        f"{APP}@pytest.mark.explore_together(together, world=World)\n"
        "def test_shop(scenario):\n"
        "    assert [each.id for each in scenario.run()] == ['A', 'B']\n"
    )
    command = [sys.executable, "-m", "pytest", "-q", "--strict-markers"]
    done = subprocess.run(
        command, cwd=tmp_path, env=environment(PYTHONPATH=ROOT), capture_output=True, text=True
    )
    assert "4 failed, 2 passed" in done.stdout
    assert "FAILED test_shop.py::test_shop[(turn)#2:B]" in done.stdout
