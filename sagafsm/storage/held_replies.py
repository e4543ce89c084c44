"""Makes a reply that was held for its reference look like any other. See `stores.references`."""

from msgspec.structs import replace

from sagafsm.core.events import Answer, Signal
from sagafsm.storage import rows
from sagafsm.storage.encrypting import Texts
from sagafsm.stores.protocol import DeadLetter, Posted
from sagafsm.stores.references import MARK, reference_in

_KIND = "reply"


def readable(posted: Posted, decrypting: Texts) -> Posted:
    """A request in the clear. A reply that the store has moved to its call gets that call's key."""
    key, mark, reference = posted.kind.partition(MARK)
    if not mark:
        return decrypting.posted(posted)
    as_sent = decrypting.posted(replace(posted, instance=mark + reference))
    answer = rows.request_of(as_sent)
    body = rows.text(replace(answer, call=key)) if isinstance(answer, Answer) else as_sent.body
    return replace(as_sent, instance=posted.instance, kind=_KIND, body=body)


def shown(letter: DeadLetter) -> DeadLetter:
    """A store cannot read a request that expires while it is held, so it is named here.

    A reply has no instance, and its reference as its name.
    """
    if (reference := reference_in(letter.instance)) is not None:
        return replace(letter, instance=None, name=reference)
    if letter.kind == "signal" and letter.name is None:
        request = rows.request_of(Posted(0, "", letter.kind, letter.body, letter.at))
        if isinstance(request, Signal):
            return replace(letter, name=request.name)
    return letter
