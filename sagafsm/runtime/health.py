"""`Health`: what a platform's probes ask of a process."""

import attrs


@attrs.frozen
class Health:
    live: bool
    """False only if a restart would help. An outage of the store or a broker leaves it true."""
    ready: bool
    """Whether it does its work just now."""
    reasons: tuple[str, ...] = ()
    """Why it is not ready, in sentences with no payload or password."""
