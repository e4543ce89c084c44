"""The benchmarks still run, notice work that was left undone, and judge their targets."""

import asyncio
import inspect
from collections import defaultdict

import pytest

from benchmarks import growth, scale
from benchmarks.latency import Latency
from benchmarks.uses import USES
from benchmarks.workload import STEPS, UNDOS, Cost, Tally


def run(measure, *arguments, **options):
    result = measure(*arguments, **options)
    return asyncio.run(result) if inspect.iscoroutine(result) else result


@pytest.mark.parametrize("name", ["sqlite", "attrs-into", "signal", "child", "peers"])
def test_a_use_runs(name, tmp_path):
    assert run(USES[name].measures["ours"], str(tmp_path / "s.db"), sagas=10).seconds > 0


@pytest.mark.parametrize("name", sorted(growth.ROWS.keys() - {"find"}))
def test_a_feature_is_measured(name, tmp_path):
    size = 2 if name in ("many-loops", "each-saturated") else 10
    assert run(growth.ROWS[name].measure, str(tmp_path / "s.db"), size).cpu > 0


def test_a_backlog_is_filled_and_drained_in_processes_of_their_own(capsys):
    scale.backlog(10)
    assert "A backlog of 10 drains" in capsys.readouterr().out


def test_a_missing_compensation_fails_the_run():
    Tally([*STEPS * 10, *UNDOS]).verify(10)
    with pytest.raises(AssertionError, match="Expected"):
        Tally([*STEPS * 10, *UNDOS[1:]]).verify(10)


@pytest.mark.parametrize(
    ("name", "results", "verdicts"),
    [
        ("sqlite", {"ours": Cost(1, 1), "dbos": Cost(28, 1)}, [True]),
        ("sqlite", {"ours": Cost(1, 1), "dbos": Cost(27.9, 1)}, [False]),
        ("text", {"ours": Cost(8.1, 1), "dbos": Cost(20, 1)}, [False, True]),
        ("peers", {"ours": Cost(7, 1)}, [True]),
        ("latency-start", {"ours": Latency(26, 30), "inside": Latency(1, 2)}, [False]),
        ("latency-signal", {"ours": Latency(5, 9), "dbos": Latency(4, 20)}, [False]),
        ("idle-sqlite", {"ours": 1.9}, [True]),
    ],
)
def test_a_target_is_met_or_missed(name, results, verdicts):
    runs = defaultdict(list, {label: [figures] for label, figures in results.items()})
    assert list(USES[name].line(runs, Cost(1, 1)).targets.values()) == verdicts
