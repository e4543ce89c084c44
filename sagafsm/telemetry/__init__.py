"""Traces and metrics. They are on once the program has set up OpenTelemetry or Prometheus.

Nothing here records a payload, a result or an exception's message.
"""

from sagafsm.telemetry.meters import Meters
from sagafsm.telemetry.providers import is_tracing
from sagafsm.telemetry.recorder import Telemetry, for_runner
from sagafsm.telemetry.traces import begin_saga, context_of

__all__ = ["Meters", "Telemetry", "begin_saga", "context_of", "for_runner", "is_tracing"]
