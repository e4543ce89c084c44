"""Stored times, as the datetimes that users read."""

from datetime import UTC, datetime, timedelta

_EPOCH = datetime.fromtimestamp(0, UTC)


def moment(timestamp: float) -> datetime:
    """A stored time as a datetime in UTC.

    A timer at either end of the calendar is rounded past that end when stored, so it is clamped.
    """
    try:
        return _EPOCH + timedelta(seconds=timestamp)
    except OverflowError:
        return (datetime.max if timestamp > 0 else datetime.min).replace(tzinfo=UTC)
