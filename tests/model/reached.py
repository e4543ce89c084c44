"""What the generated cases must really get to, for their passing to mean anything."""

from tests.model.participants import CALL_FAULTS, HOLD_UPS
from tests.model.records import passes
from tests.model.world import UPSETS

WORK = (
    *("", " with when", " with send", " with each", " over its limit", " with into"),
    *(" as pivot", " with undo=False", " in parallel", " undone"),
)
MUST_BE_REACHED = {
    *(kind + how for kind in ("step", "subsaga") for how in WORK),
    *(kind + how for kind in ("move", "wait") for how in ("", " as pivot", " undone")),
    *(f"{kind} undone with send" for kind in ("step", "move", "wait")),
    *("step with atomic=False", "move with when", "move with after", "move with since"),
    *("move with update", "a running step was interrupted", "a pending step was interrupted"),
    *("wait with into", "wait with early=False", "parallel", "skipped member", "empty each"),
    *("merge", "loop", "Abort", "deadline", "grandchild", "child with a pivot"),
    *(f"fault: {kind}" for kind in CALL_FAULTS + UPSETS + HOLD_UPS),
    *(f"event: {kind}" for kind in ("otherwise", "retry", "resumed", "withdrawn", "dead_letter")),
    *("cancel accepted", "cancel refused", "resolved as succeeded", "resolved as no effect"),
    *(f"child recalled when {status}" for status in ("running", "completed", "stuck")),
    *(
        f"{who} ends {status}"
        for who in ("root", "child")
        for status in ("completed", "compensated", "stuck", "abandoned")
    ),
    *("stuck: compensation failed", "stuck: function raised", "stuck: result does not fit"),
    *("stuck: no way on", "stuck: pivot in doubt", "stuck: failed after the pivot"),
    *("stuck: late pivot", "stuck: child stuck", "stuck: child abandoned"),
    *(f"a child asked before a {kind}" for kind in ("step", "move", "wait")),
    *("a child took its request back", "a child passed a permission down"),
    *("a cancel reached a child that is the pivot", "a child had to ask again"),
    "a cancel beat a child that had come to its pivot",
    *(f"{kind} as checkpoint" for kind in ("step", "subsaga", "move", "wait")),
    *("unwinding stopped at a checkpoint", "a checkpoint came after a pivot"),
    *("a step behind a checkpoint landed late", "a step behind a checkpoint succeeded again"),
    *("a forgotten step was read from the journal", "a checkpoint brought the deadline back"),
    *("a since timer began anew", "a child reported from behind a checkpoint"),
    *(f"a call waited in line: {kind}" for kind in ("step", "undo")),
    *("a call was cancelled in line", "a pause put an attempt back"),
    "a call was cancelled during its retry_after",
    "a blocked key refused its step",
    "a step landed late, and was undone",
    "a step landed late, and its reply was lost",
    *(
        f"final rejection: {how}"
        for how in (
            *("of the current attempt", "after its timeout", "from a stale attempt", "by reply"),
            *("by reply, after several attempts", "of a redelivered command"),
            *("with atomic=False", "of a pivot in doubt"),
        )
    ),
    *("a step was withdrawn", "a pivot was withdrawn", "doubt outlived a withdrawal"),
    *("a request waited in the store", "a runner acted on an old look at the store"),
    *("a short outage", "a long outage"),
    *(f"a {request} was sent to an absent runner" for request in ("signal", "reply", "cancel")),
    *(f"a {kind} was taken after the deadline, by its own time" for kind in ("wait", "move")),
    "a late parent left the deadline to its children",
    "a batch's outcomes were read out of order",
    "a child was in time, and its parent's signal was not",
    "a signal lost to a timer that fell due while it was busy",
    *("step_outcome: succeeded", "step_outcome: unknown"),
    *("first_sent: the step's", "first_sent: the compensation's own"),
    "a compensation was told of its last rejection",
    *("a blocked compensation was sent again", "a blocked compensation was skipped"),
    "an operator could not skip the undo of a known success",
    *("a reply by name", "a reply by name was refused on a cycle"),
    "a reply by name was refused for an item",
    "an earlier turn's result was kept from a compensation",
    "the items of an each shared a compensation's send",
}


def constructs(life):
    """The parts of the language that an instance has really been through."""
    visits = list(dict.fromkeys([job.visit for job in life.jobs] + life.path))
    found = {
        "Abort": life.aborted,
        "deadline": life.cancelled and life.overdue,
        "loop": len({(visit.way, visit.source) for visit in visits}) < len(visits),
        "grandchild": life.parent and life.parent.parent,
        "child with a pivot": life.parent and life.pivoted,
    }
    yield from (name for name, holds in found.items() if holds)
    for visit in visits:
        way = visit.way
        yield from ["parallel"] * bool(way.members) + ["merge"] * (len(way.edges) > 1)
        yield from ["skipped member"] * any(not passes(m, visit.data) for m in way.members)
        yield from ["empty each"] * bool(way.each and not visit.jobs)
    for job in life.jobs:
        part, way = job.part, job.visit.way
        siblings = sum(other.part is part for other in job.visit.jobs)
        found = {
            "": True,
            " with when": part.when,
            " with send": part.send,
            " with each": part.each,
            " over its limit": siblings > part.limit,
            " with into": part.into,
            " as pivot": part.pivot,
            " as checkpoint": way.checkpoint and job.visit in life.path,
            " with undo=False": not part.undo,
            " with atomic=False": not part.atomic,
            " with early=False": not part.early,
            " with after": part.after,
            " with since": part.since,
            " with update": part.update,
            " in parallel": way.members,
            " undone": job.undo or job.recalled,
            " undone with send": job.undo and part.compensation.send,
        }
        if job.started or job.succeeded:
            yield from (part.kind + how for how, holds in found.items() if holds)
