"""Checks who may import what: the layers in pyproject.toml, and that the core is pure.

Run it from the project's root. It checks a copy of the source that is laid out as it is installed,
because import-linter cannot see that the folder `renderers` is the package `sagafsm.renderers`.
"""

import ast
import shutil
import subprocess
import sys
import tempfile
import tomllib
from collections.abc import Iterator
from pathlib import Path

import grimp

CORE = "sagafsm.core"
# These need no import, and reach the outside world or load code that could.
IMPURE_BUILTINS = {"open", "print", "input", "breakpoint", "eval", "exec", "__import__"}
CLOCK_METHODS = {"now", "utcnow", "today"}


def main() -> int:
    settings = tomllib.loads(Path("pyproject.toml").read_text(encoding="utf-8"))
    with tempfile.TemporaryDirectory() as folder:
        for package, source in settings["tool"]["setuptools"]["package-dir"].items():
            target = Path(folder, *package.split("."))
            shutil.copytree(source, target, ignore=shutil.ignore_patterns("__pycache__"))
        shutil.copy("pyproject.toml", folder)
        linter = "from importlinter.cli import lint_imports_command; lint_imports_command()"
        layers = subprocess.run([sys.executable, "-c", linter], cwd=folder)
        problems = list(impurities(Path(folder), settings["tool"]["pure-core"]))
    print(f"The core has no I/O, clock or randomness: {'BROKEN' if problems else 'KEPT'}")
    for problem in problems:
        print(f"- {problem}")
    return 1 if problems or layers.returncode else 0


def impurities(root: Path, allowed: dict[str, list[str]]) -> Iterator[str]:
    """What the core uses and may not, in its own modules or in any that it comes to import."""
    sys.path.insert(0, str(root))
    graph = grimp.build_graph("sagafsm", cache_dir=None)
    core = {CORE, *graph.find_descendants(CORE)}
    below = graph.find_upstream_modules(CORE, as_package=True)
    for module in sorted(core | below):
        names = allowed["core"] if module in core else allowed["core"] + allowed["below"]
        path = root.joinpath(*module.split("."))
        file = path / "__init__.py" if path.is_dir() else path.with_suffix(".py")
        where = module if module in core else f"{module}, which the core imports,"
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                for name in imported_names(node):
                    if not is_within(name, ["sagafsm", *names]):
                        yield (
                            f"{where} imports {name} on line {node.lineno}. If that is pure, "
                            "add it to [tool.pure-core] in pyproject.toml."
                        )
            elif isinstance(node, ast.expr) and is_impure(node):
                yield f"{where} uses {ast.unparse(node)} on line {node.lineno}."


def imported_names(node: ast.Import | ast.ImportFrom) -> list[str]:
    """The full dotted names. Relative imports are left out, as they stay inside the package."""
    if isinstance(node, ast.Import):
        return [alias.name for alias in node.names]
    return [] if node.level else [f"{node.module}.{alias.name}" for alias in node.names]


def is_within(name: str, allowed: list[str]) -> bool:
    return any(name == each or name.startswith(f"{each}.") for each in allowed)


def is_impure(node: ast.expr) -> bool:
    """Whether the expression calls a built-in that does I/O, or reads the clock."""
    match node:
        case ast.Call(func=ast.Name(id=name)):
            return name in IMPURE_BUILTINS
        case ast.Call(func=ast.Attribute(attr=method)):
            return method in CLOCK_METHODS
        case ast.Attribute(value=ast.Name(id="datetime" | "date"), attr=method):
            return method in CLOCK_METHODS
    return False


if __name__ == "__main__":
    sys.exit(main())
