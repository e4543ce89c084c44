"""Whether the program has set OpenTelemetry up. If not, a runner spends no time on telemetry.

A program that has not imported the API has no provider, so the API is looked up and not imported.
"""

import sys
from types import ModuleType

SCOPE = "sagafsm"
"""The name of our tracer and of our meter."""


def is_tracing() -> bool:
    api = sys.modules.get("opentelemetry.trace")
    return api is not None and _records(api.get_tracer_provider(), api)


def is_measuring() -> bool:
    api = sys.modules.get("opentelemetry.metrics")
    return api is not None and _records(api.get_meter_provider(), api)


def _records(provider: object, api: ModuleType) -> bool:
    """Whether a provider records anything. The API's own do not: they stand in until one is set.

    The stand-in for metrics has no public class, so the test is for the package that defines it.
    """
    return not type(provider).__module__.startswith(api.__name__)
