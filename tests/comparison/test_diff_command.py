"""`sagafsm diff` on files, checkouts and released JSON."""

import json
import re
import shutil
import subprocess
import sys

import pytest
import yaml
from click.testing import CliRunner

from sagafsm.cli.main import main
from sagafsm.definition.serialization import to_json
from tests.comparison.editing import SHOP, edit, sagas_in
from tests.stores.release import unpack
from tests.support.helpers import DEFINITIONS, ROOT, cli, environment
from tests.support.servers import program

APP = """
import attrs
from sagafsm import Abort, Saga, State, move, wait
{imports}
print("loading")

@attrs.frozen
class Order:
    amount: int

class OrderSaga(Saga[Order], name="order"):
    waiting, done, expired = State(initial=True), State(final=True), Abort()
    small = move(waiting.to(done), when=lambda order: order.amount < rules.LIMIT)
    pay = wait(waiting.to(done))
    expire = move(waiting.to(expired), after=rules.DAYS * 86400)
"""
LINES = (
    "  ~ small: when amount < rules.LIMIT: rules.LIMIT 300 → 30\n"
    "  ~ expire: after 30 days → 3 days; timers that are set keep their time\n"
)


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def checkout(folder, days, saga, rules, imports, *packages):
    files = {saga: APP.format(imports=imports), rules: f"DAYS, LIMIT = {days}, {days}0"}
    write(folder, files | dict.fromkeys(packages, ""))


@pytest.mark.parametrize(
    ("new_folder", "targets", "layout"),
    [
        ("new", "old/order.py new/order.py", ("order.py", "rules.py", "import rules")),
        (".", "old/sagas sagas", ("sagas/order.py", "shared/rules.py", "from shared import rules")),
        (
            ".",
            "old/app/order.py:OrderSaga app.order",
            ("app/order.py", "app/rules.py", "from . import rules", "app/__init__.py"),
        ),
    ],
)
def test_each_side_has_its_own_modules(tmp_path, new_folder, targets, layout):
    checkout(tmp_path / "old", 30, *layout)
    checkout(tmp_path / new_folder, 3, *layout)
    done = cli("diff", *targets.split(), cwd=tmp_path)
    assert done.stdout == f"2 changes, all safe for instances under way.\n\nSaga order\n{LINES}"


def test_a_list_made_from_a_set_is_no_change(tmp_path, run, monkeypatch):
    monkeypatch.setenv("PYTHONHASHSEED", "random")
    checkout(tmp_path, 3, "order.py", "rules.py", "import rules")
    write(tmp_path, {"rules.py": "DAYS, LIMIT = 3, list(set('abcdefghijkl'))"})
    assert run("order.py order.py").output == "No changes.\n"


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs the command in this process, in a folder with old.json and new.json."""
    monkeypatch.chdir(tmp_path)
    for name, source in (("old", SHOP), ("new", edit('"payments"', '"bank"'))):
        (tmp_path / f"{name}.json").write_text(to_json(sagas_in(source)[1]))
    return lambda arguments: CliRunner().invoke(main, ["diff", *arguments.split()])


def test_the_exit_status_tells_of_a_change_only_when_asked(run):
    assert "! UNSAFE charge: at payments → bank" in run("old.json new.json").output
    assert run("old.json new.json").exit_code == 0
    assert run("old.json new.json --exit-code").exit_code == 1
    assert run("old.json old.json --exit-code").exit_code == 0
    assert run("old.json:parcel new.json:parcel --exit-code").exit_code == 0


def test_the_output_file_names_the_format(run, tmp_path):
    for name, start in (("d.png", b"\x89PNG"), ("a/d.svg", b"<svg"), ("d.md", b"**2 changes")):
        assert run(f"old.json new.json -o {name}").output == f"Wrote {name}\n"
        assert (tmp_path / name).read_bytes().startswith(start)


def test_released_json_is_read_from_a_folder_and_as_editors_save_it(run, tmp_path):
    text = (tmp_path / "old.json").read_text().replace("\n", "\r\n")
    (tmp_path / "released").mkdir()
    for encoding in ("utf-8-sig", "utf-16"):
        (tmp_path / "released" / "shop.json").write_bytes(text.encode(encoding))
        assert run("released old.json").output.startswith("No changes.")


@pytest.mark.parametrize(
    ("arguments", "damage", "message"),
    [
        ("gone.json new.json", (), "There is no file, folder or module gone.json"),
        ("old.json:cart new.json", (), "has no saga cart; it has parcel, shop"),
        ("old.json new.json -o d.pdf", (), "does not say which format"),
        ("empty.py new.json", (), "empty.py holds no saga"),
        ("bare bare", (), "Neither bare nor bare holds a saga"),
        ("old.json new.json", ('"wait"', '"Wait"'), "'approve' has the unknown kind 'Wait'"),
        ("ends.py new.json", (), "ends.py cannot be imported: it ended the process"),
        ("old.json new.json", ("{", "<<<<<<< HEAD\n{"), "it is not a saga"),
        ("old.json new.json", ('"name": "paid"', '"name": "p"'), "'paid', which is not there"),
        ("old.json new.json", ("2592000.0", "[1]"), "'expire' has after=[1]"),
    ],
)
def test_bad_input_gets_a_message(run, tmp_path, arguments, damage, message):
    write(tmp_path, {"ends.py": "import os\nos._exit(3)", "empty.py": "", "bare/README": ""})
    if damage:
        write(tmp_path, {"old.json": edit(*damage, source=(tmp_path / "old.json").read_text())})
    done = run(arguments)
    assert done.exit_code == 2 and message in done.output


TYPES = """
import dataclasses, datetime, decimal, enum, pydantic
from typing import *
from typing_extensions import TypedDict
from sagafsm import Saga, State, step

class Colour(enum.Enum):
    RED = "red"
T = TypeVar("T")
@dataclasses.dataclass
class Box(Generic[T]):
    item: T
@dataclasses.dataclass
class Inner:
    n: int
class Extra(TypedDict):
    inner: Inner
class Model(pydantic.BaseModel):
    count: int = pydantic.Field(le=10, alias="Count")
    price: Optional[pydantic.PositiveInt] = None
    secret: pydantic.SecretStr
    url: pydantic.HttpUrl
    colour: Literal[Colour.RED]
@dataclasses.dataclass
class Data:
    a: Optional[List[Dict[str, decimal.Decimal]]]
    b: Union[int, None, Colour]
    c: Tuple[datetime.date, ...]
    d: Annotated[int, "note"]
    e: Box[int]
    f: Extra
    g: Model
    h: Literal["x", "y"]
    i: Optional["Inner"]
    j: NewType("Id", str)
    k: Sequence[FrozenSet[Any]]
    m: Final[int] = 1
    derived: int = dataclasses.field(init=False, default=0)

class Typed(Saga[Data], name="typed"):
    start, end = State(initial=True), State(final=True)
    go = step(start.to(end), at="p", pivot=True, send=lambda data: (data.a, f"{data.d!r}"))
"""
WRITE_JSON = """
from sagafsm.cli.targets import load_sagas
from sagafsm.definition_json import to_json
print("[", ",".join(to_json(saga.definition) for saga in load_sagas(["definitions"])), "]")
"""


def test_json_of_release_0_1_0_gives_no_change_that_is_only_what_it_lacks(tmp_path):
    old = unpack(tmp_path / "release")
    write(old, {"definitions/typed.py": TYPES})
    released = subprocess.check_output([sys.executable, "-c", WRITE_JSON], cwd=old)
    assert all("details" not in saga["data"] for saga in json.loads(released))
    (tmp_path / "released.json").write_bytes(released)
    write(tmp_path, {"app/typed.py": TYPES.replace("    n: int", "    n: str")})
    # Python would take the old bytecode for an edit of the same size within the same second.
    left_out = shutil.ignore_patterns("typed.py", "__pycache__")
    shutil.copytree(old / "definitions", tmp_path / "app", dirs_exist_ok=True, ignore=left_out)
    text = cli("diff", "released.json", "app", cwd=tmp_path).stdout
    assert re.findall("^  .*", text, re.M) == ["  ! UNSAFE field Inner.n: type int → str"]
    assert "released.json has no code, so these were not compared" in text
    assert "released.json was written by sagafsm 0.1.0, so these were not compared" in text
    assert re.search("says too little about a type.*Model.colour.* in typed", text)


@pytest.mark.parametrize(
    ("before", "after", "line"),
    [
        (30, 3, "- `expire`: after 30 days → 3 days"),
        (None, 3, "- saga: added"),
        (30, None, "- **Unsafe:** saga: removed"),
    ],
)
def test_the_recipe_puts_the_diff_in_the_summary_of_a_job(tmp_path, before, after, line):
    def lay_out(days):
        shutil.rmtree(tmp_path / "repo" / "sagas", ignore_errors=True)
        write(tmp_path / "repo", {"README": str(days)})
        if days:
            checkout(tmp_path / "repo", days, *layout)

    def shell(script, **variables):
        options = {"cwd": tmp_path / "repo", "env": environment(**variables), "check": True}
        subprocess.run(["bash", "-eo", "pipefail", "-c", script], capture_output=True, **options)

    program("git", "git")
    layout = "sagas/order.py", "shared/rules.py", "from shared import rules"
    git = "git -c user.name=test -c user.email=test@example.invalid -c commit.gpgsign=false"
    lay_out(before)
    shell(f"git init -qb main && git add . && {git} commit -qm base && git checkout -qb edit")
    lay_out(after)
    # GitHub checks out the merge of the pull request into its base, with the depth that is asked.
    shell(f"git add . && {git} commit -qm edit")
    shell(f"git checkout -q main && {git} merge -q --no-ff -m m edit")
    page = (ROOT / "docs" / "reviewing.md").read_text()
    [job] = yaml.safe_load(re.search("```yaml.*\n([^`]*)```", page)[1])["jobs"].values()
    depth = job["steps"][0]["with"]["fetch-depth"]
    shell(f'git clone -q --depth {depth} "file://$PWD" ../clone')
    summary = tmp_path / "summary.md"
    script = f"cd ../clone\n{job['steps'][-1]['run']}"
    shell(script, RUNNER_TEMP=tmp_path / "temp", GITHUB_STEP_SUMMARY=summary)
    assert line in summary.read_text()
    assert "```mermaid" in summary.read_text()


def test_the_picture_in_the_readme_is_of_the_diff_beside_it(tmp_path):
    shutil.copytree(DEFINITIONS, tmp_path / "definitions")
    commands = re.search(
        r"^\$ (sed .*(?:\n .*)*)\n\$ (sagafsm diff .*)", (ROOT / "README.md").read_text(), re.M
    )
    script = f"{commands[1]} && {commands[2]} -o diff.svg"
    subprocess.run(["bash", "-c", script], cwd=tmp_path, env=environment(), check=True)
    found, fresh = ROOT / "docs" / "images" / "diff.svg", tmp_path / "diff.svg"
    # Another Graphviz moves things about, so only the words are compared.
    texts = [sorted(re.findall(">([^<>]+)</text>", each.read_text())) for each in (found, fresh)]
    assert texts[0] == texts[1] != [], "run `make docs`"
