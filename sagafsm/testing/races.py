"""`explore_together`: several instances in one world, in the orders that their calls can take."""

import math
import statistics
import string
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from sagafsm.codec import sensitive
from sagafsm.definition.inputs import input_text
from sagafsm.dsl.saga import definition_of
from sagafsm.errors import SagaError
from sagafsm.handlers import Handlers
from sagafsm.simulation.engine import Engine
from sagafsm.testing import story
from sagafsm.testing.choices import Choice, Chooser, Cost, RandomChooser
from sagafsm.testing.interleaving import Interleaving, Racer, shortened
from sagafsm.testing.search import Played, Report, Search
from sagafsm.testing.story import Delivery, Story, Turn
from sagafsm.views import Instance

ENOUGH_BESIDE_FAULTS = 3000
"""Beside faults, orders with one more switch are tried until there are so many scenarios."""
TRIED_OF_TOO_MANY = 2000
"""A search that is too large still runs its first scenarios, as most races are among them."""
_SAMPLES = 50
"""How many random orders are run to estimate how many there are."""
_LETTERS = string.ascii_uppercase


class RaceFinder(Search[list[Instance[Any]]]):
    """The search behind `explore_together`, which takes the same arguments.

    A *switch* is a choice that lets another call go first, although the instance that had the last
    turn could go on. Scenarios run with the fewest faults first, and then the fewest switches.
    """

    def __init__(
        self,
        instances: Iterable[tuple[object, object]],
        world: Callable[[], Any],
        *,
        faults: int = 0,
        without: Iterable[str] = (),
        results: Mapping[Any, object] | None = None,
        every_order: bool = False,
        max_scenarios: int | None = None,
        max_length: int | None = None,
    ) -> None:
        pairs = _pairs(instances)
        super().__init__(
            [definition_of(saga) for saga, _ in pairs],
            world,
            faults=faults,
            without=without,
            results=results,
            max_scenarios=max_scenarios,
            max_length=max_length,
        )
        self._entrants = {
            letter: (definition_of(saga), input_text(definition_of(saga), data))
            for letter, (saga, data) in zip(_LETTERS, pairs, strict=False)
        }
        self._some_can_rest = any(
            each.kind == "wait" or each.is_timer
            for member in self._family
            for each in member.transitions
        )
        self._enough = math.inf if every_order else ENOUGH_BESIDE_FAULTS
        self._found: dict[int, Counter[int]] = {}
        """How many scenarios have been found, by their numbers of faults and of switches."""
        self._most_switches: dict[int, int] = {}
        """By number of faults, once it is known that not every order will be tried."""
        self._faults_with_untried_orders: set[int] = set()

    def _play(self, handlers: Mapping[str, Handlers], chooser: Chooser) -> Played:
        engines: list[Engine] = []
        for letter, (definition, input) in self._entrants.items():
            engines.append(Engine(definition, input, letter, beside=next(iter(engines), None)))
        racers = [Racer(each, handlers, self._caller, chooser, self._setting) for each in engines]
        interleaving = Interleaving(racers, chooser, self._some_can_rest)
        return Played(racers, interleaving.story, endless=interleaving.run())

    # Which scenarios there are

    def _rank(self, scenario: Sequence[Choice]) -> tuple[int, ...]:
        costs = [choice.cost for choice in scenario]
        return costs.count("fault"), costs.count("order"), len(costs)

    def _next_choices(self, scenario: Sequence[Choice], chooser: Chooser) -> Iterator[Choice]:
        faults, switches, _ = self._rank(scenario)
        ranks: dict[Cost, tuple[int, int]] = {"free": (faults, switches)}
        ranks["order"] = faults, switches + 1
        if faults < self._faults:
            ranks["fault"] = faults + 1, switches
        for cost, rank in ranks.items():
            for choice in chooser.alternatives([cost]):
                if not self._is_still_wanted(rank):
                    break
                self._count(*rank)
                yield choice

    def _count(self, faults: int, switches: int) -> None:
        """Count a scenario, and stop at the number of switches that makes enough of them."""
        if not faults:
            return
        found = self._found.setdefault(faults, Counter())
        found[switches] += 1
        total = 0
        for most in sorted(found):
            total += found[most]
            if total >= self._enough:
                self._most_switches[faults] = max(most, 1)
                return

    def _is_still_wanted(self, rank: tuple[int, ...]) -> bool:
        faults, switches = rank[:2]
        # A scenario is found by running one with fewer faults, so the bound on those holds too.
        if switches <= self._switches_beside(faults):
            return True
        self._faults_with_untried_orders.add(faults)
        return False

    def _switches_beside(self, faults: int) -> float:
        bounds = (most for count, most in self._most_switches.items() if count <= faults)
        return min(bounds, default=math.inf)

    def _foreseen_size(self, ran: int, waiting: int) -> str | None:
        if ran == TRIED_OF_TOO_MANY:
            estimate = statistics.fmean(self._sample(seed) for seed in range(_SAMPLES))
            if estimate > 2 * self._most_scenarios:  # The margin is for the estimate's error.
                return f"roughly {round(estimate, -int(math.log10(estimate))):,.0f}"
        unwanted = sum(
            count
            for faults, found in self._found.items()
            for switches, count in found.items()
            if switches > self._switches_beside(faults)
        )
        if ran >= TRIED_OF_TOO_MANY and ran + waiting - unwanted > self._most_scenarios:
            return f"more than {self._most_scenarios:,}"
        return None

    def _sample(self, seed: int) -> int:
        chooser = RandomChooser(seed)
        with self._fresh_world() as world:
            self._play(self._handlers(world), chooser)
        return min(chooser.estimate, 10**15)

    def report(self) -> Report:
        if self.has_stopped_early:  # Then no number of switches is known to be covered.
            return super().report()
        fewest = min(self._faults_with_untried_orders, default=self._faults + 1)
        for faults in range(fewest, self._faults + 1):
            most = int(self._switches_beside(faults))
            self.bounds.add(
                f"beside {_counted(faults, 'fault', 'faults')}, only orders with up to "
                f"{_counted(most, 'switch', 'switches')} were tried; every_order=True "
                "(--every-order) tries the rest"
            )
        return super().report()

    # How a failure is told

    def _ending(self, instances: list[Instance[Any]]) -> list[Instance[Any]]:
        return instances

    def _how_it_ended(self, instances: list[Instance[Any]]) -> str:
        return ", ".join(f"{each.id} is {each.status}" for each in instances)

    def _tell(self, played: Played) -> tuple[str, str]:
        legend, senders = [], {}
        for letter, (definition, input) in self._entrants.items():
            shown = shortened(sensitive.masked(input, sensitive.paths_of(definition.data_type)))
            legend.append(f"{letter} is the saga '{definition.name}' with {shown}.")
            senders[letter] = f"{letter}: {definition.name} saga"
        told = _with_results_and_ends(played)
        return "\n".join([*legend, "", story.in_words(told)]), story.as_mermaid(told, senders)

    def _call_with(self, options: str) -> str:
        return f"explore_together(instances, {options})"


def explore_together(
    instances: Iterable[tuple[object, object]],
    world: Callable[[], Any],
    *,
    faults: int = 0,
    without: Iterable[str] = (),
    results: Mapping[Any, object] | None = None,
    every_order: bool = False,
    max_scenarios: int | None = None,
    max_length: int | None = None,
    replay: str | None = None,
) -> Report:
    """Run several instances against one world, in every order that their calls can take.

    `instances` has a `(saga, data)` for each, and the world's `check` gets the list of them as they
    ended. Raises `AssertionError` with the shortest order that fails. Beside faults, a large search
    keeps to the orders with few switches and says so, unless `every_order` is set. The other
    arguments are those of `explore`.
    """
    __tracebackhide__ = True
    return RaceFinder(
        instances,
        world,
        faults=faults,
        without=without,
        results=results,
        every_order=every_order,
        max_scenarios=max_scenarios,
        max_length=max_length,
    ).run(replay)


def _pairs(instances: object) -> list[Sequence[object]]:
    pairs: list[Any] = list(instances) if isinstance(instances, Iterable) else [None]
    if not all(isinstance(each, tuple | list) and len(each) == 2 for each in pairs):
        raise SagaError("explore_together takes pairs: [(saga, data), (saga, other_data)].")
    if not 2 <= len(pairs) <= len(_LETTERS):
        raise SagaError(
            f"explore_together takes from 2 to {len(_LETTERS)} instances, and was given "
            f"{len(pairs)}. For one instance, use explore."
        )
    return pairs


def _with_results_and_ends(played: Played) -> Story:
    """The story, with what each step gave, and how each instance stood after its last turn."""
    racers = {each.letter: each for each in played.trials if isinstance(each, Racer)}
    last_turns = {each.who: each for each in played.story if isinstance(each, Turn)}
    told: Story = []
    for turn in played.story:
        if not isinstance(turn, Turn):
            told.append(turn)
            continue
        racer = racers[turn.who]
        result = racer.result_of(turn.entry) if isinstance(turn.entry, Delivery) else ""
        told.append(turn._replace(result=result))
        if turn is last_turns[turn.who] and not played.endless:
            status = racer.engine.instance(racer.engine.root).status
            told.append(Turn(turn.who, f"the saga is {status}"))
    return told


def _counted(number: int, one: str, several: str) -> str:
    return f"{number} {one if number == 1 else several}"
