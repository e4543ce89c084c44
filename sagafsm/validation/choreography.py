"""What a saga must do without when no runner coordinates it."""

from collections.abc import Iterator

from sagafsm.definition import Flaw
from sagafsm.definition.graph import Paths


def needs_coordinator(paths: Paths) -> Iterator[Flaw]:
    """Peers have an instance one at a time, so none can wait, run a child or join branches."""
    if paths.definition.lock:
        message = "it has lock=, which needs a coordinator"
        yield Flaw("needs-coordinator", message, "take it out, or use a Runner", 0)
    for transition in paths.definition.named.values():
        services = sorted({member.at for member in transition.members if member.at})
        if transition.kind == "wait":
            problem, fix = "waits for a signal", "make it a step that returns PENDING"
        elif transition.kind == "subsaga":
            problem, fix = "runs a child", "declare the child's steps in this saga"
        elif len(services) > 1:
            problem = f"is parallel work across {' and '.join(services)}"
            fix = "run its steps one after another"
        else:
            continue
        message = f"'{transition.name}' {problem}, which needs a coordinator"
        yield Flaw("needs-coordinator", message, f"{fix}, or use a Runner", transition.line)
