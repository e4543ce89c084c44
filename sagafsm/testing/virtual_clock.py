"""`VirtualClock`: time that a test moves, for whole applications."""

from datetime import UTC, datetime

from sagafsm.errors import BadData


class VirtualClock:
    """It stands still until `runner.advance` moves it. Give it to runners and clients as `clock=`.

    It starts at `start`, or else at the last whole second.
    """

    def __init__(self, start: datetime | None = None) -> None:
        if start is None:
            start = datetime.now(UTC).replace(microsecond=0)
        if not isinstance(start, datetime) or start.utcoffset() is None:
            raise BadData("VirtualClock starts at a datetime with a time zone, such as tzinfo=UTC.")
        self._timestamp = start.timestamp()

    def now(self) -> datetime:
        """The time in UTC, for the application's own code."""
        return datetime.fromtimestamp(self._timestamp, UTC)

    def timestamp(self) -> float:
        return self._timestamp

    def move_to(self, timestamp: float) -> None:
        """`advance` calls this. Time never goes back."""
        self._timestamp = max(self._timestamp, timestamp)
