"""`sagafsm check`: validates sagas, and compares them with a release or a live store."""

import sys
from collections.abc import Iterator
from pathlib import Path

import click

from sagafsm.cli import finding_formats
from sagafsm.cli.released import read_released, released_files
from sagafsm.cli.targets import expanded, load_apps
from sagafsm.definition import Definition
from sagafsm.validation import Finding, check
from sagafsm.validation.changes import breaking_changes, dropped
from sagafsm.validation.findings import WARNINGS, finding

Definitions = dict[tuple[str, int], Definition]
"""By name and version."""


@click.command("check")
@click.argument("targets", nargs=-1, required=True, metavar="TARGET...")
@click.option(
    "-f", "--format", "form", type=click.Choice(list(finding_formats.FORMATS)), default="text"
)
@click.option("--json", "as_json", is_flag=True, help="The same as --format json.")
@click.option("--strict", is_flag=True, help="Fail on warnings too.")
@click.option("--choreography", is_flag=True, help="Refuse what needs a coordinator.")
@click.option(
    "--ignore",
    multiple=True,
    type=click.Choice(list(WARNINGS)),
    metavar="CODE",
    help="Silence a warning.",
)
@click.option(
    "--against",
    multiple=True,
    type=click.Path(exists=True, path_type=Path),
    help="Compare with released definitions: a file or folder from `render -f json`.",
)
@click.option("--store", metavar="PATH_OR_URL", help="Compare with this store's live instances.")
def check_command(
    targets: tuple[str, ...],
    form: str,
    as_json: bool,
    strict: bool,
    choreography: bool,
    ignore: tuple[str, ...],
    against: tuple[Path, ...],
    store: str | None,
) -> None:
    """Validate sagas, and an app's handlers with them.

    TARGET is a file, a folder or a module, or one of these with :ClassName.
    """
    findings: list[Finding] = []
    definitions: Definitions = {}
    for app in (app for target in expanded(targets) for app in load_apps(target)):
        for saga in app.sagas:
            findings += check(saga, app.participants, choreography=choreography, beside=app.sagas)
            definitions |= {(each.name, each.version): each for each in saga.definition.family()}
    for path in against:
        findings += _against_release(path, definitions)
    if store is not None:
        from sagafsm.cli.check_store import against_store  # Only this needs the stores.

        findings += against_store(store, definitions)
    findings = [each for each in dict.fromkeys(findings) if each.code not in ignore]
    click.echo(finding_formats.FORMATS["json" if as_json else form](findings, len(definitions)))
    has_failed = any(strict or each.severity == "error" for each in findings)
    sys.exit(1 if has_failed else 0)


def _against_release(path: Path, definitions: Definitions) -> Iterator[Finding]:
    """The changes that would strand instances of the definitions in a JSON file or folder."""
    for file in released_files(path):
        for old in (member for each in read_released(file) for member in each.family()):
            if new := definitions.get((old.name, old.version)):
                yield from (finding(new, flaw) for flaw in breaking_changes(old, new))
            else:
                yield dropped(old.name, old.version, "was released", definitions, str(file))
