"""`explore`: every way that a saga can go wrong, tried against its real handlers."""

import contextlib
import heapq
import itertools
import logging
import traceback
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Self

import attrs

from sagafsm.definition import Definition
from sagafsm.definition.inputs import input_text
from sagafsm.definition.names import require_known
from sagafsm.dsl.options import is_count
from sagafsm.dsl.saga import definition_of
from sagafsm.errors import DefinitionError, SagaError
from sagafsm.handlers import Handlers
from sagafsm.messages import error_text
from sagafsm.simulation.calling import Caller, in_process
from sagafsm.simulation.engine import ChoreographedEngine, Engine
from sagafsm.simulation.faults import EXPLORED
from sagafsm.testing import story
from sagafsm.testing.choices import Choice, Chooser, Cost, choices_in, line_of
from sagafsm.testing.trial import Setting, Trial
from sagafsm.validation import check, refuse_errors, runnable
from sagafsm.views import Instance
from sagafsm.views.narration import blocker_words

MOST_SCENARIOS = 50_000
MOST_CALLS_AND_WAITS = 5000
_TOLD_OF_A_LOOP = 12
"""How much of a scenario without an end is told."""


class Inconclusive(AssertionError):
    """The search found nothing wrong, but did not check enough to say that all is right."""


class ScenarioFailed(AssertionError):
    """The shortest scenario after which the world was wrong, or which did not end."""

    def __init__(self, problem: str, words: str, mermaid: str, replay: str, rerun: str) -> None:
        self.problem, self.words, self.mermaid, self.replay = problem, words, mermaid, replay
        super().__init__(self.text(rerun))

    def text(self, rerun: str) -> str:
        diagram = f"```mermaid\n{self.mermaid}\n```"
        return f"{self.problem}\n\n{self.words}\n\n{diagram}\n\nTo replay it:\n  {rerun}"


@attrs.frozen
class Report:
    """What an exploration that passed has covered."""

    saga: str
    faults: int
    scenarios: int
    """How many the world checked."""
    endings: dict[str, int]
    unreached: list[str]
    """The transitions and compensations that no scenario reached."""
    bounds: list[str]
    """Whatever cut the search short, apart from the number of faults."""
    resolved: dict[str, int] = attrs.Factory(dict)
    """For each step, the scenarios that were stuck until an operator resolved it."""

    def __str__(self) -> str:
        endings = ", ".join(f"{count:,} {status}" for status, count in sorted(self.endings.items()))
        scenarios = "1 scenario" if self.scenarios == 1 else f"{self.scenarios:,} scenarios"
        lines = [f"{self.saga}: {scenarios} with up to {self.faults} faults passed ({endings})."]
        if self.unreached:
            lines.append(f"Never reached: {', '.join(self.unreached)}.")
        lines += [
            f"Stuck until an operator resolved {step}, which was in doubt: {count:,} of them."
            for step, count in self.resolved.items()
        ]
        return "\n".join(lines + [f"Bound: {bound}." for bound in self.bounds])


class _Queued(NamedTuple):
    """A scenario that waits to be run. The lowest goes first, so a failure is a shortest one."""

    faults: int
    """How many of its choices count against `faults=`."""
    length: int
    order_found: int
    scenario: tuple[Choice, ...]


class Explorer:
    """The search behind `explore`, which takes the same arguments.

    The command and the pytest plug-in use it directly, to act between scenarios. Scenarios run only
    inside its `with` block.
    """

    def __init__(
        self,
        saga: object,
        data: object,
        world: Callable[[], Any],
        *,
        faults: int = 2,
        without: Iterable[str] = (),
        results: Mapping[str, object] | None = None,
        choreography: bool = False,
        max_scenarios: int | None = None,
        max_length: int | None = None,
    ) -> None:
        self.definition = definition = definition_of(saga)
        runnable([definition])
        refuse_errors(check(definition, choreography=choreography))
        without = [without] if isinstance(without, str) else list(without)
        require_known(without, EXPLORED, definition, "fault")
        self._declared = _declarations(definition)
        require_known(results or {}, _names_with_results(definition), definition, "step or wait")
        for name, bound in {"max_scenarios": max_scenarios, "max_length": max_length}.items():
            if bound is not None and not is_count(bound):
                raise SagaError(f"{name}= must be a whole number above 0.")
        if not isinstance(faults, int) or faults < 0:
            raise SagaError(
                "faults= is the most faults in one scenario; simulate takes named ones."
            )
        if not callable(world):
            raise SagaError("world= must make a fresh world: pass the class, not an instance.")
        self._input, self._world = input_text(definition, data), world
        kept = [fault for name, fault in EXPLORED.items() if name not in without]
        self._setting = Setting(kept, results or {}, max_length or MOST_CALLS_AND_WAITS)
        self._engine_type = ChoreographedEngine if choreography else Engine
        self._faults, self._most_scenarios = faults, max_scenarios or MOST_SCENARIOS
        self._may_stop, self._may_cut_off = max_scenarios is not None, max_length is not None
        self._caller, self._is_world_checked = Caller(), False
        self._saga_name = getattr(saga, "__name__", "saga")
        options = {"results": results, "choreography": choreography, "max_length": max_length}
        self._rerun_options = "".join(
            f", {name}={value!r}" for name, value in options.items() if value
        )
        self.endings: Counter[str] = Counter()
        self.bounds: set[str] = set()
        self.cut_off: set[str] = set()
        """The lines of the scenarios that did not end, so that the world could not check them."""
        self._reached: set[str] = set()
        self._resolved: Counter[str] = Counter()

    def __enter__(self) -> Self:
        # A handler's exception is in the story, and would otherwise be logged thousands of times.
        self._log = logging.getLogger("sagafsm.participant")
        self._was_disabled, self._log.disabled = self._log.disabled, True
        self._caller = Caller()
        return self

    def __exit__(self, *_: object) -> None:
        self._log.disabled = self._was_disabled
        self._caller.__exit__()

    def scenarios(self, *, judge: bool = True) -> Iterator[tuple[str, int]]:
        """Run the scenarios, fewest faults first. Yield each one's line, and how many still wait.

        Without `judge`, the world's check is not called. Reaching a bound that the caller did not
        set is a failure either way.
        """
        numbers = itertools.count()
        waiting = [_Queued(faults=0, length=0, order_found=next(numbers), scenario=())]
        for ran in itertools.count():
            if not waiting:
                return
            if ran == self._most_scenarios and not self._may_stop:
                raise Inconclusive(
                    f"Saga '{self.definition.name}' has more than {ran:,} scenarios, and the rest "
                    "were not tried. Lower faults= or use smaller data. To accept a search that "
                    "stops early, or to search further, set max_scenarios= (--max-scenarios)."
                )
            if ran == self._most_scenarios:
                self.bounds.add(f"it stopped at max_scenarios={ran:,}, with more to try")
                return
            scenario = heapq.heappop(waiting).scenario
            chooser = Chooser(scenario)
            self._run(scenario, chooser, judge=judge)
            spent = sum(choice.cost != "free" for choice in scenario)
            for choice in self._next_choices(scenario, chooser, spent):
                faults = spent if choice.cost == "free" else spent + 1
                longer = (*scenario, choice)
                heapq.heappush(waiting, _Queued(faults, len(longer), next(numbers), longer))
            # Scenarios beyond the bound will never run, so they need not be kept.
            if len(waiting) > 2 * self._most_scenarios:
                waiting = heapq.nsmallest(self._most_scenarios, waiting)
            yield line_of(scenario), len(waiting)

    def _next_choices(
        self, scenario: Sequence[Choice], chooser: Chooser, spent: int
    ) -> Iterator[Choice]:
        """The choices that may be added to a scenario that has used `spent` of `faults=`.

        Without a fault, every order of replies is tried. Beside one, a change of order counts as
        another fault, or else there would be too many scenarios.
        """
        allowed: list[Cost] = ["free"]
        if spent < self._faults:
            allowed += ["fault", "order"]
        elif not any(choice.cost == "fault" for choice in scenario):
            allowed.append("order")
        elif any(chooser.alternatives(["order"])):
            self.bounds.add("beside a fault, each change in the order of replies counted as one")
        return chooser.alternatives(allowed)

    def replay(self, line: str) -> Instance[Any]:
        """Run and judge the one scenario that this line stands for."""
        scenario = choices_in(line)
        return self._run(scenario, Chooser(scenario), judge=True)

    def report(self) -> Report:
        """Sum up the scenarios so far. Raises `Inconclusive` if none came to an end."""
        name, bounds = self.definition.name, sorted(self.bounds)
        bound = f"max_length={self._setting.max_length:,}"
        if not self.endings:
            raise Inconclusive(
                f"No scenario of saga '{name}' ended within {bound}, so the world checked none. "
                "Raise max_length= (--max-length), or let the world's handlers leave the loop."
            )
        if self.cut_off:
            bounds.append(f"{len(self.cut_off):,} more were cut off at {bound}, unchecked")
        unreached = [each for each in self._declared if each not in self._reached]
        return Report(
            saga=name,
            faults=self._faults,
            scenarios=self.endings.total(),
            endings=dict(self.endings),
            unreached=unreached,
            bounds=bounds,
            resolved=dict(self._resolved),
        )

    def _run(self, scenario: Sequence[Choice], chooser: Chooser, *, judge: bool) -> Instance[Any]:
        """Run one scenario in a fresh world, and add it to the totals."""
        resolve = self._caller.resolve
        with contextlib.ExitStack() as stack:
            try:
                world = resolve(self._world())
            except Exception as error:
                problem = f"The world cannot be made with no arguments: {error_text(error)}"
                raise SagaError(problem) from error
            if hasattr(world, "close"):
                stack.callback(lambda: resolve(world.close()))
            engine = self._engine_type(self.definition, self._input, "sim")
            trial = Trial(engine, self._handlers(world), self._caller, chooser, self._setting)
            has_ended = trial.run()
            if chooser.unused:
                raise SagaError(
                    f"The scenario '{line_of(scenario)}' does not fit '{self.definition.name}'. "
                    "Either it is misspelt, or the world does not behave the same in every run."
                )
            instance = engine.instance(engine.root)
            self.bounds |= trial.bounds
            if not has_ended:
                self._note_cut_off(instance, trial, line_of(scenario))
                return instance
            self.endings[instance.status] += 1
            self._resolved.update(sorted(trial.operator.resolved))
            self._reached.update(
                entry.name
                for _, entry in engine.log
                if entry.kind in ("sent", "moved") and entry.name
            )
            if judge:
                self._judge(world, instance, trial, line_of(scenario))
            return instance

    def _note_cut_off(self, instance: Instance[Any], trial: Trial, line: str) -> None:
        """Note a scenario that did not end. That is a failure, unless the caller set the bound."""
        __tracebackhide__ = True
        self.cut_off.add(line)
        if self._may_cut_off:
            return
        trial.story[_TOLD_OF_A_LOOP:] = ["and so on"]
        problem = (
            f"Saga '{instance.saga}' is still {instance.status} in '{instance.state}' after "
            f"{self._setting.max_length:,} calls and waits, so the world could not check it. Let "
            "the world's handlers, or the signals in results=, leave the loop. To run longer "
            "scenarios, or to leave endless ones unchecked, set max_length= (--max-length)."
        )
        raise self._failure(problem, trial, line)

    def _handlers(self, world: Any) -> dict[str, Handlers]:
        """A world's handlers. Only the first world is checked, as all are made alike."""
        if not self._is_world_checked:
            if not hasattr(world, "participants") or not callable(getattr(world, "check", None)):
                raise SagaError("A world needs a `participants` mapping and a check(instance).")
            family = runnable([self.definition], world.participants).values()
            used = {spec.at for member in family for spec in member.commands()}
            if remote := sorted(used - in_process(world.participants).keys()):
                raise DefinitionError(f"explore calls handlers itself; give '{remote[0]}' as code.")
            self._is_world_checked = True
        return in_process(world.participants)

    def _judge(self, world: Any, instance: Instance[Any], trial: Trial, line: str) -> None:
        """Raise `ScenarioFailed` if the world is wrong, or if a bug has left the saga stuck."""
        __tracebackhide__ = True
        start = f"Saga '{instance.saga}' is {instance.status}"
        try:
            verdict = self._caller.resolve(world.check(instance))
        except (KeyboardInterrupt, SystemExit):
            raise
        except BaseException as error:  # pytest.fail raises no Exception.
            problem = f"{start}, and the world's check failed: {_complaint(error)}"
            raise self._failure(problem, trial, line) from error
        if verdict is False:
            raise self._failure(f"{start}, and the world's check returned False.", trial, line)
        if instance.stuck and trial.operator.finds_a_bug():
            why = f"{blocker_words(instance.stuck)}: {instance.stuck.details}"
            raise self._failure(f"{start} with no fault left to blame: {why}", trial, line)

    def _failure(self, problem: str, trial: Trial, line: str) -> ScenarioFailed:
        world = getattr(self._world, "__name__", "world")
        rerun = (
            f"explore({self._saga_name}, data, world={world}{self._rerun_options}, replay={line!r})"
        )
        sender = "event bus" if trial.engine.is_choreographed else f"{self.definition.name} saga"
        words, diagram = story.in_words(trial.story), story.as_mermaid(trial.story, sender)
        return ScenarioFailed(problem, words, diagram, line, rerun)


def explore(
    saga: object,
    data: object,
    world: Callable[[], Any],
    *,
    faults: int = 2,
    without: Iterable[str] = (),
    results: Mapping[str, object] | None = None,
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
    with Explorer(
        saga,
        data,
        world,
        faults=faults,
        without=without,
        results=results,
        choreography=choreography,
        max_scenarios=max_scenarios,
        max_length=max_length,
    ) as explorer:
        if replay is None:
            for _ in explorer.scenarios():
                pass
        else:
            explorer.replay(replay)
        return explorer.report()


def _declarations(definition: Definition) -> list[str]:
    """The names of all transitions and compensations, which scenarios should reach."""
    return [
        each.name
        for member in definition.family()
        for transition in member.named.values()
        for each in (transition, transition.compensation)
        if each
    ]


def _names_with_results(definition: Definition) -> set[str]:
    """The names that `results` may have: commands, which can be PENDING, and waits."""
    family = definition.family()
    waits = {each.name for member in family for each in member.transitions if each.kind == "wait"}
    return waits | {spec.name for member in family for spec in member.commands()}


def _complaint(error: BaseException) -> str:
    """What a failed check says. A bare `assert` outside pytest says nothing, so quote its line."""
    line = traceback.extract_tb(error.__traceback__)[-1].line
    return error_text(error) if str(error) or not line else line
