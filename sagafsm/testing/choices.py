"""The scenarios of `explore`, and how they are written down.

In the *untroubled* run nothing fails, and replies come in the order that their calls were sent. A
*scenario* lists the choices in which a run departs from that. Running one reveals the choices that
were open after its last, and each of those makes a longer scenario.
"""

import random
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Literal

import attrs

Cost = Literal["fault", "order", "free"]
"""What a choice is: a fault, a change in the order of replies, or a way out of a waiting state."""


@attrs.frozen
class Choice:
    """One departure from the untroubled run: `option` is taken at `point`.

    A point names a place in a run. For example, `charge#2` is the second attempt of `charge`.
    """

    point: str
    option: str
    cost: Cost = attrs.field(default="free", eq=False)

    def __str__(self) -> str:
        return f"{self.point}:{self.option}"


def line_of(choices: Sequence[Choice]) -> str:
    """A scenario as the line that `replay=` takes."""
    return " ".join(map(str, choices)) or "untroubled"


def choices_in(line: str) -> list[Choice]:
    """The scenario that a line from `line_of` stands for."""
    words = [word.rpartition(":") for word in line.split() if word != "untroubled"]
    return [Choice(point, option) for point, _, option in words]


class Chooser:
    """Makes a scenario's choices, and notes those that were open after the last of them."""

    def __init__(self, scenario: Sequence[Choice]) -> None:
        self.unused = {(choice.point, choice.option) for choice in scenario}
        """The choices that the run has not come to yet."""
        self._counts: Counter[str] = Counter()
        self._open: list[tuple[str, Sequence[str], Cost]] = []

    def point(self, name: str) -> str:
        """Name the place that the run has come to. A name that comes again gets a number."""
        self._counts[name] += 1
        return name if self._counts[name] == 1 else f"{name}#{self._counts[name]}"

    def choose(self, point: str, options: Sequence[str], cost: Cost) -> str | None:
        """The option that the scenario takes at this point, or None for the untroubled way."""
        if not self.unused:
            self._open.append((point, options, cost))
            return None
        for option in options:
            if (point, option) in self.unused:
                self.unused.remove((point, option))
                return option
        return None

    def alternatives(self, costs: Sequence[Cost]) -> Iterator[Choice]:
        """The choices that could be added to the scenario, among those with these costs."""
        for point, options, cost in self._open:
            if cost in costs:
                yield from (Choice(point, option, cost) for option in options)


class RandomChooser(Chooser):
    """Takes one way through the scenarios without a fault, to estimate how many they are."""

    def __init__(self, seed: int) -> None:
        super().__init__(())
        self._random = random.Random(seed)
        self.estimate = 1
        """How many there would be if all had as many ways at each point. On average it is right."""

    def choose(self, point: str, options: Sequence[str], cost: Cost) -> str | None:
        if cost == "fault":
            return None
        self.estimate *= len(options) + 1
        return self._random.choice([None, *options])
