"""The search that `explore` and `explore_together` share: scenarios, their worlds, the verdict."""

import abc
import contextlib
import heapq
import itertools
import logging
import traceback
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Generic, NamedTuple, Self, TypeVar

import attrs

from sagafsm.definition import Definition
from sagafsm.definition.names import require_known
from sagafsm.dsl.options import is_count
from sagafsm.dsl.parts import by_name
from sagafsm.errors import DefinitionError, SagaError
from sagafsm.handlers import Handlers
from sagafsm.messages import error_text
from sagafsm.simulation.calling import Caller, in_process
from sagafsm.simulation.faults import EXPLORED
from sagafsm.testing.choices import Choice, Chooser, choices_in, line_of
from sagafsm.testing.story import Story
from sagafsm.testing.trial import Setting, Trial
from sagafsm.validation import runnable
from sagafsm.views import Instance
from sagafsm.views.narration import blocker_words

Ending = TypeVar("Ending")
"""What the world's check is given: one instance, or a list of them."""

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
        faults = {0: "no fault", 1: "up to 1 fault"}.get(self.faults, f"up to {self.faults} faults")
        lines = [f"{self.saga}: {scenarios} with {faults} passed ({endings})."]
        if self.unreached:
            lines.append(f"Never reached: {', '.join(self.unreached)}.")
        lines += [
            f"Stuck until an operator resolved {step}, which was in doubt: {count:,} of them."
            for step, count in self.resolved.items()
        ]
        return "\n".join(lines + [f"Bound: {bound}." for bound in self.bounds])


class Played(NamedTuple):
    """One scenario that has been run."""

    trials: Sequence[Trial]
    """One for each instance that the test starts."""
    story: Story
    endless: Trial | None
    """The trial that was cut short, if any was."""


class _Queued(NamedTuple):
    """A scenario that waits to be run. The lowest goes first, so a failure is a shortest one."""

    rank: tuple[int, ...]
    order_found: int
    scenario: tuple[Choice, ...]


class Search(abc.ABC, Generic[Ending]):
    """Runs scenarios, each in a fresh world. A subclass says which there are, and plays them.

    The commands and the pytest plug-in use it directly, to act between scenarios. Scenarios run
    only inside its `with` block.
    """

    def __init__(
        self,
        definitions: Sequence[Definition],
        world: Callable[[], Any],
        *,
        faults: int,
        without: Iterable[str],
        results: Mapping[Any, object] | None,
        max_scenarios: int | None,
        max_length: int | None,
    ) -> None:
        self._definitions = definitions
        self.name = " + ".join(each.name for each in definitions)
        self._family = list(runnable(definitions).values())
        without = [without] if isinstance(without, str) else list(without)
        require_known(without, EXPLORED, self, "fault")
        results = by_name(self._family, results or {})
        require_known(results, _names_with_results(self._family), self, "step or wait")
        for name, bound in {"max_scenarios": max_scenarios, "max_length": max_length}.items():
            if bound is not None and not is_count(bound):
                raise SagaError(f"{name}= must be a whole number above 0.")
        if not isinstance(faults, int) or faults < 0:
            raise SagaError(
                "faults= is the most faults in one scenario; simulate takes named ones."
            )
        if not callable(world):
            raise SagaError("world= must make a fresh world: pass the class, not an instance.")
        self._world = world
        kept = [fault for name, fault in EXPLORED.items() if name not in without]
        self._setting = Setting(kept, results, max_length or MOST_CALLS_AND_WAITS)
        self._faults, self._most_scenarios = faults, max_scenarios or MOST_SCENARIOS
        self._may_stop, self._may_cut_off = max_scenarios is not None, max_length is not None
        self._caller, self._is_world_checked = Caller(), False
        self._rerun_options: dict[str, object] = {"results": results, "max_length": max_length}
        """The arguments that a replay needs, where they are set."""
        self.endings: Counter[str] = Counter()
        self.bounds: set[str] = set()
        self.has_stopped_early = False
        """It came to the caller's `max_scenarios`."""
        self.cut_off: set[str] = set()
        """The lines of the scenarios that did not end, so that the world could not check them."""
        self._reached: set[tuple[str, str]] = set()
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

    # What a subclass decides

    @abc.abstractmethod
    def _play(self, handlers: Mapping[str, Handlers], chooser: Chooser) -> Played:
        """Run one scenario against these handlers."""

    @abc.abstractmethod
    def _rank(self, scenario: Sequence[Choice]) -> tuple[int, ...]:
        """How far a scenario is from the untroubled run. Adding a choice never lowers it."""

    @abc.abstractmethod
    def _next_choices(self, scenario: Sequence[Choice], chooser: Chooser) -> Iterable[Choice]:
        """The choices that may be added to a scenario that has just been run."""

    @abc.abstractmethod
    def _ending(self, instances: list[Instance[Any]]) -> Ending:
        """What the world's check is given."""

    @abc.abstractmethod
    def _how_it_ended(self, instances: list[Instance[Any]]) -> str:
        """The start of a sentence, such as "Saga 'order' is completed"."""

    @abc.abstractmethod
    def _tell(self, played: Played) -> tuple[str, str]:
        """A scenario in words, and as a Mermaid diagram."""

    @abc.abstractmethod
    def _call_with(self, options: str) -> str:
        """The call that the test made, as Python, with these options after the sagas."""

    def _is_still_wanted(self, rank: tuple[int, ...]) -> bool:
        """Whether scenarios of this rank, which were found earlier, are to be run."""
        return True

    def _foreseen_size(self, ran: int, waiting: int) -> str | None:
        """How many scenarios there are, in words, once it is clear that they are too many."""
        return None

    # The search

    def scenarios(self, *, judge: bool = True) -> Iterator[tuple[str, int]]:
        """Run the scenarios, fewest faults first. Yield each one's line, and how many still wait.

        Without `judge`, the world's check is not called. Reaching a bound that the caller did not
        set is a failure either way.
        """
        numbers, ran, has_let_some_go = itertools.count(), 0, False
        waiting = [_Queued(self._rank(()), next(numbers), ())]
        while waiting:
            rank, _, scenario = heapq.heappop(waiting)
            if not self._is_still_wanted(rank):
                continue
            if ran == self._most_scenarios:
                has_let_some_go = True
                break
            if not self._may_stop and (size := self._foreseen_size(ran, len(waiting))):
                raise self._too_many(size, ran)
            chooser = Chooser(scenario)
            self._run(scenario, chooser, judge=judge)
            ran += 1
            for choice in self._next_choices(scenario, chooser):
                longer = (*scenario, choice)
                heapq.heappush(waiting, _Queued(self._rank(longer), next(numbers), longer))
            # Scenarios beyond the bound will never run, so they need not be kept.
            if len(waiting) > 2 * self._most_scenarios:
                wanted = sorted(each for each in waiting if self._is_still_wanted(each.rank))
                waiting = wanted[: self._most_scenarios]
                has_let_some_go |= len(waiting) < len(wanted)
            yield line_of(scenario), len(waiting)
        if has_let_some_go and not self._may_stop:
            raise self._too_many(f"more than {ran:,}", ran)
        if has_let_some_go:
            self.has_stopped_early = True
            self.bounds.add(
                f"it stopped at max_scenarios={self._most_scenarios:,}, with more to try"
            )

    def run(self, replay: str | None) -> Report:
        """Run every scenario, or the one that `replay` stands for."""
        __tracebackhide__ = True
        with self:
            if replay is None:
                for _ in self.scenarios():
                    pass
            else:
                self.replay(replay)
        return self.report()

    def replay(self, line: str) -> Ending:
        """Run and judge the one scenario that this line stands for."""
        scenario = choices_in(line)
        return self._ending(self._run(scenario, Chooser(scenario), judge=True))

    def report(self) -> Report:
        """Sum up the scenarios so far. Raises `Inconclusive` if none came to an end."""
        name, bounds = self.name, sorted(self.bounds)
        bound = f"max_length={self._setting.max_length:,}"
        if not self.endings:
            raise Inconclusive(
                f"No scenario of saga '{name}' ended within {bound}, so the world checked none. "
                "Raise max_length= (--max-length), or let the world's handlers leave the loop."
            )
        if self.cut_off:
            bounds.append(f"{len(self.cut_off):,} more were cut off at {bound}, unchecked")
        return Report(
            saga=name,
            faults=self._faults,
            scenarios=self.endings.total(),
            endings=dict(self.endings),
            unreached=self._unreached(),
            bounds=bounds,
            resolved=dict(self._resolved),
        )

    def _unreached(self) -> list[str]:
        """What no scenario reached. With several sagas, each name says whose it is."""
        has_several = len({each.name for each in self._definitions}) > 1
        return [
            f"{member.name}.{each.name}" if has_several else each.name
            for member in self._family
            for transition in member.named.values()
            for each in (transition, transition.compensation)
            if each and (member.name, each.name) not in self._reached
        ]

    def _too_many(self, size: str, ran: int) -> Inconclusive:
        fewer = "fewer instances" if len(self._definitions) > 2 else "smaller data"
        fix = f"Lower faults= or use {fewer}" if self._faults else f"Use {fewer}"
        return Inconclusive(
            f"Saga '{self.name}' has {size} scenarios, and those after the first {ran:,} were not "
            f"tried. {fix}. To accept a search that stops early, or to search further, set "
            "max_scenarios= (--max-scenarios)."
        )

    @contextlib.contextmanager
    def _fresh_world(self) -> Iterator[Any]:
        resolve = self._caller.resolve
        try:
            world = resolve(self._world())
        except Exception as error:
            problem = f"The world cannot be made with no arguments: {error_text(error)}"
            raise SagaError(problem) from error
        try:
            yield world
        finally:
            if hasattr(world, "close"):
                resolve(world.close())

    def _run(
        self, scenario: Sequence[Choice], chooser: Chooser, *, judge: bool
    ) -> list[Instance[Any]]:
        """Run one scenario in a fresh world, and add it to the totals."""
        with self._fresh_world() as world:
            played, line = self._play(self._handlers(world), chooser), line_of(scenario)
            if chooser.unused:
                raise SagaError(
                    f"The scenario '{line}' does not fit '{self.name}'. "
                    "Either it is misspelt, or the world does not behave the same in every run."
                )
            instances = [each.engine.instance(each.engine.root) for each in played.trials]
            for trial in played.trials:
                self.bounds |= trial.bounds
            if played.endless:
                self._note_cut_off(instances[played.trials.index(played.endless)], played, line)
                return instances
            self.endings["/".join(each.status for each in instances)] += 1
            self._resolved.update(
                sorted({step for trial in played.trials for step in trial.operator.resolved})
            )
            self._reached.update(
                (member.definition.name, entry.name)
                for trial in played.trials
                for member, entry in trial.engine.log
                if entry.kind in ("sent", "moved") and entry.name
            )
            if judge:
                self._judge(world, instances, played, line)
            return instances

    def _note_cut_off(self, instance: Instance[Any], played: Played, line: str) -> None:
        """Note a scenario that did not end. That is a failure, unless the caller set the bound."""
        __tracebackhide__ = True
        self.cut_off.add(line)
        if self._may_cut_off:
            return
        played.story[_TOLD_OF_A_LOOP:] = ["and so on"]
        problem = (
            f"Saga '{instance.saga}' is still {instance.status} in '{instance.state}' after "
            f"{self._setting.max_length:,} calls and waits, so the world could not check it. Let "
            "the world's handlers, or the signals in results=, leave the loop. To run longer "
            "scenarios, or to leave endless ones unchecked, set max_length= (--max-length)."
        )
        raise self._failure(problem, played, line)

    def _handlers(self, world: Any) -> dict[str, Handlers]:
        """A world's handlers. Only the first world is checked, as all are made alike."""
        if not self._is_world_checked:
            if not hasattr(world, "participants") or not callable(getattr(world, "check", None)):
                raise SagaError("A world needs a `participants` mapping and a check(instance).")
            family = runnable(self._definitions, world.participants).values()
            used = {spec.at for member in family for spec in member.commands()}
            if remote := sorted(used - in_process(world.participants).keys()):
                raise DefinitionError(f"explore calls handlers itself; give '{remote[0]}' as code.")
            self._is_world_checked = True
        return in_process(world.participants)

    def _judge(self, world: Any, instances: list[Instance[Any]], played: Played, line: str) -> None:
        """Raise `ScenarioFailed` if the world is wrong, or if a bug has left the saga stuck."""
        __tracebackhide__ = True
        start, ending = self._how_it_ended(instances), self._ending(list(instances))
        try:
            verdict = self._caller.resolve(world.check(ending))
        except (KeyboardInterrupt, SystemExit):
            raise
        except BaseException as error:  # pytest.fail raises no Exception.
            problem = f"{start}, and the world's check failed: {_complaint(error, ending)}"
            raise self._failure(problem, played, line) from error
        if verdict is False:
            raise self._failure(f"{start}, and the world's check returned False.", played, line)
        for instance, trial in zip(instances, played.trials, strict=True):
            if instance.stuck and trial.operator.finds_a_bug():
                why = f"{blocker_words(instance.stuck)}: {instance.stuck.details}"
                start = self._how_it_ended([instance])
                raise self._failure(f"{start} with no fault left to blame: {why}", played, line)

    def _failure(self, problem: str, played: Played, line: str) -> ScenarioFailed:
        world = getattr(self._world, "__name__", "world")
        given = [f"{name}={value!r}" for name, value in self._rerun_options.items() if value]
        rerun = self._call_with(", ".join([f"world={world}", *given, f"replay={line!r}"]))
        words, diagram = self._tell(played)
        return ScenarioFailed(problem, words, diagram, line, rerun)


def _names_with_results(family: list[Definition]) -> set[str]:
    """The names that `results` may have: commands, which can be PENDING, and waits."""
    waits = {each.name for member in family for each in member.transitions if each.kind == "wait"}
    return waits | {spec.name for member in family for spec in member.commands()}


def _complaint(error: BaseException, ending: object) -> str:
    """What a failed check says. A bare `assert` outside pytest says nothing, so quote its line."""
    if isinstance(error, AttributeError) and error.obj is ending and isinstance(ending, list):
        return f"{error_text(error)}. With explore_together, check is given a list of instances."
    line = traceback.extract_tb(error.__traceback__)[-1].line
    return error_text(error) if str(error) or not line else line
