"""Runs the examples of the README and of every page in docs/, each page in a folder of its own.

- `python title="app.py"`, or any other language with a title, is saved as that file.
- `python` is run, after the page's earlier `python` blocks that only define things.
- In `console`, each `$` line is run by bash, and must print the lines below it, in that order.
  `...` stands for any text. Its exit status must be 0, or N if the line ends with `# exit N`.
- Other blocks are not run.

Every link between pages must lead to a file, and to a heading if it names one.
"""

import ast
import re
import shutil
import subprocess
import sys

import pytest

from tests.support.helpers import DEFINITIONS, ROOT, environment
from tests.support.servers import program

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r'^(`{3,})(\w*)(?: title="([^"]+)")?\n(.*?)^\1$', re.MULTILINE | re.DOTALL)
SERVERS = {"postgresql://localhost/shop": "postgres_url", "amqp://localhost/": "rabbitmq_url"}
DEFINING = ast.Import | ast.ImportFrom | ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef

every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def run(command, folder, status=0):
    done = subprocess.run(
        command,
        cwd=folder,
        env=environment(PYTHONUNBUFFERED=1),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=150,
    )
    assert done.returncode == status, f"{command}\n{done.stdout}"
    return done.stdout


def run_console(text, folder):
    for command, expected in re.findall(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", text, re.M):
        if command.startswith("git "):
            program("git", "git")
        status = re.search(r"# exit (\d)$", command)
        output = run(["bash", "-c", command], folder, int(status[1]) if status else 0)
        lines = iter(" ".join(line.split()) for line in output.splitlines())
        for line in filter(str.strip, expected.splitlines()):
            pattern = ".*".join(map(re.escape, " ".join(line.split()).split("...")))
            found = pattern == ".*" or any(re.fullmatch(pattern, each) for each in lines)
            assert found, f"`{command}` did not print {line!r}:\n{output}"


@every_page
def test_examples_run(page, tmp_path, request):
    text, definitions = page.read_text(), ""
    shutil.copytree(DEFINITIONS, tmp_path / "definitions")
    for _, language, title, body in BLOCK.findall(text):
        if title or language in ("python", "console"):
            for address, fixture in SERVERS.items():
                if address in body:
                    body = body.replace(address, request.getfixturevalue(fixture))
        if title:
            (tmp_path / title).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / title).write_text(body)
        elif language == "console":
            run_console(body, tmp_path)
        elif language == "python":
            (tmp_path / "example.py").write_text(definitions + body)
            run([sys.executable, "example.py"], tmp_path)
            if all(isinstance(each, DEFINING | ast.Assign) for each in ast.parse(body).body):
                definitions += body


def anchors(page):
    """The anchors that GitHub gives a page's headings. A comment in a code block is no heading."""
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", page.read_text()), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]


def broken_links(page):
    prose = re.sub(r"`[^`\n]*`", "", BLOCK.sub("", page.read_text()))
    broken = []
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    return broken


@every_page
def test_links_lead_somewhere(page):
    assert broken_links(page) == []


def test_a_missing_file_or_heading_is_a_broken_link(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "# A `real` heading\n```sh\n# comment\n```\n"
        "[a](#a-real-heading) [b](page.md) [c](gone.md) [d](page.md#gone) [e](#comment)\n"
    )
    assert broken_links(page) == ["gone.md", "page.md#gone", "#comment"]


def test_the_readme_links_to_every_page():
    readme = (ROOT / "README.md").read_text()
    pages = [page.name for page in (ROOT / "docs").glob("*.md")]
    assert [name for name in pages if f"](docs/{name})" not in readme] == []
