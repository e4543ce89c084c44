"""Findings for people, programs, GitHub's annotations and code scanning."""

import hashlib
import json
import os
import re
from collections.abc import Callable
from importlib import metadata
from pathlib import Path
from urllib.parse import quote

import attrs

from sagafsm import limits
from sagafsm.validation.findings import ERRORS, WARNINGS, Finding


def _relative(finding: Finding, start: Path | None = None) -> Finding:
    """The finding with its path from `start`, or from the working directory."""
    file, start = Path(finding.file).resolve(), (start or Path.cwd()).resolve()
    shown = file.relative_to(start) if file.is_relative_to(start) else file
    return attrs.evolve(finding, file=shown.as_posix(), line=max(finding.line, 1))


def _in_repository(finding: Finding) -> Finding:
    """The finding with its path from the repository's root, by which GitHub finds the file."""
    file = Path(finding.file).resolve()
    folders = [file, *file.parents]
    roots = [folder for folder in folders if os.path.exists(folder / ".git")]
    # The workspace is the root even above a submodule, and in a checkout that has no .git.
    workspace = os.environ.get("GITHUB_WORKSPACE")
    if workspace and Path(workspace).resolve() in (roots or folders):
        return _relative(finding, Path(workspace))
    return _relative(finding, roots[0] if roots else None)


def _counted(count: int, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count} {noun}s"


def _summary(findings: list[Finding], sagas: int) -> str:
    errors = sum(each.severity == "error" for each in findings)
    warnings = len(findings) - errors
    checked = _counted(sagas, "saga")
    return f"Checked {checked}: {_counted(errors, 'error')}, {_counted(warnings, 'warning')}."


def _text(findings: list[Finding], sagas: int) -> str:
    lines = [limits.printable(str(_relative(each))) for each in findings]
    return "\n".join([*lines, _summary(findings, sagas)])


def _json(findings: list[Finding], sagas: int) -> str:
    return json.dumps([attrs.asdict(_relative(each)) for each in findings], indent=2)


def _github(findings: list[Finding], sagas: int) -> str:
    """Workflow commands, which GitHub Actions shows as annotations."""

    def escaped(text: str, special: str) -> str:
        return re.sub(f"[%\r\n{special}]", lambda match: f"%{ord(match[0]):02X}", text)

    lines = [
        f"::{each.severity} file={escaped(each.file, ':,')},line={each.line},title={each.code}"
        f"::{escaped(each.message, '')}"
        for each in map(_in_repository, findings)
    ]
    return "\n".join([*map(limits.printable, lines), _summary(findings, sagas)])


def _sarif(findings: list[Finding], sagas: int) -> str:
    """A SARIF 2.1.0 document, for code scanning."""
    rules = [
        {
            "id": code,
            "shortDescription": {"text": text},
            "fullDescription": {"text": text},
            "help": {"text": f"{text} Each finding ends with its fix."},
            "defaultConfiguration": {"level": "warning" if code in WARNINGS else "error"},
        }
        for code, text in (ERRORS | WARNINGS).items()
    ]
    results = [
        {
            "ruleId": each.code,
            "level": each.severity,
            "message": {"text": each.message},
            "locations": [
                {
                    "physicalLocation": {
                        "artifactLocation": {"uri": quote(each.file)},
                        "region": {"startLine": each.line},
                    }
                }
            ],
            "partialFingerprints": {
                "sagafsm/v1": hashlib.sha256(each.message.encode()).hexdigest()
            },
        }
        for each in map(_in_repository, findings)
    ]
    driver = {"name": "sagafsm", "version": metadata.version("sagafsm"), "rules": rules}
    document = {
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{"tool": {"driver": driver}, "results": results}],
    }
    return json.dumps(document, indent=2)


FORMATS: dict[str, Callable[[list[Finding], int], str]] = {
    "text": _text,
    "json": _json,
    "github": _github,
    "sarif": _sarif,
}
