"""Sagas as explicit state machines: checked in CI, drawn for docs, run durably."""

import importlib.util
from typing import TYPE_CHECKING

# A name is imported when it is first used, so that a file which only declares a saga does not load
# the runner. Type checkers read the imports below in place of this table.
_NAMES_BY_MODULE = {
    "choreography.bus": ("MemoryBus",),
    "choreography.observer": ("Observer",),
    "choreography.peer": ("Peer",),
    "client.asynchronous": ("AsyncClient",),
    "client.blocking": ("Client", "Receipt"),
    "codec.sensitive": ("Sensitive",),
    "core.records": ("Status",),
    "definition": ("Definition", "Retry"),
    "definition.throttle": ("Throttle",),
    "dsl.declarations": ("compensation", "move", "parallel", "step", "subsaga", "wait"),
    "dsl.notation": ("Abort", "State"),
    "dsl.saga": ("Saga",),
    "errors": (
        "BadData",
        "DefinitionError",
        "IdInUse",
        "Refused",
        "Rejected",
        "SagaError",
        "StoreError",
        "StoreUnavailable",
        "Unavailable",
        "UnknownInstance",
    ),
    "messages": ("PENDING", "Call", "Cause", "Pending"),
    "participant.authorization": ("ANYONE",),
    "participant.barrier": ("Barrier",),
    "rendering": ("render",),
    "runtime.blocking": ("BlockingRunner",),
    "runtime.health": ("Health",),
    "runtime.runner": ("Runner",),
    "validation": ("Finding", "check"),
    "views": ("Event", "Instance"),
    "views.stats": ("Stats", "StepStats"),
}

if TYPE_CHECKING:
    from sagafsm.choreography.bus import MemoryBus
    from sagafsm.choreography.observer import Observer
    from sagafsm.choreography.peer import Peer
    from sagafsm.client.asynchronous import AsyncClient
    from sagafsm.client.blocking import Client, Receipt
    from sagafsm.codec.sensitive import Sensitive
    from sagafsm.core.records import Status
    from sagafsm.definition import Definition, Retry
    from sagafsm.definition.throttle import Throttle
    from sagafsm.dsl.declarations import compensation, move, parallel, step, subsaga, wait
    from sagafsm.dsl.notation import Abort, State
    from sagafsm.dsl.saga import Saga
    from sagafsm.errors import (
        BadData,
        DefinitionError,
        IdInUse,
        Refused,
        Rejected,
        SagaError,
        StoreError,
        StoreUnavailable,
        Unavailable,
        UnknownInstance,
    )
    from sagafsm.messages import PENDING, Call, Cause, Pending
    from sagafsm.participant.authorization import ANYONE
    from sagafsm.participant.barrier import Barrier
    from sagafsm.rendering import render
    from sagafsm.runtime.blocking import BlockingRunner
    from sagafsm.runtime.health import Health
    from sagafsm.runtime.runner import Runner
    from sagafsm.validation import Finding, check
    from sagafsm.views import Event, Instance
    from sagafsm.views.stats import Stats, StepStats
else:

    def __getattr__(name: str) -> object:
        for module, names in _NAMES_BY_MODULE.items():
            if name in names:
                globals()[name] = getattr(importlib.import_module(f"sagafsm.{module}"), name)
                return globals()[name]
        # `import sagafsm` is also enough for a dotted name, such as `sagafsm.stores.Store`.
        if name.isalpha() and importlib.util.find_spec(f"sagafsm.{name}"):
            return importlib.import_module(f"sagafsm.{name}")
        raise AttributeError(f"module 'sagafsm' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})


__all__ = [
    "ANYONE",
    "PENDING",
    "Abort",
    "AsyncClient",
    "BadData",
    "Barrier",
    "BlockingRunner",
    "Call",
    "Cause",
    "Client",
    "Definition",
    "DefinitionError",
    "Event",
    "Finding",
    "Health",
    "IdInUse",
    "Instance",
    "MemoryBus",
    "Observer",
    "Peer",
    "Pending",
    "Receipt",
    "Refused",
    "Rejected",
    "Retry",
    "Runner",
    "Saga",
    "SagaError",
    "Sensitive",
    "State",
    "Stats",
    "Status",
    "StepStats",
    "StoreError",
    "StoreUnavailable",
    "Throttle",
    "Unavailable",
    "UnknownInstance",
    "check",
    "compensation",
    "move",
    "parallel",
    "render",
    "step",
    "subsaga",
    "wait",
]
