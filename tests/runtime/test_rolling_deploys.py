"""Two real workers on PostgreSQL are rolled forward and back, one at a time, under load."""

import contextlib
import itertools
import threading
from collections import defaultdict, deque, namedtuple
from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest

from sagafsm import Client
from tests.support import rolling_app
from tests.support.helpers import ROOT, background, eventually, read_until

BOOKS = (
    "CREATE TABLE books (number serial, id text, what text, payment int, tag text, release text)"
)
Entry = namedtuple("Entry", "number id what payment tag release")
SIGNALS = {"approved": "approve", "sold_out": "approve", "hurried": "hurry"}
ORDERS_IN_A_PHASE = 30
MOST_UNDER_WAY = 24
"""Of the orders that have their signal. On a busy machine a backlog would grow without end."""


class Customers:
    """They order without a break, and signal a few orders later, so that some always wait."""

    def __init__(self, client):
        self.client, self.fates = client, {}
        self._under_way = deque()
        self.may_hurry, self.is_done = False, threading.Event()

    def keep_ordering(self):
        unsignalled = deque()
        for number, fate in enumerate(itertools.cycle([*SIGNALS, "forgotten"])):
            if self.is_done.wait(0.02):
                break
            id, fate = (
                f"o{number}",
                "approved" if fate == "hurried" and not self.may_hurry else fate,
            )
            self.fates[id] = fate
            self.client.start(rolling_app.Checkout, {"fate": fate}, id)
            unsignalled.append(id)
            if len(unsignalled) > 8:
                self._signal(unsignalled.popleft())
        for id in unsignalled:
            self._signal(id)

    def _signal(self, id):
        if name := SIGNALS.get(self.fates[id]):
            assert self.client.signal(id, name, wait=0).status != "refused"
            self._under_way.append(id)
            if len(self._under_way) > MOST_UNDER_WAY:
                self.client.wait(self._under_way.popleft(), 60)

    def order_for_a_while(self, load):
        wanted = len(self.fates) + ORDERS_IN_A_PHASE
        eventually(lambda: len(self.fates) >= wanted or (load.done() and load.result()))

    def having(self, fate):
        return [id for id, each in self.fates.copy().items() if each == fate]


@pytest.mark.timeout(180)
def test_a_rollout_and_its_rollback_lose_nothing_and_double_nothing(postgres, postgres_url):
    books = postgres.new_database()
    with psycopg.connect(books) as db:
        db.execute(BOOKS)
        db.commit()
        rolling_app.barrier.create_table(db)

    with contextlib.ExitStack() as stack:

        def start(release):
            command = "worker", rolling_app.__file__, "--store", postgres_url, "--concurrency", 8
            worker = stack.enter_context(
                background(*command, cwd=ROOT, RELEASE=release, BOOKS=books)
            )
            read_until(worker, "Ready")
            return worker

        def replace_one(release):
            leaving = workers.popleft()
            leaving.terminate()
            output, _ = leaving.communicate(timeout=30)
            assert leaving.returncode == 0 and "ERROR" not in output, output
            workers.append(start(release))

        def ends_of(ids):
            return {client.wait(id, 60).state for id in ids}

        workers = deque([start("old"), start("old")])
        client = stack.enter_context(Client(postgres_url))
        customers = Customers(client)
        load = stack.enter_context(ThreadPoolExecutor(1)).submit(customers.keep_ordering)
        stack.callback(customers.is_done.set)

        customers.order_for_a_while(load)
        replace_one("new")
        customers.may_hurry = True
        customers.order_for_a_while(load)
        replace_one("new")
        # The added timer reaches all that wait, whichever release left them there.
        assert ends_of(customers.having("forgotten")[:-1]) == {"lapsed"}
        customers.order_for_a_while(load)
        replace_one("old")
        customers.order_for_a_while(load)
        # Only the new release can take `hurry`, so its senders are rolled back before it is.
        customers.may_hurry = False
        customers.order_for_a_while(load)
        assert ends_of(customers.having("hurried")) == {"done"}
        replace_one("old")
        customers.order_for_a_while(load)
        customers.is_done.set()
        load.result()

        for id in customers.having("forgotten"):
            client.cancel(id, wait=0)
        statuses = {id: client.wait(id, 60).status for id in customers.fates}
        assert client.dead_letters() == []

    entries = defaultdict(list)
    with psycopg.connect(books) as db:
        for entry in db.execute("SELECT * FROM books ORDER BY number").fetchall():
            entries[entry[1]].append(Entry(*entry))
    for id, fate in customers.fates.items():
        is_kept = fate in ("approved", "hurried")
        assert statuses[id] == ("completed" if is_kept else "compensated")
        if fate == "forgotten" and not entries[id]:
            continue  # It was cancelled before its charge.
        charge, last = entries[id]
        assert (charge.what, last.what) == ("charge", "ship" if is_kept else "refund")
        assert last.payment == charge.number
        assert charge.tag in (None, last.tag), "the added field was lost, or changed"
    handovers = {tuple(entry.release for entry in each) for each in entries.values()}
    assert {("old", "new"), ("new", "old")} <= handovers
