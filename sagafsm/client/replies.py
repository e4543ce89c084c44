"""News of a call from outside: a reply by reference, and progress."""

from msgspec.structs import replace

from sagafsm import limits
from sagafsm.core import keys, progress
from sagafsm.core.events import Answer
from sagafsm.dsl.options import is_count
from sagafsm.errors import BadData, StoreError
from sagafsm.messages import ANY_ATTEMPT, Outcome, Progress, progress_text
from sagafsm.storage import rows
from sagafsm.stores.progress import KeepsProgress, uid_of
from sagafsm.stores.protocol import Post, Store
from sagafsm.stores.references import KeepsReferences, address_of


def post_for(store: Store, reference: str, outcome: Outcome, ttl: float, by: str | None) -> Post:
    """It is for the call that has the reference. If none has, it is held for up to `ttl`."""
    limits.checked_reference(reference)
    if not isinstance(store, KeepsReferences):
        raise StoreError(
            "This store keeps no references, so reply(ref=) cannot find a call. Reply with the "
            "call's key, or use a store that is a `sagafsm.stores.references.KeepsReferences`."
        )
    call, now = store.call_with(reference), store.now()
    id, key = call or (address_of(reference), "")
    post = rows.post_of(id, Answer(key, None, replace(outcome, reference=reference), by=by), now)
    return post if call else replace(post, expires=now + ttl)


def save_progress(store: Store, key: str, attempt: int | None, value: object) -> None:
    if attempt is not None and not (is_count(attempt) and attempt < 2**31):
        raise BadData(f"attempt= is {attempt!r}; give the handler's call.attempt.")
    if not isinstance(store, KeepsProgress):
        raise StoreError(
            "This store keeps no progress. Give the step a timeout that covers all its work, or "
            "use a store that is a `sagafsm.stores.progress.KeepsProgress`."
        )
    text = _last_value(store, key, attempt) if value is None else progress_text(value)
    store.save_progress([Progress(key, attempt or ANY_ATTEMPT, text, store.now())])


def _last_value(store: KeepsProgress, key: str, attempt: int | None) -> str:
    """What a report without a value repeats, so that the call's position is not lost."""
    reports = store.progress([uid_of(key)], [key])
    if attempt and keys.is_compensation_key(key):
        # A compensation that is repeated after a late success must not take over an old position.
        reports = [each for each in reports if each.attempt == attempt]
    last = progress.of_newest_attempt(reports)
    return last.value if last else progress_text(None)
