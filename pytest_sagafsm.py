"""The pytest plug-in: one test for each scenario of `explore` or `explore_together`.

    @pytest.mark.explore(OrderSaga, sample, world=Shop)
    def test_order(scenario):
        scenario.run()

pytest loads this module in every project that shares an environment with sagafsm. So it lies
outside the package, defines no fixture, and imports nothing of ours until it meets a saga.
"""

from __future__ import annotations

import sys

import pytest


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "explore(saga, data, world, ...): a test for each scenario")
    config.addinivalue_line(
        "markers", "explore_together(instances, world, ...): the same, for races"
    )


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if mark := _our_marker(metafunc.definition):
        from sagafsm.testing.plugin import parametrize

        parametrize(metafunc, mark)


@pytest.hookimpl(trylast=True)
def pytest_runtest_call(item: pytest.Item) -> None:
    """This runs after the test's body, and only if that passed."""
    if _our_marker(item):
        from sagafsm.testing.plugin import require_run

        require_run(item)


def _our_marker(test: pytest.Item) -> pytest.Mark | None:
    """The closest marker of ours. An `explore` that is given no saga belongs to someone else."""
    if together := test.get_closest_marker("explore_together"):
        return together
    # A test that names a saga has imported sagafsm already.
    for mark in test.iter_markers("explore") if "sagafsm" in sys.modules else ():
        from sagafsm.definition import Definition
        from sagafsm.dsl.saga import is_saga

        saga = mark.args[0] if mark.args else mark.kwargs.get("saga")
        if is_saga(saga) or isinstance(saga, Definition):
            return mark
    return None
