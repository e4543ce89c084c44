"""A trouble that lasts is logged now and then, whatever other troubles there are."""

from types import SimpleNamespace

from sagafsm.support import log_limit


def test_each_topic_has_its_own_quiet_time(monkeypatch):
    clock = SimpleNamespace(monotonic=None)
    monkeypatch.setattr(log_limit, "time", clock)
    limit, allowed = log_limit.LogLimit(30), []
    for now, topic in [(0, "a"), (1, "a"), (20, "b"), (31, "a"), (32, "b"), (51, "b"), (52, "a")]:
        clock.monotonic = lambda now=now: now
        if limit.allows(topic):
            allowed.append((now, topic))
    assert allowed == [(0, "a"), (20, "b"), (31, "a"), (51, "b")]
