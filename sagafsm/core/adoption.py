"""Brings an instance that another release left up to this one, when a runner claims it."""

from sagafsm import codec
from sagafsm.core import edits, timers
from sagafsm.core.decision import SagaFault, begin_decision
from sagafsm.core.machine import Machine
from sagafsm.core.records import ENDED
from sagafsm.definition import Definition


def adopt(definition: Definition, machine: Machine, now: float) -> None:
    """Give the instance the fields, terms and timers that are new to it. A decision must follow.

    `edits` must have found nothing that cannot wait. Raises `BadData`, with nothing
    changed, if the definition cannot read the data.
    """
    _fix_defaults(definition, machine)
    _update_terms(definition, machine)
    head = machine.head
    if head.timer is None:
        return  # If it rests, the next decision looks for timers anyway.
    decision = begin_decision(definition, machine, now, reachable=(), is_unsent=lambda _: False)
    exits, kept = definition.exits[head.state], head.timer
    if not any(each.is_timer and each.name == kept[0] for each in exits):
        head.timer = None  # It must not fire, even if a fault keeps the others from being set.
    try:
        head.timer = timers.earliest(decision, exits, keeping=kept)
    except SagaFault as fault:
        head.fault = head.fault or fault.cause


def _update_terms(definition: Definition, machine: Machine) -> None:
    """Terms go by a step's name, so they must be those under which its next attempt is made."""
    if machine.head.status not in ENDED:
        # `edits` has found that these do not matter. They would again if a loop took the step.
        for terms in edits.broken_terms(definition, machine):
            machine.retire_terms(terms)
    # This release may send a call that another has queued, and may promise more for it.
    for name in sorted({call.transition for call in machine.unsettled_calls()}):
        machine.add_terms(definition.terms_of[name])


def _fix_defaults(definition: Definition, machine: Machine) -> None:
    """Store the default of each field that the data lacks, because a factory's would not repeat."""
    head, kind, before = machine.head, definition.data_type, machine.data
    filled = codec.with_defaults(before, kind)
    if filled == before:
        return
    old_index = head.data
    head.data = head.data_with_defaults = machine.keep(filled)
    # A call that has gone out keeps its payload, unless each attempt would then make a new value.
    is_generated = codec.with_defaults(before, kind) != filled
    for step in machine.unsettled_calls():
        if step.is_step and step.payload == old_index and (is_generated or step.attempt == 0):
            step.payload = head.data
            machine.call_changed(step)
