"""A change in words, and the comparison of two releases."""

import re
from collections.abc import Callable, Iterable
from typing import Literal

import attrs

from sagafsm import limits
from sagafsm.core.edits import Subject
from sagafsm.definition import Definition

Verb = Literal["added", "removed", "changed"]
_QUOTED = re.compile("\x02(.*?)\x03")


def quoted(text: object) -> str:
    """Users' text as part of a sentence, between two characters that it cannot hold itself."""
    return f"\x02{limits.printable(str(text))}\x03"


def listed(names: Iterable[object]) -> str:
    return ", ".join(map(quoted, names))


def written(sentence: str, quote: Callable[[str], str] = str) -> str:
    """A sentence for output. `quote` writes each piece of users' text in it."""
    return _QUOTED.sub(lambda match: quote(match[1]), sentence)


@attrs.frozen
class Change:
    """One line of a diff. `title` and `text` hold `quoted` pieces."""

    about: Subject
    """A part that was renamed has its new name here."""
    verb: Verb
    title: str
    text: str
    effect: str = ""
    """What it means for the instances that are under way, where that is not plain."""
    problems: tuple[str, ...] = ()
    """What the deploy gates say against it."""
    states: tuple[str, ...] = ()
    """The states that it is about, if there are several."""

    @property
    def is_unsafe(self) -> bool:
        return bool(self.problems)

    @property
    def sentence(self) -> str:
        return f"{self.title}: {self.text}" + (f"; {self.effect}" if self.effect else "")


@attrs.frozen
class SagaChanges:
    """The changes to one version of a saga, the unsafe ones first."""

    title: str
    old: Definition | None
    """What it was compared with, under the new names of the parts that were renamed."""
    new: Definition | None
    changes: tuple[Change, ...]


@attrs.frozen
class Comparison:
    sagas: tuple[SagaChanges, ...]
    """Those that have changes."""
    gaps: tuple[str, ...] = ()
    """Sentences that say what could not be compared."""

    @property
    def changes(self) -> list[Change]:
        return [change for saga in self.sagas for change in saga.changes]
