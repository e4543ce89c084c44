"""What diagrams say about declarations, as lists of short lines."""

import re
import unicodedata

from sagafsm import limits
from sagafsm.definition import Definition, Transition
from sagafsm.definition.describe import describe_duration, describe_function
from sagafsm.definition.graph import Arc, always_taken

from .routes import cancel_reaches_child

LONGEST_TEXT = 300
WIDTH, LABEL_WIDTH = 34, 26
_LONGEST_WORD = 40
_PIECE = re.compile(r"[\u2e80-\ud7ff]|[^_.\u2e80-\ud7ff]{1,34}[_.]*|[_.]")
"""What a long word may be broken after: a CJK character, an underscore or a dot."""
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
            if _columns(line) > width:
                found += _wrapped(line, width)
            elif line.strip():
                found.append(line)
    return found


def _wrapped(line: str, width: int) -> list[str]:
    """A line broken at spaces. Only a word that would make a box very wide is broken itself."""
    found = [""]
    for space, word in re.findall(r"(\s*)(\S+)", line):
        pieces = _PIECE.findall(word) if _columns(word) > _LONGEST_WORD else [word]
        for piece in (space + pieces[0], *pieces[1:]):
            if found[-1] and _columns(found[-1] + piece) > width:
                found.append(piece.lstrip())
            else:
                found[-1] += piece
    return list(filter(None, found))


def _columns(text: str) -> int:
    """The width of text, in which a Chinese, Japanese or Korean character counts twice."""
    if text.isascii():
        return len(text)
    return sum(1 + (unicodedata.east_asian_width(each) in "WF") for each in text)


def on_signal(names: list[str]) -> list[str]:
    """The label of an arrow that any of these signals takes."""
    if not names:
        return []
    *most, last = map(clean, names)
    return _wrapped(f"on signal {joined(', '.join(most), last, by=' or ')}", LABEL_WIDTH)


def is_only_a_signal(transition: Transition) -> bool:
    """Whether there is nothing to say of it but its name, so that it can stand in a list."""
    return transition.kind == "wait" and not (transition.pivot or transition.checkpoint)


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
    if not transition.checkpoint and not transition.pivot:
        return []
    told = ["pivot: no way back"]
    if transition.checkpoint:
        pivot = ["pivot"] if transition.pivot else []
        told = [", ".join([*pivot, "checkpoint"]) + ":", "all up to here is final"]
    if transition.child and cancel_reaches_child(transition):
        has_pivot = any(each.pivot for each in transition.child.transitions)
        told += [
            "can be cancelled until",
            "the child's pivot" if has_pivot else "the child completes",
        ]
    return told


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
