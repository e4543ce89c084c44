"""A web console over a store: `sagafsm ui`, or `Console` inside your own ASGI app.

app         The routes, and who may use them; `guards` has the checks
responses   Turns a page's variables into HTML, with the templates and `wording`
pages       What each page reads, with `lists`, `searching`, `stuck`, `instances` and `sagas`
acting      Confirms an action, and stores its request
"""

from sagafsm.console.app import Console

__all__ = ["Console"]
