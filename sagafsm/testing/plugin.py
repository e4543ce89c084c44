"""Makes a pytest test of each scenario of a search. `pytest_sagafsm` holds the hooks."""

from typing import Any

import pytest

from sagafsm.testing.exploration import Explorer
from sagafsm.testing.races import RaceFinder
from sagafsm.testing.search import Inconclusive, ScenarioFailed, Search


class Scenario:
    """The `scenario` argument of a test that has the `explore` or `explore_together` marker.

    One with a `failure` stands for a search that could not be finished, and raises that when it is
    run.
    """

    def __init__(self, explorer: Search[Any], line: str, failure: Exception | None = None) -> None:
        self._explorer, self._failure = explorer, failure
        self.line, self.has_run = line, False

    def run(self) -> Any:
        """Play it in a fresh world, and call that world's check. Returns what that was given."""
        __tracebackhide__ = True
        self.has_run = True
        if self._failure:
            raise self._failure
        if self.line in self._explorer.cut_off:
            pytest.skip("It does not end within max_length=, so the world cannot check it.")
        with self._explorer as explorer:
            return explorer.replay(self.line)


def parametrize(metafunc: pytest.Metafunc, mark: pytest.Mark) -> None:
    """Give a marked test one case for each scenario."""
    scenarios = []
    # Scenarios are found by running them, as each depends on what the handlers answer.
    search = Explorer if mark.name == "explore" else RaceFinder
    with search(*mark.args, **mark.kwargs) as explorer:
        try:
            for line, _ in explorer.scenarios(judge=False):
                scenarios.append(Scenario(explorer, line))
            explorer.report()
        except (Inconclusive, ScenarioFailed) as failure:
            # An error while collecting would keep every other test from running.
            line = failure.replay if isinstance(failure, ScenarioFailed) else "inconclusive"
            scenarios.append(Scenario(explorer, line, failure))
    if any("max_scenarios" in bound for bound in explorer.bounds):
        warning = pytest.PytestWarning(f"Only {len(scenarios):,} scenarios are run.")
        metafunc.definition.warn(warning)
    metafunc.parametrize("scenario", scenarios, ids=[each.line for each in scenarios])


def require_run(item: pytest.Item) -> None:
    """Fail a marked test that has passed without running its scenario."""
    given = getattr(item, "funcargs", {}).get("scenario")
    if not (isinstance(given, Scenario) and given.has_run):
        pytest.fail("The test never called scenario.run(), so it proved nothing.")
