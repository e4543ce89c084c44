"""Prints constraints for pip: the oldest version of each package that pyproject.toml allows."""

import re
import tomllib
from pathlib import Path

PYPROJECT = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())


def users_requirements():
    project = PYPROJECT["project"]
    extras = project["optional-dependencies"].values()
    return [*project["dependencies"], *(each for extra in extras for each in extra)]


def pin(requirement):
    """`name==version` for `name[extra]>=version`, or None if it has no lower bound."""
    match = re.match(r"([\w.-]+).*?>=([\d.]+)", requirement)
    return match and f"{match[1]}=={match[2]}"


if __name__ == "__main__":
    requirements = [*users_requirements(), *PYPROJECT["dependency-groups"]["test"]]
    print(*sorted(set(filter(None, map(pin, requirements)))), sep="\n")
