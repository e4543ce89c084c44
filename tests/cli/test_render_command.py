"""`sagafsm render`, marked blocks, and `sagafsm show -f`."""

import json
import shutil
import sys

import pytest
from click.testing import CliRunner

from sagafsm import SagaError, render
from sagafsm.cli.main import main
from sagafsm.cli.targets import load_sagas
from tests.support import drawn_sagas
from tests.support.helpers import DEFINITIONS, ROOT, cli
from tests.support.servers import program

ORDER_FILE = DEFINITIONS / "order.py"
(ORDER,) = load_sagas([str(ORDER_FILE)])
OPEN, CLOSE = f"<!-- sagafsm render '{ORDER_FILE}' -->", "<!-- /sagafsm -->"
BLOCK = f"```mermaid\n{render(ORDER)}```\n"


@pytest.fixture
def run(tmp_path, monkeypatch):
    """The command in this process, which is quicker where the sagas do not change."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)

    def invoke(*arguments, status=0):
        done = CliRunner().invoke(main, ["render", *map(str, arguments)], catch_exceptions=False)
        assert done.exit_code == status, done.output
        return done

    return invoke


def test_our_own_diagrams_are_not_stale():
    pages = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
    assert cli("render", *pages, "--check", cwd=ROOT).stdout == "Everything is up to date.\n"


def test_standard_output_holds_the_diagram_and_nothing_else(run):
    assert run(ORDER_FILE).stdout == render(ORDER)
    assert run(ORDER_FILE, "-f", "png").stdout_bytes == render(ORDER, "png")
    text = run(ORDER_FILE, "--view", "sequence", "--fail", "ship", "--fail", "refund_card=error")
    assert text.stdout == render(
        ORDER, view="sequence", fail={"ship": "reject", "refund_card": "error"}
    )
    names = [each["name"] for each in json.loads(run(DEFINITIONS, "-f", "json").stdout)]
    assert names == ["booking", "delivery", "loan", "order", "subscription", "transfer", "trip"]
    assert json.loads(run(ORDER_FILE, "-f", "json").stdout)["name"] == "order"


def test_output_is_the_same_in_every_process(tmp_path):
    for seed in (1, 2):
        arguments = DEFINITIONS, drawn_sagas.__file__, "-o", seed
        cli("render", *arguments, "-f", "markdown", cwd=tmp_path, PYTHONHASHSEED=seed)
        cli("render", *arguments, "-f", "html", cwd=tmp_path, PYTHONHASHSEED=seed)
    first, second = ({f.name: f.read_bytes() for f in (tmp_path / n).iterdir()} for n in "12")
    assert len(first) >= 20
    assert first == second


def test_a_folder_gets_a_file_for_each_saga_and_check_finds_the_stale(run, tmp_path):
    arguments = DEFINITIONS, "-f", "svg", "-o", "my pictures"
    assert "Stale: my pictures/order.svg" in run(*arguments, "--check", status=1).stdout
    assert not (tmp_path / "my pictures").exists()
    run(*arguments)
    files = sorted((tmp_path / "my pictures").iterdir())
    assert [file.stem for file in files] == [
        "booking",
        "delivery",
        "loan",
        "order",
        "subscription",
        "transfer",
        "trip",
    ]
    files[0].write_bytes(files[0].read_bytes().replace(b"\n", b"\r\n"))
    run(*arguments, "--check")
    files[3].write_text(files[3].read_text().replace("ship", "sail"))
    assert run(*arguments, "--check", status=1).stdout.count("Stale") == 1
    assert run(*arguments).stdout == "Wrote my pictures/order.svg\n"
    run(*arguments, "--view", "flow", "--check", status=1)


def test_an_svg_from_another_graphviz_is_not_stale(run, tmp_path, monkeypatch):
    program("dot", "graphviz")
    run(ORDER_FILE, "-o", "order.svg")
    monkeypatch.setitem(sys.modules, "pygraphviz", None)
    assert render(ORDER, "svg") != (tmp_path / "order.svg").read_text()
    run(ORDER_FILE, "-o", "order.svg", "--check")


def test_children_versions_and_odd_names_get_files_of_their_own(run, tmp_path):
    saga = "class {}(Saga[Data], name={!r}, version={}):\n    a = State(initial=True, final=True)\n"
    head = "from sagafsm import Saga, State\nfrom tests.support.drawn_sagas import Data, Shipment\n"
    sagas = [("A", "../up", 1), ("B", "pay", 1), ("C", "pay", 2)]
    (tmp_path / "versions.py").write_text(head + "".join(saga.format(*each) for each in sagas))
    run("versions.py", "-o", "out.d/")
    names = {file.name for file in (tmp_path / "out.d").iterdir()}
    assert names == {"_._up.mmd", "pay.v1.mmd", "pay.mmd", "shipment.mmd", "parcel.mmd"}
    (tmp_path / "twin.py").write_text(head + saga.format("D", "Pay", 2))
    assert "both be written" in run("versions.py", "twin.py", "-o", "out", status=2).stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([DEFINITIONS, "-f", "svg"], "several sagas (booking, delivery"),
        ([DEFINITIONS, "-o", "all.mmd"], "-o FOLDER"),
        ([ORDER_FILE, "-o", "order.gif"], "add -f FORMAT"),
        ([ORDER_FILE, "--check"], "name them with -o"),
        ([ORDER_FILE, "-o", "page.md/x.svg"], "cannot be written"),
        ([ORDER_FILE, "-o", "page.md"], "would replace all of page.md"),
        ([ORDER_FILE, "--templates", "nowhere"], "no folder of templates nowhere"),
        ([ORDER_FILE, "--fail", "sihp"], "did you mean 'ship'"),
        (["page.md", "--view", "flow"], "belongs in its markers"),
        (["missing.md"], "missing.md cannot be read"),
        (["missing.py"], "no file, folder or module missing.py"),
    ],
)
def test_wrong_use_gets_one_message_and_changes_nothing(arguments, message, run, tmp_path):
    (tmp_path / "page.md").write_text(text := f"Mine\n{OPEN}\n{CLOSE}\n")
    assert message in run(*arguments, status=2).stderr
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == {"page.md": text}


@pytest.mark.parametrize("ending", [b"\n", b"\r\n"])
@pytest.mark.parametrize("start", [b"", b"\xef\xbb\xbf", b"caf\xe9 \t\r\n\x0c\xe2\x80\xa8\n"])
def test_a_block_is_rewritten_and_every_other_byte_is_kept(start, ending, run, tmp_path):
    def page(content):
        example = f"````markdown\n{OPEN}\n```\nexample\n```\n{CLOSE}\n````\n"
        text = f"{OPEN}\n{content}{CLOSE}\n{example}`{CLOSE}`  \n\n{OPEN} \n{content}{CLOSE}"
        return start + text.encode().replace(b"\n", ending)

    file = tmp_path / "READ ME.md"
    file.write_bytes(page("old\n"))
    file.chmod(0o640)
    (tmp_path / "link.md").symlink_to(file)
    run(file, "--check", status=1)
    assert file.read_bytes() == page("old\n")
    run("link.md")
    assert file.read_bytes() == page(BLOCK)
    assert file.stat().st_mode & 0o777 == 0o640
    run(file, "--check")


def test_a_block_follows_its_saga_and_can_link_to_a_picture(tmp_path):
    (docs := tmp_path / "my docs").mkdir()
    shutil.copy(ORDER_FILE, source := tmp_path / "order.py")
    marker = "  <!-- sagafsm render ../order.py:OrderSaga --view flow -o 'an order.svg' -->\n"
    (docs / "page.md").write_text(f"- item\n{marker}  {CLOSE}\n")
    cli("render", "my docs/page.md", cwd=tmp_path)
    expected = f"- item\n{marker}  ![an order](an%20order.svg)\n  {CLOSE}\n"
    assert (docs / "page.md").read_text() == expected
    cli("render", "page.md", "--check", cwd=docs)
    source.write_text(source.read_text().replace('at="shipping"', 'at="couriers_too"'))
    assert "Stale: an order.svg" in cli("render", "page.md", "--check", cwd=docs, status=1).stdout


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Nothing here\n", "has no marked block"),
        (f"a\n{OPEN}\nmy own text\n", "line 2: This marker has no partner"),
        (f"{OPEN}\nmy own text\n{OPEN}\n{CLOSE}\n", "line 1: This marker has no partner"),
        (f"{OPEN}\n{CLOSE}\n{CLOSE}\n", "line 3: This marker has no partner"),
        (
            f"{OPEN}\n{CLOSE}\n<!-- sagafsm render gone.py -->\n{CLOSE}\n",
            "line 3: There is no file",
        ),
        (f"<!-- sagafsm render x --veiw flow -->\n{CLOSE}\n", "line 1: No such option"),
        (f"<!-- sagafsm render 'x -->\n{CLOSE}\n", "line 1: No closing quotation"),
        (f"{OPEN[:-3]}-f png -->\n{CLOSE}\n", "add -o FILE"),
        (
            f"{OPEN[:-3]}-o a.svg -->\n{CLOSE}\n{OPEN[:-3]}--view flow -o a.svg -->\n{CLOSE}",
            "Two markers",
        ),
        ("\0".join(OPEN), "save it as UTF-8"),
    ],
)
def test_a_bad_marker_names_its_line_and_loses_nothing(text, message, run, tmp_path):
    (tmp_path / "page.md").write_text(text)
    assert message in run("page.md", status=2).stderr
    assert (tmp_path / "page.md").read_text() == text


def test_templates_can_be_replaced(run, tmp_path):
    own = '\ufeff%% {{ saga.name }}\r\n{% include "sagafsm/states.mmd.j2" %}'
    (tmp_path / "states.mmd.j2").write_text(own)
    assert run(ORDER_FILE, "--templates", ".").stdout == f"%% order\n{render(ORDER)}"
    assert render(ORDER, view="flow", templates=tmp_path) == render(ORDER, view="flow")
    for text, message in [
        ("\n{% if %}", "flow.mmd.j2, line 2"),
        ("{{ sgaa }}", "'sgaa' is undefined"),
    ]:
        (folder := tmp_path / str(len(text))).mkdir(exist_ok=True)
        (folder / "flow.mmd.j2").write_text(text + " " * len(message))
        with pytest.raises(SagaError, match=message):
            render(ORDER, view="flow", templates=folder)


def test_a_plug_in_adds_a_format(tmp_path):
    (info := tmp_path / "counting-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: counting\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[sagafsm.renderers]\ncount = counting:COUNT\n")
    (tmp_path / "counting.py").write_text(
        "from sagafsm.rendering import Renderer\n"
        "COUNT = Renderer(lambda drawing: str(len(drawing.definition.states)), '.n')\n"
    )
    cli("render", ORDER_FILE, "-f", "count", "-o", "out", cwd=tmp_path, PYTHONPATH=tmp_path)
    assert (tmp_path / "out" / "order.n").read_text() == "6"


def test_a_diagram_past_mermaids_limit_is_written_with_a_warning(run, tmp_path):
    (tmp_path / "long_saga.py").write_text(
        "from tests.support.drawn_sagas import linear\n"
        "Long = linear([(f'do_{n}', 'p', f'undo_{n}') for n in range(500)])\n"
    )
    done = run("long_saga.py", "--view", "flow")
    assert "undo_499" in done.stdout
    assert "Warning: The flow view of saga 'linear' has 2,503 edges" in done.stderr


def test_show_draws_a_real_instance_without_the_apps_code(tmp_path):
    failing = "--fail", "ship", "--fail", "release_stock"
    cli("run", ORDER_FILE, "--id", "o-1", *failing, cwd=tmp_path, status=1)
    flow = cli("show", "o-1", "-f", "mermaid", "--view", "flow", cwd=tmp_path).stdout
    assert "undoes reserve_stock<br>✗ failed<br>▶ now#58; stuck" in flow
    assert "undoes charge_card<br>✓ done" in flow
    assert 'undoes create_order"' in flow
    assert (
        'reserved<br>▶ now#58; stuck"' in cli("show", "o-1", "-f", "mermaid", cwd=tmp_path).stdout
    )
    assert "undo#58; refund_card" in cli("show", "o-1", "--view", "sequence", cwd=tmp_path).stdout
    cli("show", "o-1", "-o", "o-1.svg", cwd=tmp_path)
    assert "now: stuck" in (tmp_path / "o-1.svg").read_text()
    assert "o-2" in cli("show", "o-2", "-f", "svg", cwd=tmp_path, status=2).stderr
    assert (
        json.loads(cli("show", "o-1", "-f", "json", cwd=tmp_path).stdout)["instance"]["id"] == "o-1"
    )
