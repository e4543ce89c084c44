"""What diagrams say about declarations, as lists of short lines."""

import re
import textwrap

from sagafsm import limits
from sagafsm.definition import Definition, Transition
from sagafsm.definition.describe import describe_duration, describe_function
from sagafsm.definition.graph import Arc, always_taken

LONGEST_TEXT = 300
WIDTH = 34
_CHANGED_COPY = re.compile(r"(?:\w+\.)?(?:evolve|replace)\(\w+, (\w+=.*)\)")
_NOT_IN_XML = re.compile("[\ufffe\uffff]")


def clean(text: str) -> str:
    """The text as one line that every format can hold, cut if it is too long."""
    cut = text if len(text) <= LONGEST_TEXT else text[: LONGEST_TEXT - 3] + "..."
    return _NOT_IN_XML.sub("\ufffd", limits.printable(cut))


def lines(*texts: str | None, width: int = WIDTH) -> list[str]:
    """The texts as clean lines, wrapped at `width`. Those that are empty or None are left out."""
    found = []
    for text in filter(None, texts):
        for line in map(clean, text[: LONGEST_TEXT + 1].splitlines()):
            if len(line) > width:
                found += textwrap.wrap(line, width, break_long_words=False, break_on_hyphens=False)
            elif line.strip():
                found.append(line)
    return found


def guard(transition: Transition) -> str | None:
    return f"if {describe_function(transition.when)}" if transition.when else None


def condition(definition: Definition, arc: Arc) -> str | None:
    """Its guard, or "else" if it is taken when the guards before it fail."""
    transition = arc.transition
    first = definition.exits[arc.source][0]
    follows = transition.is_immediate and first.name != transition.name and not always_taken(first)
    return guard(transition) or ("else" if follows else None)


def trigger(transition: Transition, by: str = "\n") -> str | None:
    """What a wait or a timer waits for."""
    after = transition.after
    if after is None:
        return "on signal" if transition.kind == "wait" else None
    delay = describe_function(after) if callable(after) else describe_duration(after)
    return f"after {delay}" + (f"{by}since {transition.since}" if transition.since else "")


def worker(part: Transition) -> str | None:
    """Who does a step's work: a participant, or a child saga."""
    if part.child:
        return f"runs saga {part.child.name}"
    return f"at {part.at}" if part.at else None


def items(part: Transition) -> str | None:
    return f"for each of {describe_function(part.each)}" if part.each else None


def update(move: Transition) -> str | None:
    """What a move does to the data. Of a changed copy, only the changes are told."""
    if move.update is None:
        return None
    text = describe_function(move.update)
    copy = _CHANGED_COPY.fullmatch(text)
    return f"sets {copy[1]}" if copy else f"updates: {text}"


def finality(transition: Transition) -> list[str]:
    """What cannot be undone once the transition is taken."""
    if transition.checkpoint:
        pivot = ["pivot"] if transition.pivot else []
        return [", ".join([*pivot, "checkpoint"]) + ":", "all up to here is final"]
    return ["pivot: no way back"] if transition.pivot else []


def interruptible(part: Transition) -> str | None:
    return "interruptible" if part.interruptible else None


def of_a_member(part: Transition) -> list[str]:
    """What is said of a member of a parallel block, besides its name and its worker."""
    return list(filter(None, (items(part), guard(part), interruptible(part))))


def undo_name(part: Transition) -> str:
    return part.compensation.name if part.compensation else f"undo {part.name}"


def undo_worker(part: Transition) -> str | None:
    if part.child:
        return f"unwinds saga {part.child.name}"
    return f"at {part.compensation.at}" if part.compensation and part.compensation.at else None


def failure(arc: Arc) -> str:
    """When an `otherwise` route is taken."""
    return "fails" if arc.reason is None else f"fails with {arc.reason}"


def lock(definition: Definition) -> str | None:
    if definition.lock is None:
        return None
    return f"lock: one at a time for each key in {describe_function(definition.lock)}"


def caption(definition: Definition) -> list[str]:
    keys = lock(definition)
    told = lines(f"{keys};" if keys and definition.deadline else keys, width=40)
    if definition.deadline is not None:
        told.append(f"deadline: cancelled {describe_duration(definition.deadline)} after the start")
    if definition.index:
        if told:
            told[-1] += ";"  # A format may put the whole caption on one line.
        told += lines(f"index: {', '.join(definition.index)}", width=40)
    return told


def joined(*texts: str | None, by: str = " ") -> str:
    """Join the texts that are neither empty nor None."""
    return by.join(filter(None, texts))
