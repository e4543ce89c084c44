import os

import pytest

from tests.servers import postgres, postgres_url, rabbitmq, rabbitmq_url  # noqa: F401


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """CI installs every program that the tests need, so a skip there hides a fault."""
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"Skipped, which is a failure in CI: {report.longrepr[-1]}"
    return report
