"""Loads the two sides of `sagafsm diff`.

Each side's code is imported in a process of its own. Two checkouts have modules of the same names,
and libraries such as Django and SQLAlchemy refuse to meet a class twice.
"""

import contextlib
import multiprocessing
import os
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from pathlib import Path

from sagafsm.cli.released import read_released, released_files
from sagafsm.cli.targets import NoSaga, expanded, load_apps, saga_files, split_target
from sagafsm.comparison.sagas import Release
from sagafsm.comparison.snapshots import snapshot
from sagafsm.definition import Definition
from sagafsm.errors import SagaError


def load_sides(old: str, new: str) -> tuple[Release, Release]:
    """One side may be a folder with no saga, as before the first is added or after the last."""
    with _one_hash_seed(), contextlib.ExitStack() as stack:
        first, second = _begin(stack, old, new), _begin(stack, new, old)
        sides = Release(old, first()), Release(new, second())
    if not any(side.sagas for side in sides):
        raise NoSaga(f"Neither {old} nor {new} holds a saga: a subclass of Saga[...].")
    return sides


@contextlib.contextmanager
def _one_hash_seed() -> Iterator[None]:
    """Gives the processes that start meanwhile one order for sets, and for lists made from them."""
    earlier = os.environ.get("PYTHONHASHSEED")
    os.environ["PYTHONHASHSEED"] = "0"
    try:
        yield
    finally:
        del os.environ["PYTHONHASHSEED"]
        if earlier is not None:
            os.environ["PYTHONHASHSEED"] = earlier


def _begin(stack: contextlib.ExitStack, target: str, other: str) -> Callable[[], list[Definition]]:
    """Begin to load a side. The function that it gives waits for the sagas."""
    path, wanted = _place(target), split_target(target)[1]
    if _is_released(path):
        return lambda: _released(path, wanted)
    pool = stack.enter_context(ProcessPoolExecutor(1, multiprocessing.get_context("spawn")))
    future = pool.submit(_snapshots, target, _own_folders(path, _place(other)))

    def result() -> list[Definition]:
        try:
            return future.result()
        except BrokenExecutor:
            raise SagaError(f"{target} cannot be imported: it ended the process.") from None

    return result


def _place(target: str) -> Path:
    return Path(split_target(os.path.expanduser(target))[0])


def _is_released(path: Path) -> bool:
    if os.path.isdir(path):
        return any(path.glob("*.json")) and not any(saga_files(path))
    return os.path.exists(path) and path.suffix.lower() != ".py"


def _released(path: Path, wanted: str) -> list[Definition]:
    sagas = [saga for file in released_files(path) for saga in read_released(file)]
    family = [member for each in sagas for member in each.family()]
    if not (found := [each for each in family if wanted in ("", each.name)]):
        names = ", ".join(sorted({each.name for each in family}))
        raise SagaError(f"{path} has no saga {wanted}; it has {names}.")
    return found


def _own_folders(path: Path, other: Path) -> list[str]:
    """The folders in which a side must find its imports, before it finds the other side's.

    Where the two paths stop being alike, seen from their ends, are the roots of two checkouts:
    `base/app/sagas` and `app/sagas` have the roots `base` and the current folder. What Python
    would look for under the other root is first looked for under this one.
    """
    if not os.path.exists(path):
        return []
    root = path.resolve()
    # A module's name stands for its path from the current folder.
    twin = other if os.path.exists(other) else Path(*str(other).split("."))
    twin = twin.resolve()
    while (
        root != twin
        and root.name
        and root.name.removesuffix(".py") == twin.name.removesuffix(".py")
    ):
        root, twin = root.parent, twin.parent
    searched = (Path(each).resolve() for each in [str(twin), str(twin / "src"), *sys.path])
    folders = (
        root / each.relative_to(twin)
        for each in searched
        if each.is_relative_to(twin) and "site-packages" not in each.parts
    )
    return [str(each) for each in folders if each.is_dir() and not (each / "__init__.py").exists()]


def _snapshots(target: str, own_folders: list[str]) -> list[Definition]:
    """The sagas of a target. This runs in the side's own process."""
    # Cached bytecode would hide a second edit of the same length within a second.
    sys.dont_write_bytecode = True
    sys.stdout = sys.stderr
    sys.path[:0] = [*own_folders, os.getcwd()]
    try:
        apps = [app for each in expanded([target]) for app in load_apps(each)]
    except NoSaga:
        if not _place(target).is_dir():  # A file without a saga is more likely the wrong file.
            raise
        apps = []
    modules = {saga: app.module.__name__ for app in apps for saga in app.sagas}
    return [snapshot(saga.definition, module) for saga, module in modules.items()]
