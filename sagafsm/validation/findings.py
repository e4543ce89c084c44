"""A finding, and the codes that findings can have."""

from typing import Literal

import attrs

from sagafsm.definition import Definition, Flaw

Severity = Literal["error", "warning"]

ERRORS = {
    "missing-compensation": "A step before the pivot has no way back.",
    "missing-cleanup": "A step after the pivot can fail and go on, but has no way back.",
    "two-compensations": "A transition has more than one compensation.",
    "abort-after-pivot": "An Abort() can be reached when nothing can be undone any more.",
    "bad-pivot": "A pivot is not one single, all-or-nothing transition.",
    "child-pivot": "A child passes its pivot while its parent can still unwind.",
    "child-lock": "A child has lock=, which only the saga that is started can have.",
    "child-checkpoint": "A child has a checkpoint, so its parent could not undo it whole.",
    "child-data": "A child's data cannot be built from what its parent sends.",
    "recursive-child": "A saga is its own descendant.",
    "child-too-deep": "Children nest deeper than the limit.",
    "initial-state": "There is not exactly one initial state.",
    "unreachable-state": "No path leads to a state.",
    "no-way-to-finish": "No path leads from a state to a final one.",
    "leaves-final-state": "A transition leaves a final state.",
    "shadowed-transition": "An unguarded transition always wins over another.",
    "move-cycle": "Untimed moves form a cycle.",
    "parallel-edges": "The members of a parallel block are declared over different edges.",
    "shared-into": "Two members of a parallel block write the same field.",
    "same-undo-for-each": "A compensation's send= gives every item of an each the same undo.",
    "bad-into": "An into field is missing, or cannot hold the result.",
    "bad-index": "An indexed field is missing, is sensitive, or cannot be indexed.",
    "bad-data-type": "The saga's data cannot be stored as JSON and read back.",
    "duplicate-name": "A name is declared twice.",
    "unsupported-feature": "A feature of python-statemachine is used that a saga does not run.",
    "bad-option": "An option has a value that it cannot take.",
    "missing-handler": "A participant or a handler is missing, or cannot be called.",
    "handler-payload": "A handler's payload type cannot be built from what the saga sends.",
    "strands-instances": "A change would strand sagas that are in flight.",
    "needs-coordinator": "The saga uses something that choreography cannot do.",
}
WARNINGS = {
    "all-guarded": "Every way out of a state is guarded, and there is nothing to wait for.",
    "endless-wait": "A wait has no timer and no deadline.",
    "timer-never-fires": "A shorter timer always fires first.",
    "unused-compensation": "A compensation can never run.",
    "both-sides-of-pivot": "A state can be reached both before and after the pivot.",
    "loop-undoes-earlier-turns": "A loop with a timer and no checkpoint undoes all its turns.",
    "unknown-field": "A when, send, each, after or update reads a field that the data lacks.",
    "handler-fields": "A handler's class and its payload each have a field that the other lacks.",
    "handler-result": "A handler's result type cannot fit its step's into field.",
}
SILENCEABLE = (*WARNINGS, "same-undo-for-each")
"""The codes that a saga's `ignore=` may list."""


@attrs.frozen
class Finding:
    """A mistake or a risk that `check` found in a saga, with its place in the source."""

    code: str
    severity: Severity
    message: str
    """Names the saga and the declarations involved, and ends with the fix."""
    file: str
    line: int
    saga: str = ""
    fix: str = ""

    def __str__(self) -> str:
        return f"{self.file}:{self.line}: {self.severity} [{self.code}] {self.message}"


def finding(definition: Definition, flaw: Flaw) -> Finding:
    """A flaw as users see it. One without a line of its own is reported at the class."""
    severity: Severity = "warning" if flaw.code in WARNINGS else "error"
    message = f"Saga '{definition.name}': {flaw.message}. Fix: {flaw.fix}."
    line = flaw.line or definition.line
    return Finding(flaw.code, severity, message, definition.file, line, definition.name, flaw.fix)


def listed(names: list[str], most: int = 6) -> str:
    """The names in quotes for a message, with a count in place of all past `most`."""
    shown = ", ".join(f"'{name}'" for name in names[:most])
    return shown + (f" and {len(names) - most} more" if len(names) > most else "")
