"""When a saga goes, its file in an output folder is stale. A user's own file is never touched."""

import shutil
import subprocess
import sys
import zlib
from xml.etree import ElementTree

import pytest

from sagafsm.cli.drawing import format_for
from tests.cli import test_render_command
from tests.support.servers import program

in_this_process = test_render_command.run


@pytest.fixture
def run(in_this_process, tmp_path):
    """Forgets the sagas' modules after each command, so that the next one sees every edit."""

    def invoke(*arguments, status=0):
        done = in_this_process(*arguments, status=status)
        for name, module in list(sys.modules.items()):
            if str(vars(module).get("__file__")).startswith(str(tmp_path)):
                del sys.modules[name]
        return done.stdout.splitlines()

    return invoke


def write(path, *sagas):
    path.parent.mkdir(exist_ok=True)
    classes = (
        f"class {name.title()}{version}(Saga[Data], name={name!r}, version={version or 1}):\n"
        "    only = State(initial=True, final=True)\n"
        for name, _, version in (each.partition(" ") for each in sagas)
    )
    imports = "from sagafsm import Saga, State\nfrom tests.support.drawn_sagas import Data\n"
    path.write_text(imports + "".join(classes))


def names(folder):
    return sorted(each.name for each in folder.iterdir())


@pytest.mark.parametrize(
    ("format", "suffix"),
    [("mermaid", "mmd"), ("markdown", "md"), *((f, f) for f in ("dot", "svg", "png", "html"))],
)
def test_a_deleted_sagas_file_is_stale_and_is_then_removed(run, tmp_path, format, suffix):
    write(source := tmp_path / "my--sagas é" / "shop.py", "pay", "refund")
    command = source.parent.name, "-f", format, "-o", "out"
    run(*command)
    run(*command, "--check")
    write(source, "pay")
    assert run(*command, "--check", status=1)[0] == (
        f"Stale: out/refund.{suffix}, whose saga is gone"
    )
    assert names(tmp_path / "out") == [f"pay.{suffix}", f"refund.{suffix}"]
    assert run(*command) == [f"Removed out/refund.{suffix}, whose saga is gone"]
    assert names(tmp_path / "out") == [f"pay.{suffix}"]
    run(*command, "--check")


@pytest.mark.parametrize("target", ["shop.py", "shop", "."])
def test_a_renamed_saga_and_a_dropped_version_leave_nothing_behind(run, tmp_path, target):
    write(tmp_path / "shop.py", "pay 1", "pay 2", "refund")
    run(target, "-o", "out")
    for file in (tmp_path / "out").iterdir():
        file.write_bytes(file.read_bytes().replace(b"\n", b"\r\n"))
    write(tmp_path / "shop.py", "pay 2", "Refund")
    run(target, "-o", "out")
    assert sorted(map(str.lower, names(tmp_path / "out"))) == ["pay.mmd", "refund.mmd"]


def test_a_file_that_a_pattern_matched_is_deleted(run, tmp_path):
    for name in ("pay", "refund"):
        write(tmp_path / "sagas" / f"{name}.py", name)
    run("sagas/*.py", "-o", "out")
    (tmp_path / "sagas" / "refund.py").unlink()
    assert run("sagas/*.py", "-o", "out") == ["Removed out/refund.mmd, whose saga is gone"]


def test_files_of_the_user_and_of_other_commands_are_left_alone(run, tmp_path):
    write(source := tmp_path / "shop.py", "pay", "edited", "renamed", "linked")
    write(tmp_path / "bank.py", "lend")
    out, page = tmp_path / "out", ("-f", "markdown")
    run("shop.py", *page, "-o", "out")
    run("shop.py", "-f", "dot", "-o", "out")
    run("shop.py:Edited", "-o", "out/by-name.md")
    run("bank.py", *page, "-o", "out")
    write(tmp_path / "post.py", "send")
    run("post.py", *page, "-o", "deep/er")
    shutil.copy(tmp_path / "deep/er/send.md", out)
    with (out / "edited.md").open("a") as file:
        file.write("My own words.\n")
    (out / "renamed.md").rename(out / "kept.md")
    (out / "linked.md").symlink_to((out / "linked.md").rename(tmp_path / "linked.md"))
    (out / "index.md").write_text("Mine")
    (out / "folder.md").mkdir()
    (out / "broken.md").symlink_to("nowhere")
    before = names(out)
    write(source, "pay")
    for check in (["--check"], []):
        assert run("shop.py", *page, "-o", "out", *check) == ["Everything is up to date."]
    assert names(out) == before


def test_a_released_definition_is_kept(run, tmp_path):
    write(tmp_path / "shop.py", "pay", "refund")
    run("shop.py", "-f", "json", "-o", "released")
    write(tmp_path / "shop.py", "pay")
    assert run("shop.py", "-f", "json", "-o", "released") == ["Everything is up to date."]


def test_the_same_sagas_may_be_named_in_another_way(run, tmp_path):
    write(tmp_path / "sagas" / "shop.py", "pay", "refund")
    run("sagas", "-f", "svg", "-o", "out")
    for target in ("sagas/shop.py", "sagas/shop.py:Pay", tmp_path / "sagas"):
        run(target, "-f", "svg", "-o", tmp_path / "out", "--check")


def test_a_marker_with_a_folder_loses_the_link_and_the_file(run, tmp_path):
    write(tmp_path / "shop.py", "pay", "refund", "moved")
    write(tmp_path / "bank.py", "lend")
    marker = "<!-- sagafsm render {} -f svg -o pictures/ -->\n<!-- /sagafsm -->\n"
    (tmp_path / "page.md").write_text(marker.format("shop.py") + marker.format("bank.py"))
    run("page.md")
    write(tmp_path / "shop.py", "pay")
    write(tmp_path / "bank.py", "lend", "moved")
    assert run("page.md") == ["Wrote page.md", "Removed pictures/refund.svg, whose saga is gone"]
    assert names(tmp_path / "pictures") == ["lend.svg", "moved.svg", "pay.svg"]
    assert "refund" not in (tmp_path / "page.md").read_text()
    run("page.md", "--check")


def test_a_label_breaks_no_format(run, tmp_path):
    """The tests of the sites draw labelled Markdown and Mermaid."""
    write(tmp_path / "a --> b.py", "pay")
    for format in ("svg", "png", "dot"):
        run("a --> b.py", "-f", format, "-o", ".")
    ElementTree.parse(tmp_path / "pay.svg")
    subprocess.run([program("dot", "graphviz"), "pay.dot"], check=True, capture_output=True)
    png, kinds = (tmp_path / "pay.png").read_bytes()[8:], []
    while png:
        end = 8 + int.from_bytes(png[:4])
        assert zlib.crc32(png[4:end]).to_bytes(4) == png[end : end + 4]
        kinds, png = [*kinds, png[4:8]], png[end + 4 :]
    assert kinds[-2:] == [b"tEXt", b"IEND"]


@pytest.mark.parametrize(
    ("own", "arguments"),
    [
        *((f"out/pay.{f}", f"-f {f} -o out") for f in ("dot", "svg", "png", "html", "json")),
        ("out/pay.mmd", "-o out"),
        ("out/pay.md", "-f markdown -o out"),
        ("out/pay.md", "-f markdown -o out --templates ."),
        ("README.md", "-o README.md"),
        ("app.py", "-f json -o app.py"),
    ],
)
def test_a_file_of_the_users_own_is_never_replaced(run, in_this_process, tmp_path, own, arguments):
    write(tmp_path / "shop.py", "lend", "pay")
    (tmp_path / "out").mkdir()
    (tmp_path / own).write_text(text := "# pay\n\nMine.\n\n```mermaid\nflowchart TB\n```\n")
    (tmp_path / "page.md").write_text(
        f"<!-- sagafsm render shop.py {arguments} -->\n<!-- /sagafsm -->\n"
    )
    for command in (["shop.py", *arguments.split()], ["page.md"]):
        assert f"{own} does not look like a drawing" in in_this_process(*command, status=2).stderr
    assert (tmp_path / own).read_text() == text
    assert not list(tmp_path.glob("out/lend.*"))


def test_a_page_with_marked_blocks_is_never_replaced_whole(run, in_this_process, tmp_path):
    write(tmp_path / "shop.py", "pay")
    run("shop.py", "-f", "markdown", "-o", ".")
    with (tmp_path / "pay.md").open("a") as file:
        file.write("<!-- sagafsm render shop.py -o pay.md -->\n<!-- /sagafsm -->\n")
    before = (tmp_path / "pay.md").read_text()
    in_this_process("pay.md", status=2)
    done = in_this_process("shop.py", "-f", "markdown", "-o", ".", status=2)
    assert "would replace all of pay.md" in done.stderr
    assert (tmp_path / "pay.md").read_text() == before


@pytest.mark.parametrize(
    "name", ["pay.md", "pay.dot", "pay.svg", "pay.html", "pay.json", "pay.mmd"]
)
def test_a_drawing_without_a_label_is_replaced(run, tmp_path, name):
    write(tmp_path / "shop.py", "pay")
    run("shop.py", "-o", name)
    file, format = tmp_path / name, format_for(None, name)
    for output in (name, "."):
        file.write_bytes(file.read_bytes().replace(b"\n", b"\r\n") + b"stale")
        assert run("shop.py", "-f", format, "-o", output) == [f"Wrote {name}"]


def test_a_png_without_a_label_is_replaced_unless_another_program_made_it(run, tmp_path):
    write(tmp_path / "shop.py", "pay")
    run("shop.py", "-o", "pay.png")
    file, redraw = tmp_path / "pay.png", ("shop.py", "-f", "png", "--view", "flow", "-o", ".")
    drawn = file.read_bytes()
    file.write_bytes(drawn.replace(b"bKGD", b"pHYs"))
    run(*redraw, status=2)
    file.write_bytes(drawn)
    assert run(*redraw) == ["Wrote pay.png"]


@pytest.mark.parametrize(
    "template", ["Ours: {{ diagram }}", "## {{ saga.name }}\n\nAsk us\nfirst.\n"]
)
def test_what_a_template_wrote_without_a_label_is_replaced(run, tmp_path, template):
    write(tmp_path / "shop.py", "pay")
    (tmp_path / "page.md.j2").write_text(template)
    run("shop.py", "--templates", ".", "-o", "pay.md")
    (tmp_path / "page.md.j2").write_text(template + "More.\n")
    redraw = ("shop.py", "--templates", ".", "-f", "markdown", "--view", "states", "-o", ".")
    assert run(*redraw) == ["Wrote pay.md"]


def test_a_template_that_reads_what_is_gone_is_told_to_be_copied_again(in_this_process, tmp_path):
    write(tmp_path / "shop.py", "pay")
    (tmp_path / "flow.mmd.j2").write_text("{{ chart.loops.get(1) }}")
    done = in_this_process("shop.py", "--view", "flow", "--templates", ".", status=2)
    assert "'loops'" in done.stderr and "copy it again from" in done.stderr


def test_drawing_a_run_keeps_the_files_of_the_children(run, tmp_path):
    (tmp_path / "shop.py").write_text(
        "from sagafsm import Saga, State, step, subsaga\n"
        "from tests.support.drawn_sagas import Data\n"
        "class Child(Saga[Data], name='child'):\n"
        "    new, done = State(initial=True), State(final=True)\n"
        "    pay = step(new.to(done), at='p', pivot=True)\n"
        "class Parent(Saga[Data], name='parent'):\n"
        "    new, done = State(initial=True), State(final=True)\n"
        "    child = subsaga(new.to(done), Child, pivot=True)\n"
    )
    run("shop.py", "-o", "out")
    run("shop.py", "-o", "out", "--fail", "pay")
    assert names(tmp_path / "out") == ["child.mmd", "parent.mmd"]
