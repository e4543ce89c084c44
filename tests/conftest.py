import os
import re
import sys
from fnmatch import fnmatch

import pytest

from tests.support.helpers import ROOT
from tests.support.servers import postgres, postgres_url, rabbitmq, rabbitmq_url  # noqa: F401

# What `--quick` runs: about a minute of tests that between them use every dependency. Each file is
# named without its folder, with patterns for the tests to take from it.
QUICK = {
    "test_barrier_transactions.py": "*",
    "test_chart.py": "test_a_* test_graphviz_*",
    "test_check_functions.py": "*",
    "test_cli.py": "test_help_* test_operating_*",
    "test_codec.py": "*",
    "test_console.py": "test_the_*",
    "test_encryption.py": "test_a_marker_*",
    "test_handlers.py": "*",
    "test_participant_command.py": "test_the_order_example_*",
    "test_render_command.py": "test_a_*",
    "test_pictures.py": "test_images_*",
    "test_runner.py": "*",
    "test_sharing.py": "*eager*",
    "test_store_conformance.py": "*",
    "test_connection.py": "*",
    "test_serving.py": "test_metrics_* test_help_*",
    "test_settings.py": "*",
    "test_telemetry.py": "*",
    "test_terminal.py": "test_every_* test_on_windows_*",
    "test_transport_conformance.py": "*",
    "test_http_app.py": "*",
    "test_http_requests.py": "*",
    "test_http_responses.py": "*",
    "test_http_outages.py": "*",
    "test_wire_format.py": "*",
}
# These go first, or one worker would still be at them when the other has nothing left to do.
LONGEST = {"test_chaos.py", "test_docs.py", "test_properties.py", "test_cli.py"}


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="Run a part that uses every dependency.")


def pytest_configure(config):
    _cache_bytecode()
    if config.getoption("--quick"):
        _check_the_list_of_quick_tests()
        _fail_commands_on_deprecations()


def _cache_bytecode():
    """Many CI images turn this off. Each of the tests' many commands would then compile anew."""
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    sys.dont_write_bytecode = False


def _check_the_list_of_quick_tests():
    sources = {file.name: file.read_text() for file in (ROOT / "tests").rglob("test_*.py")}
    for name, patterns in QUICK.items():
        tests = re.findall(r"def (test_\w+)", sources.get(name, ""))
        if not all(any(fnmatch(test, each) for test in tests) for each in patterns.split()):
            raise pytest.UsageError(f"QUICK in conftest.py names tests that are gone from {name}.")


def _fail_commands_on_deprecations():
    """pytest's filters do not reach the commands that tests start. This one takes no patterns."""
    files = [*ROOT.glob("sagafsm/**/*.py"), *ROOT.glob("renderers/**/*.py")]
    paths = (".".join(file.relative_to(ROOT).with_suffix("").parts) for file in files)
    modules = (path.removeprefix("sagafsm.").removesuffix("__init__") for path in paths)
    filters = (f"error::DeprecationWarning:sagafsm.{name}".rstrip(".") for name in modules)
    os.environ["PYTHONWARNINGS"] = ",".join(filters)


def pytest_ignore_collect(collection_path, config):
    name = collection_path.name
    if config.getoption("--quick") and fnmatch(name, "test_*.py") and name not in QUICK:
        return True
    return None


def pytest_collection_modifyitems(config, items):
    if config.getoption("--quick"):
        items[:] = filter(_is_quick, items)
    items.sort(key=lambda test: test.path.name not in LONGEST)


def _is_quick(test):
    return any(fnmatch(test.name, pattern) for pattern in QUICK.get(test.path.name, "").split())


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """CI installs every program that the tests need, so a skip there hides a fault."""
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"Skipped, which is a failure in CI: {report.longrepr[-1]}"
    return report
