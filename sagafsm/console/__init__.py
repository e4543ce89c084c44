"""A read-only web console over a store: `sagafsm ui`, or `Console` inside your own ASGI app."""

from sagafsm.console.app import Console

__all__ = ["Console"]
