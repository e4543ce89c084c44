"""Settings: the few facts about a store as a whole on which all who use it must agree."""

from typing import Protocol, runtime_checkable


@runtime_checkable
class KeepsSettings(Protocol):
    """An ability that a store may have. A setting is a text that has a name."""

    def setting(self, name: str) -> str | None:
        """The setting's value, or None if it has never been set."""

    def set_setting(self, name: str, value: str, *, replace: bool = True) -> str:
        """Set it atomically, and return what is stored. Without `replace`, the first value wins."""
