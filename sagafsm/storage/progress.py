"""Encrypts the values of progress on their way into a store, and reads them by call."""

from collections.abc import Collection, Sequence

from msgspec.structs import replace

from sagafsm import codec
from sagafsm.messages import Progress
from sagafsm.storage.encrypting import Texts
from sagafsm.storage.key_check import KeyCheck
from sagafsm.storage.keyring import Damaged
from sagafsm.stores.progress import KeepsProgress

ByKey = dict[str, list[Progress]]


class KeyedProgress:
    """The methods of `KeepsProgress` for a `KeyedStore`."""

    def __init__(
        self, inner: KeepsProgress, key_check: KeyCheck, encrypting: Texts, decrypting: Texts
    ) -> None:
        self._inner, self._key_check = inner, key_check
        self._encrypting, self._decrypting = encrypting, decrypting

    def save_progress(self, reports: Sequence[Progress], needless: Collection[str] = ()) -> None:
        self._key_check.before_write()
        self._inner.save_progress([self._encrypting.progress(each) for each in reports], needless)

    def progress(self, uids: Collection[str], keys: Collection[str] = ()) -> list[Progress]:
        return [self._readable(each) for each in self._inner.progress(uids, keys)]

    def _readable(self, stored: Progress) -> Progress:
        """A report whose value is damaged still shows that its attempt was alive."""
        try:
            report = self._decrypting.progress(stored)
            codec.decode(report.value)
        except (Damaged, ValueError):
            return replace(stored, value="null")
        return report


def by_key(reports: list[Progress]) -> ByKey:
    found: ByKey = {}
    for report in reports:
        found.setdefault(report.key, []).append(report)
    return found
