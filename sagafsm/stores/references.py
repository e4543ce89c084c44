"""References: the other side's ids for pending calls, by which their webhooks find them.

A reply for a reference that no call has yet is *held*: it is a request like any other, but for the
address of its reference in place of an instance's id. No id can be such an address. Once a call
has the reference, the store moves the request to that call's instance. It cannot change the body,
which may be encrypted, so the request's kind becomes the call's key followed by the old address.
"""

from typing import Protocol, runtime_checkable

MARK = "\x1f"
"""An address is this and a reference."""


def address_of(reference: str) -> str:
    return MARK + reference


def reference_in(address: str | None) -> str | None:
    """The reference whose address this is, or None for an instance's id."""
    return address[1:] if address and address.startswith(MARK) else None


@runtime_checkable
class KeepsReferences(Protocol):
    """An ability that a store may have. It must then write `Effects.references` too.

    Without it, a call that returned `Pending.on` can be answered only by its key.
    """

    def call_with(self, reference: str) -> tuple[str, str] | None:
        """The instance's id and the key of the call that has this reference, if any has."""
