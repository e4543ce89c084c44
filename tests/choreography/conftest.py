import pytest

from sagafsm.choreography import follow_ups, inbox, outbox, sending


@pytest.fixture
def hurried(monkeypatch):
    """Peers offer events again, and ask about them, after hundredths of a second."""
    monkeypatch.setattr(follow_ups, "_FIRST_PAUSE_SECONDS", 0.02)
    monkeypatch.setattr(follow_ups, "_LONGEST_PAUSE_SECONDS", 0.1)
    monkeypatch.setattr(follow_ups, "_SILENT_SECONDS", 0.2)
    monkeypatch.setattr(inbox, "_LONGEST_PAUSE_SECONDS", 0.1)
    monkeypatch.setattr(outbox, "_OVERDUE_SECONDS", 0.05)
    monkeypatch.setattr(sending, "LONGEST_TRY_SECONDS", 1.0)
