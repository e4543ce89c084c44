"""`explore`: every way that a saga can go wrong, tried against its real handlers."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from sagafsm.definition.inputs import input_text
from sagafsm.dsl.saga import definition_of
from sagafsm.handlers import Handlers
from sagafsm.simulation.engine import ChoreographedEngine, Engine
from sagafsm.testing import story
from sagafsm.testing.choices import Choice, Chooser, Cost
from sagafsm.testing.search import Played, Report, Search
from sagafsm.testing.trial import Trial
from sagafsm.validation import check, refuse_errors
from sagafsm.views import Instance


class Explorer(Search[Instance[Any]]):
    """The search behind `explore`, which takes the same arguments."""

    def __init__(
        self,
        saga: object,
        data: object,
        world: Callable[[], Any],
        *,
        faults: int = 2,
        without: Iterable[str] = (),
        results: Mapping[Any, object] | None = None,
        choreography: bool = False,
        max_scenarios: int | None = None,
        max_length: int | None = None,
    ) -> None:
        self.definition = definition = definition_of(saga)
        super().__init__(
            [definition],
            world,
            faults=faults,
            without=without,
            results=results,
            max_scenarios=max_scenarios,
            max_length=max_length,
        )
        refuse_errors(check(definition, choreography=choreography))
        self._input = input_text(definition, data)
        self._engine_type = ChoreographedEngine if choreography else Engine
        self._saga_name = getattr(saga, "__name__", "saga")
        self._rerun_options["choreography"] = choreography

    def _play(self, handlers: Mapping[str, Handlers], chooser: Chooser) -> Played:
        engine = self._engine_type(self.definition, self._input, "sim")
        trial = Trial(engine, handlers, self._caller, chooser, self._setting)
        return Played([trial], trial.story, endless=None if trial.run() else trial)

    def _rank(self, scenario: Sequence[Choice]) -> tuple[int, ...]:
        return _spent(scenario), len(scenario)

    def _next_choices(self, scenario: Sequence[Choice], chooser: Chooser) -> Iterator[Choice]:
        """Without a fault, every order of replies is tried.

        Beside one, a change of order counts as another fault, or else there would be too many
        scenarios.
        """
        allowed: list[Cost] = ["free"]
        if _spent(scenario) < self._faults:
            allowed += ["fault", "order"]
        elif not any(choice.cost == "fault" for choice in scenario):
            allowed.append("order")
        elif any(chooser.alternatives(["order"])):
            self.bounds.add("beside a fault, each change in the order of replies counted as one")
        return chooser.alternatives(allowed)

    def _ending(self, instances: list[Instance[Any]]) -> Instance[Any]:
        return instances[0]

    def _how_it_ended(self, instances: list[Instance[Any]]) -> str:
        return f"Saga '{self.name}' is {instances[0].status}"

    def _tell(self, played: Played) -> tuple[str, str]:
        sender = "event bus" if self._engine_type.is_choreographed else f"{self.name} saga"
        return story.in_words(played.story), story.as_mermaid(played.story, {"": sender})

    def _call_with(self, options: str) -> str:
        return f"explore({self._saga_name}, data, {options})"


def _spent(scenario: Sequence[Choice]) -> int:
    """How many of a scenario's choices count against `faults=`."""
    return sum(choice.cost != "free" for choice in scenario)


def explore(
    saga: object,
    data: object,
    world: Callable[[], Any],
    *,
    faults: int = 2,
    without: Iterable[str] = (),
    results: Mapping[Any, object] | None = None,
    choreography: bool = False,
    max_scenarios: int | None = None,
    max_length: int | None = None,
    replay: str | None = None,
) -> Report:
    """Run a saga's real handlers through every combination of up to `faults` faults.

    `world()` makes fresh `participants`, and its `check(instance)` asserts on them at the end.
    Raises `AssertionError` with the shortest scenario that fails. `without` names faults to leave
    out, `results` gives signals' payloads and the replies to PENDING, and `replay` runs just one.
    It also fails at a bound, unless the caller has set that: `max_scenarios`, or `max_length`,
    which is the most calls and waits in one scenario.
    """
    __tracebackhide__ = True
    return Explorer(
        saga,
        data,
        world,
        faults=faults,
        without=without,
        results=results,
        choreography=choreography,
        max_scenarios=max_scenarios,
        max_length=max_length,
    ).run(replay)
