"""One instance is damaged in the store. Readers name it, quote none of it, and show the others."""

import contextlib
import json
import sqlite3
import traceback

import pytest

from sagafsm import AsyncClient, BadData, BlockingRunner, Client, Refused, Rejected, StoreError
from tests.console.browsing import ids_in, visiting, words
from tests.support.helpers import cli
from tests.support.sagas import Data, Recorder, abc

Abc = abc()
SECRET = "4111-1111"
NAMED = "Instance 'bad' is damaged"

_ROW = "UPDATE sagafsm_instances SET {} WHERE id = 'bad'"
_PAGES = (
    "UPDATE sagafsm_journal SET page = {} "
    "WHERE uid = (SELECT uid FROM sagafsm_instances WHERE id = 'bad')"
)
IN_THE_ROW = {
    "head cut short": _ROW.format("head = substr(head, 1, 9)"),
    "head of another shape": _ROW.format(f'head = \'["{SECRET}", "{SECRET}"]\''),
    "input cut short": _ROW.format("input = substr(input, 1, length(input) - 2)"),
    "input not UTF-8": _ROW.format("input = input || CAST(x'ff' AS TEXT)"),
}
IN_THE_JOURNAL = {
    "page cut short": _PAGES.format("substr(page, 1, 20)"),
    "page not UTF-8": _PAGES.format("page || CAST(x'ff' AS TEXT)"),
}
ANYWHERE = IN_THE_ROW | IN_THE_JOURNAL


async def refuse(data, call):
    raise Rejected


@pytest.fixture
def damaged(tmp_path, monkeypatch):
    """Makes a store with three stuck instances, of which the middle one is damaged."""
    monkeypatch.setattr("sagafsm.client.damage._SECONDS_AT_REST", -1)

    def make(damage, *statements):
        path = tmp_path / "sagafsm.db"
        with BlockingRunner([Abc], {"p": Recorder(b=refuse, undo_a=refuse)}, path) as runner:
            for id in ("old", "bad", "new"):
                assert runner.run(Abc, Data(receipt=SECRET), id).status == "stuck"
        with contextlib.closing(sqlite3.connect(path)) as connection, connection:
            for statement in (*statements, ANYWHERE[damage]):
                assert connection.execute(statement).rowcount
        return path

    return make


@contextlib.contextmanager
def named():
    with pytest.raises(StoreError, match=NAMED) as caught:
        yield
    assert SECRET not in "".join(traceback.format_exception(caught.value))


@pytest.mark.parametrize("damage", ANYWHERE)
async def test_a_client_names_it_and_does_not_wait_for_it(damaged, damage):
    path = damaged(damage, _ROW.format("status = 'running'"))
    with Client(path, [Abc]) as client:
        for method in (client.show, client.wait, client.retry, client.cancel):
            with named():
                method("bad")
        assert client.store.requests("bad") == []
    async with AsyncClient(path) as awaited:
        with named():
            await awaited.wait("bad", 30)
    with BlockingRunner([Abc], {"p": Recorder()}, path) as runner:
        with named():
            runner.wait("bad", 30)
        assert runner.run(Abc, Data()).status == "completed"


@pytest.mark.parametrize("damage", IN_THE_ROW)
def test_find_and_retry_many_go_on_with_the_others(damaged, damage, caplog):
    with Client(damaged(damage)) as client:
        for limit in (None, 2, 3):
            assert [each.id for each in client.find(limit=limit)] == ["new", "old"]
        assert [each.id for each in client.find(limit=1, after="new")] == ["old"]
        assert NAMED in caplog.text and SECRET not in caplog.text
        with named():
            client.get("bad")
        with named():
            client.retry_many(["old", "bad"])
        assert client.store.requests("old") == []
        assert [each.id for each in client.retry_many()] == ["new", "old"]


@pytest.mark.parametrize("damage", ["input not UTF-8"])
def test_the_commands_name_it_and_list_the_others(damaged, damage, tmp_path):
    damaged(damage)
    listed = cli("list", cwd=tmp_path)
    assert [line.split()[0] for line in listed.stdout.splitlines()] == ["ID", "new", "bad", "old"]
    as_json = cli("list", "--json", "--after", "bad", cwd=tmp_path)
    assert [each["id"] for each in json.loads(as_json.stdout)] == ["old"]
    for done in (listed, cli("show", "bad", cwd=tmp_path, status=2)):
        assert NAMED in done.stderr and SECRET not in done.stdout + done.stderr
    advice = listed.stderr.split("`")[1].split()
    assert "Purged 1 instance." in cli(*advice[1:], cwd=tmp_path).stdout


@pytest.mark.parametrize("damage", ANYWHERE)
def test_the_console_names_it_and_lists_the_others(damaged, damage):
    with visiting(damaged(damage)) as web:
        for page in ("/", "/instances"):
            assert ids_in(web.get(page).text) == ["new", "bad", "old"]
        for page in ("/instance?id=bad", "/diagram.svg?id=bad", "/search?q=bad"):
            shown = web.get(page)
            assert shown.status_code == 503
            assert NAMED in words(shown.text) and SECRET not in shown.text


@pytest.mark.parametrize("damage", ANYWHERE)
def test_it_can_be_purged_but_a_healthy_one_cannot_in_that_way(damaged, damage):
    path = damaged(damage)
    with Client(path) as client:
        client.signal("bad", "go")
        assert client.purge(ids=["bad"]) == 0
        with pytest.raises(Refused, match="'old' is not damaged"):
            client.purge(ids=["bad", "old"], damaged=True)
        with pytest.raises(BadData, match="by id alone"):
            client.purge(0, damaged=True)
        assert client.purge(ids=["bad"], damaged=True, dry_run=True) == 1
        assert client.purge(ids=["bad", "unknown"], damaged=True) == 1
    with Client(path) as client:
        assert client.start(Abc, Data(), "bad").status == "running"
        assert client.show("bad").requests == []
        assert len(client.find()) == 3


def test_a_row_on_a_broken_page_of_the_file_is_named_and_its_purge_explained(tmp_path):
    path = tmp_path / "sagafsm.db"
    with Client(path) as client:
        for id, size in {"old": 1, "bad": 40_000, "new": 1}.items():
            client.start(Abc, Data(receipt="Q" * size), id)
    content = path.read_bytes()
    at = (content.find(b"Q" * 4000) // 4096 + 2) * 4096
    path.write_bytes(content[:at] + bytes(4096) + content[at + 4096 :])
    with Client(path) as client:
        with named():
            client.get("bad")
        with pytest.raises(StoreError, match="broken page"):
            client.purge(ids=["bad"], damaged=True)
        assert [each.id for each in client.find()] == ["new", "old"]


def test_a_read_that_failed_does_not_leave_the_client_on_old_data(damaged):
    with Client(damaged("page not UTF-8")) as client:
        with pytest.raises(StoreError) as held:
            client.history("bad")
        client.start(Abc, Data(), "later")
        assert client.show("later").instance.id == "later" and held.value
        assert client.purge(ids=["bad"], damaged=True) == 1
        assert [each.id for each in client.find()] == ["later", "new", "old"]
