"""What users read: an instance, and the events of its history.

These are built from the core's records, so that the records can change and users' code need not.
"""

from sagafsm.views.events import Event, event_view
from sagafsm.views.instances import Instance, instance_view, shown_cause
from sagafsm.views.times import moment

__all__ = ["Event", "Instance", "event_view", "instance_view", "moment", "shown_cause"]
