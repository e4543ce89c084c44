"""Finds sagas and apps: a file, a folder or a module, each with an optional `:ClassName`."""

import contextlib
import glob
import importlib
import importlib.machinery
import importlib.util
import os
import re
import sys
import traceback
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Mapping
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

import attrs

from sagafsm.definition.throttle import unthrottled
from sagafsm.dsl.notation import porting_advice
from sagafsm.dsl.saga import Saga, is_saga
from sagafsm.errors import DefinitionError, SagaError
from sagafsm.transports.protocol import is_remote

if TYPE_CHECKING:
    from sagafsm.runtime.resources import Participants

SagaClass = type[Saga[Any]]
_Opening = Callable[[], contextlib.AbstractAsyncContextManager[Mapping[str, object]]]
_MENTIONS_AN_APP = re.compile(rb"Saga\[|\(Saga|\n(?:async )?(?:def )?participants")
_PASSWORD = re.compile(r"(?i)(?<=://)\S*(?=@)|(?<=password=)(?:'[^']*'|[^\s&]+)")
"""The user and password of a URL or a connection string, in an error's message."""
_SKIPPED_FOLDERS = ("node_modules", "site-packages", "__pycache__", "build", "dist", "tests")


class NoSaga(SagaError):
    """A target that can be imported, and holds no saga."""


@attrs.frozen
class App:
    """A module, and the sagas in it that the target names."""

    module: ModuleType
    sagas: list[SagaClass]

    @property
    def participants(self) -> Mapping[str, object] | None:
        """Its `participants`, if they can be known without calling a function."""
        found = getattr(self.module, "participants", None)
        return found if isinstance(found, Mapping) else None

    def has(self, name: str) -> bool:
        """Whether its `participants` or `handlers` is a mapping or a function."""
        found = getattr(self.module, name, None)
        return isinstance(found, Mapping) or callable(found)

    def required_participants(self) -> "Participants":
        if not self.has("participants"):
            raise SagaError(
                f"{self.module.__name__} has no `participants`. Add a mapping from each "
                'participant\'s name to its handlers or URL: participants = {"payments": ...}'
            )
        return self._source("participants")

    def handlers_of(self, name: str) -> object:
        """The handlers of one participant or, if they need the app's resources, a function.

        `handlers` comes first. It is for an app whose `participants` are the URLs that its runner
        needs. A function is called only if the mappings do not have the handlers.
        """
        sources = [self._source(each) for each in ("participants", "handlers") if self.has(each)]
        known: dict[str, object] = {}
        for mapping in sources:
            known |= mapping if isinstance(mapping, Mapping) else {}
        functions = [each for each in sources if not isinstance(each, Mapping)]
        if not functions or _serves(known, name):
            return self._served(known, name)

        @contextlib.asynccontextmanager
        async def handlers() -> AsyncIterator[object]:
            async with contextlib.AsyncExitStack() as stack:
                found = known
                while functions and not _serves(found, name):
                    found = {**found, **await stack.enter_async_context(functions.pop()())}
                yield self._served(found, name)

        return handlers

    def _served(self, known: Mapping[str, object], name: str) -> object:
        app, fix = self.module.__name__, f'handlers = {{"{name}": ...}}'
        if name not in known:
            hint = f"it has {', '.join(sorted(known))}." if known else f"add {fix}"
            raise SagaError(f"{app} has no participant '{name}'; {hint}")
        if not _serves(known, name):
            raise SagaError(
                f"In {app}, '{name}' is a URL or a transport. Add the object that serves it: {fix}"
            )
        return known[name]

    def _source(self, name: str) -> "Mapping[str, object] | _Opening":
        """The app's mapping, or its function with errors that a command can show."""
        found = getattr(self.module, name)
        if isinstance(found, Mapping):
            return found
        from sagafsm.runtime.resources import enter_participants

        @contextlib.asynccontextmanager
        async def opening() -> AsyncIterator[Mapping[str, object]]:
            with self._explaining(name):
                async with contextlib.AsyncExitStack() as stack:
                    yield await enter_participants(stack, found)

        return opening

    @contextlib.contextmanager
    def _explaining(self, name: str) -> Iterator[None]:
        try:
            yield
        except SagaError:
            raise
        except (Exception, SystemExit) as error:
            raise DefinitionError(
                f"In {self.module.__name__}, {name}() failed: {_explained(error)}"
            ) from None

    def only_saga(self) -> SagaClass:
        """The one saga that is not another's child, in its latest version."""
        below = {id(each) for saga in self.sagas for each in saga.definition.family()[1:]}
        roots = [saga for saga in self.sagas if id(saga.definition) not in below]
        if len({saga.definition.name for saga in roots}) > 1:
            names = ", ".join(saga.__name__ for saga in roots)
            raise SagaError(f"There are several sagas ({names}); pick one with TARGET:ClassName.")
        return max(roots, key=lambda saga: saga.definition.version)


def _serves(known: Mapping[str, object], name: str) -> bool:
    return name in known and not is_remote(unthrottled(known[name]))


def expanded(targets: Iterable[str]) -> list[str]:
    """With `~` and patterns such as `docs/*.md` filled in, which Windows' shells leave as typed."""
    found: list[str] = []
    for target in map(os.path.expanduser, targets):
        matches = [] if os.path.exists(target) else sorted(glob.glob(target, recursive=True))
        found += matches or [target]
    return found


def split_target(target: str) -> tuple[str, str]:
    """The file, folder or module, and the name after its colon, if it has one."""
    place, colon, wanted = target.rpartition(":")
    if not colon or not wanted.isidentifier() or os.path.exists(target):
        return target, ""
    return place, wanted


def load_apps(target: str) -> list[App]:
    """An app for each module of the target that holds a saga. It raises if there is none."""
    place, wanted = split_target(target)
    # What a module prints as it loads must not end up in a diagram or in JSON.
    with contextlib.redirect_stdout(sys.stderr):
        apps = [App(module, _sagas_in(module)) for module in modules_of(place)]
    names = sorted({saga.__name__ for app in apps for saga in app.sagas})
    if not names:
        advice = porting_advice(value for app in apps for value in vars(app.module).values())
        raise NoSaga(f"{place} holds no saga: no class there is a subclass of Saga[...].{advice}")
    if wanted:
        advice = porting_advice(vars(app.module).get(wanted) for app in apps)
        apps = [
            App(app.module, [s for s in app.sagas if wanted in (s.__name__, s.definition.name)])
            for app in apps
        ]
        if not any(app.sagas for app in apps):
            raise SagaError(f"{place} has no saga {wanted}; it has {', '.join(names)}.{advice}")
    return [app for app in apps if app.sagas]


def load_app(target: str) -> App:
    """The target's only app. Modules with `participants` are preferred to those without."""
    apps = load_apps(target)
    runnable = [app for app in apps if app.has("participants")] or apps
    if len(runnable) > 1:
        names = ", ".join(app.module.__name__ for app in runnable)
        raise SagaError(f"{target} holds several apps ({names}); name one file.")
    return runnable[0]


def load_sagas(targets: Iterable[str]) -> list[SagaClass]:
    """The targets' sagas, each once, however many modules import it."""
    found = (saga for target in targets for app in load_apps(target) for saga in app.sagas)
    return list(dict.fromkeys(found))


def _sagas_in(module: ModuleType) -> list[SagaClass]:
    listed = getattr(module, "sagas", ())
    values = [*vars(module).values(), *(listed if isinstance(listed, list | tuple) else ())]
    return list(dict.fromkeys(value for value in values if is_saga(value)))


def modules_of(place: str) -> Iterator[ModuleType]:
    """Import a file, a module, or the files of a folder that seem to hold a saga or an app."""
    path = Path(place := os.path.expanduser(place))
    if os.getcwd() not in sys.path:
        sys.path.insert(0, os.getcwd())
    if os.path.isdir(place):
        yield from map(_import_file, saga_files(path))
    elif os.path.isfile(place):
        if path.suffix.lower() != ".py":
            raise SagaError(f"{place} is not a Python file; name a .py file, a folder or a module.")
        yield _import_file(path)
    elif all(map(str.isidentifier, place.split("."))) and not place.endswith(".py"):
        yield _import(place, place)
    else:
        raise _missing(place)


def saga_files(folder: Path) -> Iterator[Path]:
    """The files that mention a saga or participants.

    Importing runs a file, so scripts, tests and virtual environments are left alone.
    """
    for parent, folders, files in os.walk(folder):
        folders[:] = sorted(
            name
            for name in folders
            if not name.startswith(".")
            and name not in _SKIPPED_FOLDERS
            and not os.path.exists(os.path.join(parent, name, "pyvenv.cfg"))
        )
        for name in sorted(files):
            is_code = name.endswith(".py") and not name.startswith((".", "test_", "__main__"))
            if is_code and os.path.isfile(file := Path(parent, name)):
                # Without its zero bytes, so that a UTF-16 file is reported and not passed over.
                text = file.read_bytes().replace(b"\0", b"")
                if _MENTIONS_AN_APP.search(text):
                    yield file


def _import_file(path: Path) -> ModuleType:
    """Import a file, under its usual name if that is free, so that other modules share it."""
    file = path.resolve()
    root = file.parent
    parts = [] if file.stem == "__init__" else [file.stem]
    while (root / "__init__.py").exists():
        root, parts = root.parent, [root.name, *parts]
    if str(root) not in sys.path:
        sys.path.insert(0, str(root))
    for module in list(sys.modules.values()):
        if module and vars(module).get("__file__") == str(file):
            return module
    name = ".".join(parts)
    if len(parts) > 1 and all(map(str.isidentifier, parts)):
        module = _import(name, str(path))
        if Path(module.__file__ or "").resolve() == file:
            return module
    while name in sys.modules or name in sys.stdlib_module_names:
        name += "_"
    return _import(name, str(path), file)


def _import(name: str, shown: str, file: Path | None = None) -> ModuleType:
    try:
        if file is None:
            return importlib.import_module(name)
        loader = importlib.machinery.SourceFileLoader(name, str(file))
        spec = importlib.util.spec_from_file_location(name, file, loader=loader)
        assert spec is not None
        module = sys.modules[name] = importlib.util.module_from_spec(spec)
        loader.exec_module(module)
    except (Exception, SystemExit) as error:
        sys.modules.pop(name, None)
        if isinstance(error, ModuleNotFoundError) and f"{name}.".startswith(f"{error.name}."):
            raise _missing(shown) from None
        raise SagaError(f"{shown} cannot be imported: {_explained(error)}") from None
    return module


def _explained(error: BaseException) -> str:
    """An error of the app's start, with the last line of the user's own code that led to it."""
    if isinstance(error, SyntaxError | ValueError) and "null bytes" in str(error):
        return "it holds zero bytes, as UTF-16 does; save it as UTF-8."
    own = str(Path(__file__).parent.parent)
    frames = [
        frame
        for frame in traceback.extract_tb(error.__traceback__)
        if not frame.filename.startswith(("<", own, sys.prefix, sys.base_prefix))
    ]
    where = f" ({frames[-1].filename}, line {frames[-1].lineno})" if frames else ""
    return f"{type(error).__name__}: {_PASSWORD.sub('***', str(error))}{where}"


def _missing(place: str) -> SagaError:
    return SagaError(f"There is no file, folder or module {place}.")
