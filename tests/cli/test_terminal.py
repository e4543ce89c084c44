"""What the commands print and read: on a terminal, through a pipe, and on Windows."""

import json
import logging
import os
import shlex
import subprocess
import sys
import textwrap
import unicodedata
from datetime import UTC, datetime

import pytest

from sagafsm import Client, limits
from sagafsm.cli import terminal
from sagafsm.cli.output import time_text
from tests.support.helpers import DEFINITIONS, SAGAFSM, cli, environment
from tests.support.sagas import Data, abc

CONTROLS = "\x1b\x7f\x9b\x85\xad\u061c\u200b\u200e\u2028\u2029\u202e\u2066\ufeff\U000e0041"
ID = "Łódź \u202e1\u2028\u200b"
APP = f"""
import logging, attrs
from sagafsm import Rejected, Saga, State, step

@attrs.frozen
class Parcel:
    text: str

class Send(Saga[Parcel]):
    {ID + CONTROLS!a}
    new, done = State({ID + CONTROLS!a}, initial=True), State()
    over = State(final=True)
    pay = step(new.to(done), at="p", pivot=True)
    ship = step(done.to(over), at="p")

def ship(parcel: Parcel):
    logging.getLogger(__name__).warning("%s", parcel.text)
    raise Rejected("no", parcel.text)

participants = {{"p": {{"pay": lambda parcel: None, "ship": ship}}}}
sample = Parcel({ID + CONTROLS!a})
"""


def test_every_control_is_escaped():
    hidden = {"Cc", "Cf", "Cs", "Zl", "Zp"}
    found = [c for c in map(chr, range(0x110000)) if unicodedata.category(c) in hidden]
    assert [c for c in found if limits.printable(f"a{c}b") != f"a{ascii(c)[1:-1]}b"] == []


@pytest.mark.parametrize("text", ["Łódź\xa0日本", "\u0645\u06cc\u200c\u0631", "👩\u200d💻", "a\\b"])
def test_writing_is_left_alone(text):
    assert limits.printable(text) == text


def test_an_id_may_hold_what_is_printed_as_an_escape():
    with Client(":memory:") as client:
        client.start(abc(), Data(), ID)
        assert [each.id for each in client.find(id_prefix=ID[:-1])] == [ID]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_no_command_prints_a_control_or_fails_on_a_letter(tmp_path, encoding):
    def sagafsm(*arguments, status=0):
        env = environment(PYTHONIOENCODING=encoding)
        done = subprocess.run(
            [*SAGAFSM, *arguments], cwd=tmp_path, env=env, capture_output=True, timeout=60
        )
        said = (done.stdout + done.stderr).decode("utf-8" if "render" in arguments else encoding)
        assert done.returncode == status and "Traceback" not in said, said
        assert not set(said) & set(CONTROLS), arguments
        return done.stdout.decode("utf-8" if "render" in arguments else encoding)

    (tmp_path / "app.py").write_text(APP)
    sagafsm("run", "app.py", "--id", "first", status=1)
    ran = sagafsm("run", "app.py", "--id", ID, "--json", status=1)
    listed, shown = sagafsm("list", "--json", "--limit=1"), sagafsm("show", ID, "--json")
    for instance in (json.loads(ran), json.loads(listed)[0], json.loads(shown)["instance"]):
        assert (instance["id"], instance["stuck"]["details"]) == (ID, ID + CONTROLS)
    assert ("Łódź" in shown) == (encoding == "utf-8")
    drawn = json.loads(sagafsm("render", "app.py", "-f", "json"))
    assert drawn["states"][0]["label"] == ID + CONTROLS
    sagafsm("render", "app.py", "-f", "markdown")
    sagafsm("show", f"{ID}?", status=2)

    # An id is taken as it was printed.
    advice = next(line for line in sagafsm("show", ID).splitlines() if "sagafsm retry" in line)
    printed = shlex.split(advice, comments=True)[2]
    assert json.loads(sagafsm("retry", printed, "--json"))[0]["id"] == ID
    sagafsm("run", "app.py", "--id", printed, status=1)
    assert sagafsm("list", "--after", printed).splitlines()[1].startswith("first")
    assert len(sagafsm("list").splitlines()) == 3

    (tmp_path / f"{ID}.py").write_text(APP.replace("pivot=True", ""))
    for form in ("text", "github"):
        sagafsm("check", f"{ID}.py", "-f", form, status=1)


def test_a_log_keeps_its_lines_and_loses_its_controls(monkeypatch, capsys):
    monkeypatch.setattr(logging.root, "handlers", [])
    terminal.log_to_stderr("%(message)s")
    logging.getLogger("driver").error("one\n%s", "\x9b2J\u202e")
    assert capsys.readouterr().err == "one\n\\x9b2J\\u202e\n"


def test_the_first_and_the_last_time_are_shown():
    times = [time_text(each.replace(tzinfo=UTC)) for each in (datetime.min, datetime.max)]
    assert times == ["0001-01-01 00:00:00Z", "9999-12-31 23:59:59Z"]


def as_on_windows(*arguments, cwd):
    """Only click is told that this is Windows, which is where it would expand the arguments."""
    program = """
        import ntpath, os, types, click.core, click.utils
        from sagafsm.cli.main import main
        windows = types.SimpleNamespace(**vars(os) | {"name": "nt", "path": ntpath})
        click.core.os = click.utils.os = windows
        main()
    """
    command = [sys.executable, "-c", textwrap.dedent(program), *map(str, arguments)]
    return subprocess.check_output(
        command, cwd=cwd, env=environment(WORD="changed"), text=True, timeout=60
    )


@pytest.mark.parametrize("text", ["5$$ 10%% $WORD %WORD%", "~", "*"])
def test_on_windows_arguments_arrive_as_typed(tmp_path, text):
    (tmp_path / "app.py").write_text(APP.replace("raise Rejected", "print"))
    arguments = "--id", text, "--input", json.dumps({"text": text}), "--json"
    instance = json.loads(as_on_windows("run", "app.py", *arguments, cwd=tmp_path))
    assert (instance["id"], instance["data"]) == (text, {"text": text})


def test_on_windows_a_target_may_be_a_pattern(tmp_path):
    assert "Checked 2 sagas" in as_on_windows("check", DEFINITIONS / "[lo]*.py", cwd=tmp_path)


@pytest.mark.parametrize(
    "arguments",
    [
        r'"..\my sagas\order.py" -o images\new\order.mmd',
        r"'..\my sagas\order.py:OrderSaga' -o images\new\ -f mermaid",
        r"../my\ sagas/order.py -o images/new/order.mmd",
    ],
)
def test_a_markers_paths_may_have_backslashes(tmp_path, arguments):
    (tmp_path / "docs").mkdir()
    os.symlink(DEFINITIONS, tmp_path / "my sagas")
    page = tmp_path / "docs" / "page.md"
    page.write_text(f"<!-- sagafsm render {arguments} -->\n<!-- /sagafsm -->\n")
    cli("render", page, cwd=tmp_path)
    assert "(images/new/order.mmd)" in page.read_text()
    assert (page.parent / "images" / "new" / "order.mmd").is_file()
