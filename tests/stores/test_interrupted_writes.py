"""Ctrl-C in one of the threads that share a transaction harms no other thread's write."""

import contextlib
import gc
import itertools
import signal
import sys
import threading
from concurrent.futures import Future

import pytest

from sagafsm import Client, StoreUnavailable
from sagafsm.stores.sql import timeouts, together
from tests.support.helpers import eventually
from tests.support.sagas import Data, abc


class Database:
    """Its sessions are lists, which a commit adds to `committed`."""

    name = "test"

    def __init__(self):
        self.committed, self.together = [], together.Together()

    @contextlib.contextmanager
    def writing(self):
        yield (session := [])
        self.committed += session

    def write(self, name):
        return self.together.write(self, lambda session: session.append(name))

    def has_gathered(self, count):
        return len(self.together._gathering.writes) == count


def aside(function, *arguments):
    """On a daemon thread, so that one which hangs fails the test and does not outlast it."""
    future = Future()

    def run():
        try:
            future.set_result(function(*arguments))
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


def write_with_an_interrupt(database, interrupt_at, company_at, others):
    """Python raises an interrupt where a function begins and where a built-in one has returned.

    These points are numbered. At one of them another thread may join, and is added to `others`.
    """
    points = itertools.count()

    def profile(frame, event, function):
        is_ours = frame.f_code.co_filename == together.__file__
        if event == "call":
            is_a_point = is_ours or frame.f_back.f_code.co_filename == together.__file__
        else:
            is_a_point = is_ours and event == "c_return" and function.__name__ != "__enter__"
        if not is_a_point:
            return
        point = next(points)
        can_join = database.has_gathered(1) and not database.together._lock.locked()
        if point == company_at and can_join:
            others.append(aside(database.write, "other"))
            eventually(lambda: database.has_gathered(2) or others[0].done())
        if point == interrupt_at:
            raise KeyboardInterrupt

    gc.disable()  # Its callbacks would count as points.
    sys.setprofile(profile)
    try:
        database.write("interrupted")
    finally:
        sys.setprofile(None)
        gc.enable()


def test_an_interrupt_at_any_point_leaves_other_writes_whole(monkeypatch):
    monkeypatch.setattr(together, "_SECONDS_FOR_THE_GROUP_BEFORE", 0.01)
    outcomes = set()
    for company_at in range(8):
        for interrupt_at in itertools.count():
            database, others = Database(), []
            writing = aside(write_with_an_interrupt, database, interrupt_at, company_at, others)
            interrupt = writing.exception(30)
            outcomes |= {(type(e.exception(30)), database.committed.count("other")) for e in others}
            before = list(database.committed)
            aside(database.write, "later").result(30)
            assert database.committed == [*before, "later"]
            if interrupt is None:
                break
            assert isinstance(interrupt, KeyboardInterrupt)
    # The other write is made once, or its thread is told that the commit is in doubt.
    assert outcomes - {(StoreUnavailable, 1)} == {(type(None), 1), (StoreUnavailable, 0)}


def test_the_write_of_a_thread_that_is_interrupted_while_it_waits_is_not_made(monkeypatch):
    monkeypatch.setattr(together, "_SECONDS_FOR_THE_GROUP_BEFORE", 60)
    database, has_begun, may_end = Database(), threading.Event(), threading.Event()
    aside(database.together.write, database, lambda _: (has_begun.set(), may_end.wait(60)))
    has_begun.wait(60)
    leader = aside(database.write, "leader")
    eventually(lambda: database.has_gathered(1))

    def interrupt_once(*_):
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        raise KeyboardInterrupt

    def press_ctrl_c():
        """A signal that comes just before a thread blocks does not wake it, so this repeats."""
        if database.has_gathered(2):
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        return may_end.is_set()

    usual, pressing = signal.signal(signal.SIGINT, interrupt_once), aside(eventually, press_ctrl_c)
    try:
        with pytest.raises(KeyboardInterrupt):
            database.write("follower")
    finally:
        may_end.set()
        pressing.result(60)
        signal.signal(signal.SIGINT, usual)
    leader.result(60)
    assert database.committed == ["leader"]


def start_with_an_interrupt(client, saga, interrupt_at):
    """Whether it was interrupted. The points are those in the code that takes a connection."""
    points = itertools.count()

    def profile(frame, event, function):
        is_a_point = event == "c_return" and frame.f_code.co_filename == timeouts.__file__
        if is_a_point and next(points) == interrupt_at:
            raise KeyboardInterrupt

    sys.setprofile(profile)
    try:
        client.start(saga, Data())
    except KeyboardInterrupt:
        return True
    finally:
        sys.setprofile(None)
    return False


@pytest.mark.parametrize("kind", ["sqlite", "postgres"])
def test_an_interrupt_leaves_no_connection_locked(kind, request, tmp_path):
    store = tmp_path / "s.db" if kind == "sqlite" else request.getfixturevalue("postgres_url")
    client, saga = Client(store), abc()  # A `with` would hang on a lock that is left held.
    client.start(saga, Data())
    for interrupt_at in itertools.count():
        if not start_with_an_interrupt(client, saga, interrupt_at):
            break
        aside(client.start, saga, Data()).result(30)
    assert interrupt_at > 2
    client.close()
