"""Calls a participant's handlers. Every transport and the simulator go through here.

calling      Finds a command's handler, calls it, and turns what happens into an outcome
signatures   How a handler wants to be called
progress     Takes a handler's reports of progress to its transport
unfinished   Results which show that the work is not done
endings      Exceptions that end the caller, and so are no outcome
"""

from sagafsm.handlers.calling import Handler, Handlers

__all__ = ["Handler", "Handlers"]
