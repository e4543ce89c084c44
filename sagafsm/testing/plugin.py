"""The pytest plug-in: one test for each scenario of `explore`.

@pytest.mark.explore(OrderSaga, sample, world=Shop)
def test_order(scenario):
    scenario.run()
"""

from collections.abc import Iterator
from typing import Any

import pytest

from sagafsm.testing.exploration import Explorer
from sagafsm.views import Instance


class Scenario:
    def __init__(self, explorer: Explorer, line: str) -> None:
        self._explorer, self.line, self.has_run = explorer, line, False

    def run(self) -> Instance[Any]:
        """Play it in a fresh world, and call that world's check."""
        __tracebackhide__ = True
        self.has_run = True
        with self._explorer as explorer:
            return explorer.replay(self.line)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "explore(saga, data, world, ...): a test for each scenario")


def parametrize(metafunc: pytest.Metafunc, mark: pytest.Mark) -> None:
    # Scenarios are found by running them, as each depends on what the handlers answer.
    with Explorer(*mark.args, **mark.kwargs) as explorer:
        lines = [line for line, _ in explorer.scenarios(judge=False)]
    metafunc.parametrize("scenario", [Scenario(explorer, line) for line in lines], ids=lines)


def require_run(item: pytest.Item) -> None:
    given = getattr(item, "funcargs", {}).get("scenario")
    if not (isinstance(given, Scenario) and given.has_run):
        pytest.fail("The test never called scenario.run(), so it proved nothing.")


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if mark := metafunc.definition.get_closest_marker("explore"):
        # Scenarios are found by running them, as each depends on what the handlers answer.
        with Explorer(*mark.args, **mark.kwargs) as explorer:
            lines = [line for line, _ in explorer.scenarios(judge=False)]
        if any("max_scenarios" in bound for bound in explorer.bounds):
            metafunc.definition.warn(
                pytest.PytestWarning(f"Only {len(lines):,} scenarios are run.")
            )
        scenarios = [Scenario(explorer, line) for line in lines]
        metafunc.parametrize("scenario", scenarios, ids=lines, indirect=True)


@pytest.fixture
def scenario(request: pytest.FixtureRequest) -> Iterator[Scenario]:
    given: Scenario | None = getattr(request, "param", None)
    if given is None:
        pytest.fail("The scenario fixture needs @pytest.mark.explore(saga, data, world=...).")
    yield given
    if not given.has_run:
        pytest.fail("The test never called scenario.run(), so it proved nothing.")
