"""OpenTelemetry traces and metrics. They are on once the program has set up a provider.

Nothing here records a payload, a result or an exception's message.
"""

from sagafsm.telemetry.providers import is_tracing
from sagafsm.telemetry.recorder import Telemetry, for_runner
from sagafsm.telemetry.traces import begin_saga, context_of

__all__ = ["Telemetry", "begin_saga", "context_of", "for_runner", "is_tracing"]
