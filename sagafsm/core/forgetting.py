"""Keeps an instance small and quick to load, however long its journal grows.

Now and then a page also restates the instance, and a runner loads the journal only from that page
on. The earlier pages stay in the store. What a saga does never depends on what it has forgotten.

After a checkpoint, the restatement leaves out the turns that have become final. Only one rare event
needs those: news that a step which was given up has landed after all.

A loop without a checkpoint may yet undo every turn, but needs none of them to go forward. So its
restatement is an *abridgement*, which has the latest visits and one older visit of each kind. That
is enough to tell whether a release can carry the instance. If it begins to unwind, it goes back to
the store and is loaded whole.

The head tells which requests could be about a forgotten call. For those, the runner reads the whole
journal, and `remember` gives the machine its visits back.

A step that is retried many times leaves many pages about a few records. Its restatement leaves
nothing out.
"""

from collections.abc import Iterable

from msgspec.structs import replace

from sagafsm.core import addressing, keys, patches
from sagafsm.core.decision import Decision, Refusal
from sagafsm.core.events import Answer, ChildReport
from sagafsm.core.machine import Machine
from sagafsm.core.records import (
    INPUT,
    Abridged,
    CallRecord,
    Excerpt,
    Head,
    Page,
    Patch,
    Restatement,
    ValueIndex,
    Visit,
)

FEW_PAGES = 32
"""A journal is restated for its length no more often than once in so many pages."""
LATEST_VISITS = 8
"""An abridgement has these, so that a repeated or slightly late reply need not read the journal."""
_LEAST_GAIN = 2
"""A restatement must make loading so many times cheaper."""
_BYTES_LIKE_A_RECORD = 1000
"""So much text costs about as much to load as one record, or as one page."""


def take_page(machine: Machine, revision: int) -> Page:
    """The page for the commit that has this revision. It can change the head, so take it first."""
    page, head = machine.take_page(), machine.head
    if not machine.is_abridged:
        head.abridged = None  # This page may change a visit that the abridgement lacks.
    if machine.is_due_to_forget:
        _restate(machine, page, revision, _after_a_checkpoint(machine))
    elif revision > FEW_PAGES and revision >= machine.next_look_at_journal:
        _shorten_if_worthwhile(machine, page, revision)
    return page


def _restate(machine: Machine, page: Page, revision: int, restatement: Restatement) -> None:
    page.restatement = restatement
    machine.head.restated_at, machine.head.abridged = revision, None
    machine.restore([page])


def _after_a_checkpoint(machine: Machine) -> Restatement:
    # Only a step that writes a field has a use for the data that its first turn saw.
    writers = {terms.transition for terms in machine.terms if terms.into}
    first_data = {
        name: index if name in writers else INPUT for name, index in machine.first_data.items()
    }
    live = range(machine.head.final_visits, machine.path_length)
    return _restatement(machine, {*live, *_busy_visits(machine)}, first_data)


def _shorten_if_worthwhile(machine: Machine, page: Page, revision: int) -> None:
    """Restate or abridge the instance, if that makes it much cheaper to load."""
    head = machine.head
    pages = revision - (head.abridged.revision if head.abridged else head.restated_at)
    if pages < FEW_PAGES or (machine.is_abridged and head.phase != "forward"):
        return
    left_out = _dispensable_visits(machine) if head.phase == "forward" else []
    live = {index for index in machine.path if index >= head.final_visits}
    kept = (live - {visit.index for visit in left_out}) | _busy_visits(machine)
    restatement = _restatement(machine, kept, dict(machine.first_data))
    excerpt, signals = restatement.excerpt, len(machine.held_signals)
    size = sum(map(patches.size_of, excerpt.values.values()))
    cost = _cost(len(excerpt.visits) + len(excerpt.calls) + signals, size)
    all_records = len(machine.path) + len(machine.calls) + signals
    if _LEAST_GAIN * cost > pages + _cost(all_records, machine.value_bytes - len(machine.input)):
        # A look takes as long as the instance is large, so a large one looks seldom.
        machine.next_look_at_journal = revision + cost // 4
    elif left_out or machine.is_abridged:
        ends = [visit.first_call + visit.call_count - 1 for visit in left_out]
        head.abridged = Abridged(revision, max([*ends, _last_left_out(head)]))
        page.abridgement = restatement
        machine.begin_with(restatement, is_abridged=True)
        machine.restore([])
    else:
        _restate(machine, page, revision, restatement)


def _cost(records: int, size: int) -> int:
    return records + size // _BYTES_LIKE_A_RECORD


def _last_left_out(head: Head) -> int:
    return head.abridged.last_call if head.abridged else 0


def _dispensable_visits(machine: Machine) -> list[Visit]:
    """The older visits that have settled, and for which a later one of their kind can stand."""
    older = machine.visits_between(machine.head.final_visits, machine.path_length - LATEST_VISITS)
    latest_of_its_kind: dict[object, Visit] = {}
    busy, dispensable = _busy_visits(machine), []
    for visit in older:
        if visit.index not in busy:
            kind = _kind_of(machine, visit)
            if kind in latest_of_its_kind:
                dispensable.append(latest_of_its_kind[kind])
            latest_of_its_kind[kind] = visit
    return dispensable


def _kind_of(machine: Machine, visit: Visit) -> object:
    """All that `edits` and `checkpoints` ask about a visit that has settled."""
    steps = frozenset(
        (step.transition, step.attempt > 0, step.has_unheard_attempts)
        for step in machine.steps_of(visit)
    )
    return visit.transition, visit.failure is None, visit.compensations_queued, steps


def _busy_visits(machine: Machine) -> set[int]:
    return {call.visit for call in (*machine.unsettled_calls(), *machine.stuck_children.values())}


def _restatement(
    machine: Machine, visit_indexes: set[int], first_data: dict[str, ValueIndex]
) -> Restatement:
    head, signals = machine.head, list(machine.held_signals.values())
    visits = [machine.path[index] for index in sorted(visit_indexes)]
    calls = [call for call in machine.calls.values() if call.visit in visit_indexes]
    excerpt = _excerpt(machine, visits, calls)
    needed = [head.data, head.data_with_defaults, *first_data.values()]
    excerpt.values |= _values(machine, [*needed, *(signal.payload for signal in signals)])
    return Restatement(
        excerpt,
        signals,
        terms=sorted(machine.terms, key=str),
        first_data=first_data,
        path_length=machine.path_length,
        value_count=machine.value_count,
        last_call=machine.last_call,
        last_signal=machine.last_signal,
    )


def _excerpt(machine: Machine, visits: list[Visit], calls: list[CallRecord]) -> Excerpt:
    needed = [index for call in calls for index in (call.payload, call.result)]
    for visit in visits:
        needed += [visit.data, *(visit.undo_payloads or {}).values()]
    return Excerpt(visits, calls, _values(machine, needed))


def _values(
    machine: Machine, indexes: Iterable[ValueIndex | None]
) -> dict[ValueIndex, str | Patch]:
    values: dict[ValueIndex, str | Patch] = {}
    for index in indexes:
        if index is not None:
            values |= machine.values.as_stored(index)
    values.pop(INPUT, None)  # The instance's row has it.
    return values


# Requests about forgotten calls


def late_step(head: Head, uid: str, answer: Answer) -> int | None:
    """The number of the step behind a checkpoint that this answer may show to have landed late."""
    outcome = answer.outcome
    may_land = outcome.kind == "pending" and outcome.reference is not None
    is_news = outcome.kind == "succeeded" or outcome.uncertain or may_land
    if head.checkpoint is None or not is_news:
        return None
    given_up = head.checkpoint.given_up
    if (number := _number_in(answer, uid)) is None:
        return given_up.get(str(answer.call))
    return number if 0 < number <= max(given_up.values(), default=0) else None


def is_for_an_earlier_turn(head: Head, uid: str, request: Answer | ChildReport) -> bool:
    """Whether the request could be about a call that an abridgement has left out."""
    number = _number_in(request, uid)
    return number is not None and abs(number) <= _last_left_out(head)


def needs_the_past(machine: Machine, request: Answer | ChildReport) -> bool:
    """Whether the request must wait until `remember` has given the machine its visits back."""
    if machine.is_abridged and is_for_an_earlier_turn(machine.head, machine.uid, request):
        # An attempt that is out answers by number, and its call is kept however old it is.
        return not (isinstance(request, Answer) and request.call in machine.calls)
    number = late_step(machine.head, machine.uid, request) if isinstance(request, Answer) else None
    return number is not None and number not in machine.calls


def require_the_past(machine: Machine, request: Answer | ChildReport) -> None:
    if needs_the_past(machine, request):
        raise Refusal("its call is in an earlier part of the journal, which could not be read")


def read_past(empty: Machine, pages: Iterable[Page], numbers: Iterable[int]) -> list[Excerpt]:
    """The visits of these steps and, if the instance is abridged, all since its last checkpoint.

    They come from the whole journal, which is read into `empty`.
    """
    empty.restore(replace(page, restatement=None) for page in pages)
    # A step that has yet to be saved is not there, and has not been forgotten either.
    wanted = {empty.calls[number].visit for number in numbers if number in empty.calls}
    if empty.head.abridged:
        wanted.update(range(empty.head.final_visits, empty.path_length))
    calls: dict[int, list[CallRecord]] = {index: [] for index in sorted(wanted)}
    for call in empty.calls.values():
        if call.visit in wanted:
            calls[call.visit].append(call)
    return [_excerpt(empty, [empty.path[index]], own) for index, own in calls.items()]


def remember(machine: Machine, past: Iterable[Excerpt]) -> None:
    """Give the machine visits back that it has forgotten. Its next page restates or drops them."""
    for excerpt in past:
        if (index := excerpt.visits[0].index) not in machine.path:
            machine.add_excerpt(excerpt)
            machine.is_due_to_forget |= index < machine.head.final_visits
    if machine.is_abridged:
        live = range(machine.head.final_visits, machine.path_length)
        machine.is_abridged = any(index not in machine.path for index in live)


def is_old_news(decision: Decision, answer: Answer) -> bool:
    """Whether the answer is for a call that is forgotten, and about which it can change nothing."""
    machine, checkpoint = decision.machine, decision.head.checkpoint
    if checkpoint is None:
        return False
    if (number := _number_in(answer, machine.uid)) is None:
        is_forgotten = _is_a_forgotten_name(decision, str(answer.call))
    else:
        is_forgotten = number not in machine.calls and abs(number) <= checkpoint.last_call
    if is_forgotten:
        require_the_past(machine, answer)
    return is_forgotten


def _is_a_forgotten_name(decision: Decision, name: str) -> bool:
    machine = decision.machine
    own = [terms for terms in machine.terms if name in (terms.name, terms.undo_name)]
    if not own:
        return False
    is_ambiguous = addressing.why_name_is_ambiguous(decision.definition, name)
    return not is_ambiguous and all(
        each.transition != own[0].name for each in machine.calls.values()
    )


def _number_in(answer: Answer | ChildReport, uid: str) -> int | None:
    if isinstance(answer.call, int):
        return answer.call
    key = keys.split_key(answer.call)
    return key.number if key and key.uid == uid else None
