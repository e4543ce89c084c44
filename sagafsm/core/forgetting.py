"""Keeps an instance small, however many turns lie behind its last checkpoint.

The page that follows a checkpoint also restates all that still matters, and the machine forgets the
rest. A runner then loads the journal only from that page on. The earlier pages stay in the store,
for the history and for one rare event: news that a step which was given up has landed after all.
The head tells which answers could be such news. For those, the runner reads the whole journal and
gives the machine that step's visit back. What a saga does never depends on what it has forgotten.
"""

from collections.abc import Iterable

from msgspec.structs import replace

from sagafsm.core import addressing, keys
from sagafsm.core.decision import Decision, Refusal
from sagafsm.core.events import Answer
from sagafsm.core.machine import Machine
from sagafsm.core.records import INPUT, Excerpt, Head, Page, Restatement, ValueIndex


def take_page(machine: Machine, revision: int) -> Page:
    """The page for the commit that has this revision. It can change the head, so take it first."""
    page = machine.take_page()
    if machine.is_due_to_forget:
        page.restatement = _restatement(machine)
        machine.head.restated_at = revision
        machine.restore([page])
    return page


def _restatement(machine: Machine) -> Restatement:
    head = machine.head
    busy = (*machine.unsettled_calls(), *machine.stuck_children.values())
    live = range(head.final_visits, machine.path_length)
    excerpt = _excerpt(machine, {*live, *(call.visit for call in busy)})
    # Only a step that writes a field has a use for the data that its first turn saw.
    writers = {terms.transition for terms in machine.terms if terms.into}
    first_data = {
        name: index if name in writers else INPUT for name, index in machine.first_data.items()
    }
    signals = list(machine.held_signals.values())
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


def _excerpt(machine: Machine, visit_indexes: set[int]) -> Excerpt:
    visits = [machine.path[index] for index in sorted(visit_indexes)]
    calls = [call for call in machine.calls.values() if call.visit in visit_indexes]
    needed = [index for call in calls for index in (call.payload, call.result)]
    for visit in visits:
        needed += [visit.data, *(visit.undo_payloads or {}).values()]
    return Excerpt(visits, calls, _values(machine, needed))


def _values(machine: Machine, indexes: Iterable[ValueIndex | None]) -> dict[ValueIndex, str]:
    """The input is left out, because the instance's row has it."""
    return {index: machine.values[index] for index in indexes if index not in (None, INPUT)}


# Answers for calls behind a checkpoint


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


def needs_the_past(machine: Machine, answer: Answer) -> bool:
    """Whether the answer must wait until `remember` has given the machine its step back."""
    number = late_step(machine.head, machine.uid, answer)
    return number is not None and number not in machine.calls


def read_past(empty: Machine, pages: Iterable[Page], numbers: Iterable[int]) -> list[Excerpt]:
    """The visit of each of these steps, from the whole journal, which is read into `empty`."""
    empty.restore(replace(page, restatement=None) for page in pages)
    # A step that has yet to be saved is not there, and has not been forgotten either.
    visits = {empty.calls[number].visit for number in numbers if number in empty.calls}
    return [_excerpt(empty, {index}) for index in visits]


def remember(machine: Machine, past: Iterable[Excerpt]) -> None:
    """Give the machine visits back that it has forgotten. Its next page restates or drops them."""
    for excerpt in past:
        if excerpt.visits[0].index not in machine.path:
            machine.add_excerpt(excerpt)
            machine.is_due_to_forget = True


def is_old_news(decision: Decision, answer: Answer) -> bool:
    """Whether the answer is for a call that is forgotten, and about which it can change nothing."""
    machine, checkpoint = decision.machine, decision.head.checkpoint
    if checkpoint is None:
        return False
    if (number := _number_in(answer, machine.uid)) is None:
        is_forgotten = _is_a_forgotten_name(decision, str(answer.call))
    else:
        is_forgotten = number not in machine.calls and abs(number) <= checkpoint.last_call
    if is_forgotten and needs_the_past(machine, answer):
        raise Refusal("its call lies behind a checkpoint, where the journal could not be read")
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


def _number_in(answer: Answer, uid: str) -> int | None:
    if isinstance(answer.call, int):
        return answer.call
    key = keys.split_key(answer.call)
    return key.number if key and key.uid == uid else None
