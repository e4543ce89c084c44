"""Why an instance unwinds or is stuck, and how much of that a participant may be told."""

import copy
import re

from sagafsm.messages import Cause

_EXCEPTION_TYPE = re.compile(r"[A-Za-z_]\w*(?=: |\Z)")


class StoredCause(Cause, frozen=True, omit_defaults=True):
    """A `Cause` as the core keeps it."""

    private: bool | None = None
    """Whether the details are the text of an error, which can hold secrets.

    None where no call failed, and in all that release 0.1.0 stored.
    """

    @property
    def is_private(self) -> bool:
        return self.reason == "error" if self.private is None else self.private

    def for_operators(self) -> Cause:
        return Cause(self.step, self.reason, self.details)

    def for_participants(self) -> Cause:
        """Of an error's text, only the exception's type is left."""
        if not self.is_private:
            # A handler in this process must not be able to change what the next call gets.
            return Cause(self.step, self.reason, copy.deepcopy(self.details))
        is_exception = self.reason == "error" and isinstance(self.details, str)
        match = _EXCEPTION_TYPE.match(self.details) if is_exception else None
        return Cause(self.step, self.reason, match[0] if match else None)
