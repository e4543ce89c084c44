"""Runs the examples of the README and of every page in docs/, each page in a folder of its own.

- `python title="app.py"`, or any other language with a title, is saved as that file.
- `python` is run, after the page's earlier `python` blocks that only define things.
- In `console`, each `$` line is run by bash, and must print the lines below it, in that order.
  `...` stands for any text. Its exit status must be 0, or N if the line ends with `# exit N`.
- Other blocks are not run.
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


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_examples_run_and_links_lead_somewhere(page, tmp_path, request):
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

    prose = re.sub(r"`[^`\n]*`", "", BLOCK.sub("", text))
    for link in re.findall(r"\]\((?!https?:)([^)]+)\)", prose):
        file, _, anchor = link.partition("#")
        target = page.parent / file if file else page
        assert target.exists(), f"{link} does not exist"
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            slugs = [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
            assert anchor in slugs, f"{link} has no such heading"
