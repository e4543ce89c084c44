"""A scenario is the set of choices in which a run departs from the untroubled one."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Literal

import attrs

Cost = Literal["fault", "order", "free"]

FAULTS = {
    "reject": "is rejected",
    "reject_after_effect": "has its effect, and is rejected all the same",
    "error": "fails with an error before its effect",
    "lost": "has its effect, and the reply is lost",
    "outage": "fails on every attempt, without its effect",
    "outage_after_effect": "has its effect, and no reply comes on any attempt",
    "duplicate": "is delivered twice",
    "late_duplicate": "is delivered again after everything else, or after its compensation",
    "late": "is held up until it has been given up and compensated, and then runs",
    "late_lost": "is held up until it has been given up and compensated; its reply is then lost",
    "crash": "has its effect, and the runner crashes before it hears of that",
    "cancel": "the saga is cancelled",
}


@attrs.frozen
class Choice:
    """`point` names a place in a run, such as the second attempt of a step: `charge#2`."""

    point: str
    option: str
    cost: Cost = attrs.field(default="free", eq=False)

    def __str__(self) -> str:
        return f"{self.point}:{self.option}"


def line_of(choices: Sequence[Choice]) -> str:
    return " ".join(map(str, choices)) or "untroubled"


def choices_in(line: str) -> list[Choice]:
    words = [word.rpartition(":") for word in line.split() if word != "untroubled"]
    return [Choice(point, option) for point, _, option in words]


class Chooser:
    """Makes a scenario's choices, and notes those that were open after the last of them."""

    def __init__(self, scenario: Sequence[Choice]) -> None:
        self.unused = {(choice.point, choice.option) for choice in scenario}
        self._counts: Counter[str] = Counter()
        self._open: list[tuple[str, Sequence[str], Cost]] = []

    def point(self, name: str) -> str:
        self._counts[name] += 1
        return name if self._counts[name] == 1 else f"{name}#{self._counts[name]}"

    def choose(self, point: str, options: Sequence[str], cost: Cost) -> str | None:
        """None is the untroubled way."""
        if not self.unused:
            self._open.append((point, options, cost))
            return None
        for option in options:
            if (point, option) in self.unused:
                self.unused.remove((point, option))
                return option
        return None

    def alternatives(self, costs: Sequence[Cost]) -> Iterator[Choice]:
        for point, options, cost in self._open:
            if cost in costs:
                yield from (Choice(point, option, cost) for option in options)
