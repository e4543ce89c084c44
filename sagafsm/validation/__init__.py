"""`check`: everything that can be proved about a saga without running it.

A rule is a function that takes a definition's `Paths` and yields a `Flaw` for each mistake. The
rules are in `structure`, `safety` and `data`. A flaw becomes a `Finding` when it is given its saga,
file and severity.
"""

from collections.abc import Callable, Collection, Iterable, Mapping

from sagafsm.definition import Definition, Flaw
from sagafsm.definition.graph import Paths
from sagafsm.dsl.saga import definition_of
from sagafsm.errors import DefinitionError
from sagafsm.validation import data, safety, structure
from sagafsm.validation.choreography import needs_coordinator
from sagafsm.validation.findings import SILENCEABLE, Finding, finding

__all__ = ["Finding", "check", "refuse_errors", "runnable"]


def check(
    saga: object,
    participants: Mapping[str, object] | Callable[[], object] | None = None,
    *,
    choreography: bool = False,
    beside: Iterable[object] = (),
) -> list[Finding]:
    """All findings for a saga and its children. With `participants`, for their handlers too.

    `beside` are the other sagas, such as its other versions, that use the same handlers.
    If `participants` is a function, it is not called, and a runner checks the handlers at start.
    """
    if callable(participants) and not isinstance(participants, Mapping):
        participants = None
    definition = definition_of(saga)
    others = [member for each in (saga, *beside) for member in definition_of(each).family()]
    found = [
        each
        for member in definition.family()
        for each in _own_findings(member, participants, others)
    ]
    if choreography:
        found += [finding(definition, flaw) for flaw in needs_coordinator(Paths(definition))]
    return found


def runnable(
    sagas: Iterable[object], participants: Mapping[str, object] | None = None
) -> dict[tuple[str, int], Definition]:
    """These sagas and their children by name and version. Raises `DefinitionError` on errors."""
    found: dict[tuple[str, int], Definition] = {}
    for saga in sagas:
        for each in definition_of(saga).family():
            if (twin := found.setdefault((each.name, each.version), each)) is not each:
                raise DefinitionError(
                    f"Two sagas are named '{each.name}' with version {each.version} "
                    f"({twin.file}:{twin.line} and {each.file}:{each.line}). "
                    "Fix: give one of them another name= or version=."
                )
    members = found.values()
    refuse_errors(each for one in members for each in _own_findings(one, participants, members))
    return found


def refuse_errors(findings: Iterable[Finding]) -> None:
    """Raise `DefinitionError` with every error among the findings. Warnings pass."""
    if errors := [str(each) for each in findings if each.severity == "error"]:
        raise DefinitionError("\n".join(["This cannot run:", *errors]))


def _own_findings(
    definition: Definition,
    participants: Mapping[str, object] | None,
    beside: Collection[Definition],
) -> list[Finding]:
    """The findings of one saga without its children's, each once, in the order of their lines."""
    paths = Paths(definition)
    flaws = list(definition.flaws)
    for rule in (*structure.RULES, *safety.RULES, *data.RULES):
        flaws += rule(paths)
    if participants is not None:
        from sagafsm.validation.handlers import handler_flaws

        flaws += handler_flaws(definition, participants, beside=beside)
    for code in definition.ignore:
        if code not in SILENCEABLE:
            fix = f"only warnings and one error can be silenced: {', '.join(SILENCEABLE)}"
            flaws.append(Flaw("bad-option", f"it has ignore=['{code}']", fix, 0))
    silenced = set(definition.ignore).intersection(SILENCEABLE)
    kept = (flaw for flaw in flaws if flaw.code not in silenced)
    found = dict.fromkeys(finding(definition, flaw) for flaw in kept)
    return sorted(found, key=lambda each: (each.line, each.code))
