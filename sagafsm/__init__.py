"""Sagas as explicit state machines: checked in CI, drawn for docs, run durably."""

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
    "Status",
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
