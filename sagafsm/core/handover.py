"""In choreography, which peer has an instance. Only that one may decide anything about it."""

from sagafsm.core.machine import Machine
from sagafsm.definition import Definition


def peers(definition: Definition) -> list[str]:
    """The first is where every instance begins, so that one id cannot be started twice."""
    return list(dict.fromkeys(rules.at for rules in definition.commands()))


def next_holder(machine: Machine, elsewhere: str | None) -> str | None:
    """A call waits for another peer. The instance goes there once nothing is in flight here."""
    return None if machine.sent else elsewhere
