"""Notices that a store's files were deleted or replaced.

SQLite goes on writing to a file that has lost its name, and reports every commit as durable.
"""

import os
from pathlib import Path

from sagafsm.stores.failures import StoreGone


class StoreFiles:
    """A database, with its log and the log's index."""

    def __init__(self, name: str, file: Path) -> None:
        """`file` has no link in its path. The first check says which file it is."""
        self._name, self._database = name, os.fspath(file)
        self._log, self._index = f"{self._database}-wal", f"{self._database}-shm"
        self._inodes: dict[str, int] = {}
        self._lost: str | None = None
        self.log_bytes = 0
        """The size of the log at the latest check."""

    def check(self, inodes: dict[str, int]) -> None:
        """Raise `StoreGone` unless each name leads to the file that it led to before.

        `inodes` are those of one connection, because the last one to close removes the log.
        """
        self._look_at(self._database, self._inodes)
        self.log_bytes = self._look_at(self._log, inodes)
        self._look_at(self._index, inodes)
        if self._lost:
            raise StoreGone(
                f"The store {self._name} was deleted or replaced while it was open: "
                f"{os.path.basename(self._lost)} is not the same file. Stop every process that "
                "uses it, restore it, and start them again."
            )

    def _look_at(self, path: str, inodes: dict[str, int]) -> int:
        """Compare a file with the one that was first seen under its name, and return its size."""
        try:
            found = os.stat(path)
        except (FileNotFoundError, NotADirectoryError):
            if path in inodes:
                self._lost = self._lost or path
            return 0
        except OSError:  # A process that has given up its rights may be unable to look.
            return self.log_bytes + 2**16  # With this guess, checkpoints still come.
        if inodes.setdefault(path, found.st_ino) != found.st_ino:
            self._lost = self._lost or path
        return found.st_size
