"""The subscription example: years behind the manual's FastAPI app, and a worker that is killed."""

import runpy
from datetime import UTC, datetime, timedelta

import pytest
from fastapi.testclient import TestClient

from definitions.subscription import Access, Mail, Plan, Provider, Subscription
from sagafsm import BlockingRunner, Client
from sagafsm.testing import VirtualClock
from tests.project.test_docs import BLOCK
from tests.support.helpers import ROOT, background, eventually

DAY = timedelta(days=1)


@pytest.fixture
def provider(tmp_path):
    provider = Provider(str(tmp_path / "provider.db"))
    yield provider
    provider.close()


@pytest.fixture
def create_app(tmp_path):
    blocks = BLOCK.findall((ROOT / "docs/long-lived.md").read_text())
    [source] = [body for _, _, title, body in blocks if title == "billing.py"]
    (tmp_path / "billing.py").write_text(source)
    return runpy.run_path(str(tmp_path / "billing.py"))["create_app"]


def test_three_years_with_a_decline_a_repeated_webhook_and_a_cancel(tmp_path, provider, create_app):
    clock, access, mail = VirtualClock(datetime(2030, 1, 1, tzinfo=UTC)), Access(), Mail()
    participants = {"payments": provider, "access": access, "mail": mail}
    app, charged_on, webhooks = create_app(participants, tmp_path / "s.db", clock), [], []
    # Month 12 falls due on day 330, and is declined twice.
    declined_on = {330, 333}

    with TestClient(app) as http:

        def post(event):
            assert http.post("/webhooks", json=event).status_code == 204

        assert http.post("/webhooks", json={"payment": "", "status": "paid"}).status_code == 422
        http.put("/subscriptions/s-1", params={"account": "acct-1", "cents": 900})
        for day in range(0, 3 * 365, 3):
            http.portal.call(app.state.runner.advance, 3 * DAY if day else 0)
            for event in provider.settle(decline=day in declined_on):
                charged_on.append(day)
                webhooks.append(event)
                # Each comes twice, and the one before comes once more, a month late.
                for each in (*webhooks[-2:], event):
                    post(each)
        assert http.get("/accounts/acct-1").json() == [
            {"status": "running", "state": "active", "month": 37}
        ]

        # The cancel comes while month 38 is being paid, so only that month is refunded.
        http.portal.call(app.state.runner.advance, 24 * DAY)
        assert http.delete("/subscriptions/s-1").status_code == 202
        for event in (*provider.settle(), *webhooks):
            post(event)
        http.portal.call(app.state.runner.advance, 365 * DAY)
        assert http.get("/accounts/acct-1").json()[0]["status"] == "compensated"
        assert http.get("/accounts/nobody").json() == []
        assert http.portal.call(app.state.runner.dead_letters) == []

    assert provider.ledger("acct-1") == [
        *((month, 900, "paid") for month in range(1, 12)),
        *[(12, 900, "declined")] * 2,
        *((month, 900, "paid") for month in range(12, 38)),
        (38, 900, "refunded"),
    ]
    assert charged_on == [*range(0, 331, 30), 333, *range(336, 1095, 30)]
    assert (access.months, len(mail.reminders)) == ({"acct-1": 37}, 2)


def test_four_declines_end_it_and_refund_no_paid_month(provider):
    participants = {"payments": provider, "access": Access(), "mail": Mail()}
    with BlockingRunner([Subscription], participants, ":memory:", clock=VirtualClock()) as runner:
        runner.start(Subscription, Plan("acct-1", 900), "s-1")
        for days, decline in [(0, False), (30, True), (3, True), (3, True), (3, True)]:
            runner.advance(days * DAY)
            [event] = provider.settle(decline=decline)
            outcome = {"rejected": "declined"} if decline else {"result": None}
            runner.reply(ref=event["payment"], **outcome)
        runner.advance(100 * DAY)
        assert runner.get("s-1").state == Subscription.lapsed
    assert provider.ledger("acct-1") == [(1, 900, "paid"), *[(2, 900, "declined")] * 4]


APP = """
import asyncio, os
from definitions.subscription import Access, Mail, Plan, Provider, Subscription

class Slow(Provider):
    async def charge(self, plan: Plan, call):
        pending = await super().charge(plan, call)
        if os.environ["HANGS"]:
            await asyncio.Event().wait()
        return pending

participants = {"payments": Slow("provider.db"), "access": Access(), "mail": Mail()}
"""


def test_it_survives_a_worker_that_is_killed_during_a_charge(tmp_path, provider, postgres_url):
    # Two months have been paid, and the third falls due as the worker starts.
    clock = VirtualClock(datetime.now(UTC) - 60 * DAY)
    participants = {"payments": provider, "access": Access(), "mail": Mail()}
    with BlockingRunner([Subscription], participants, postgres_url, clock=clock) as runner:
        runner.start(Subscription, Plan("acct-1", 900), "s-1")
        for days in (0, 30):
            runner.advance(days * DAY)
            runner.reply(ref=provider.settle()[0]["payment"], result=None)
        runner.advance()

    (tmp_path / "app.py").write_text(APP)
    worker = "worker", "app.py", "--store", postgres_url, "--lease", "1"
    with background(*worker, cwd=tmp_path, PYTHONPATH=ROOT, HANGS="yes"):
        eventually(lambda: len(provider.ledger("acct-1")) == 3)

    with Client(postgres_url, [Subscription]) as client:
        # The dead worker never stored the reference, so this webhook is held.
        client.reply(ref=provider.settle()[0]["payment"], result=None)
        with background(*worker, cwd=tmp_path, PYTHONPATH=ROOT, HANGS=""):
            eventually(lambda: client.get("s-1").state == Subscription.active)
        assert client.get("s-1").data.month == 3
        assert [each.reason for each in client.history("s-1") if each.kind == "doubt"] == ["crash"]
    assert provider.ledger("acct-1") == [(month, 900, "paid") for month in (1, 2, 3)]
