"""Lets type checkers find an editable install. Every other setting is in pyproject.toml.

Because `renderers/` installs under another name, setuptools serves an editable install through an
import hook, and type checkers do not run hooks. They do search `sys.path` for `sagafsm-stubs`, so
an editable install also puts links of that name on the path. Python never imports from them.
"""

from pathlib import Path

from setuptools import setup
from setuptools.command.build_py import build_py

ROOT = Path(__file__).resolve().parent


class BuildWithLinksForTypeCheckers(build_py):
    def run(self):
        super().run()
        if not self.editable_mode:
            return
        try:
            folders = make_links()
        except OSError as error:  # Windows allows links only in its developer mode.
            self.warn(f"For type checkers, add --config-settings editable_mode=strict ({error}).")
            return
        site_packages = Path(self.get_finalized_command("install").install_lib)
        lines = "".join(f"{folder}\n" for folder in folders)
        (site_packages / "sagafsm-types.pth").write_text(lines, encoding="locale")


def make_links():
    """Return the folders to put on the path. mypy merges the stub packages that they hold."""
    whole, additions = ROOT / "build" / "types" / "whole", ROOT / "build" / "types" / "additions"
    links = {
        whole / "sagafsm-stubs": ROOT / "sagafsm",
        # At the top of a stub package mypy accepts only a .pyi file. Below it, .py files will do.
        additions / "sagafsm-stubs" / "__init__.pyi": ROOT / "sagafsm" / "__init__.py",
        additions / "sagafsm-stubs" / "renderers": ROOT / "renderers",
    }
    for link, source in links.items():
        link.parent.mkdir(parents=True, exist_ok=True)
        link.unlink(missing_ok=True)
        link.symlink_to(source, target_is_directory=source.is_dir())
    return whole, additions


setup(cmdclass={"build_py": BuildWithLinksForTypeCheckers})
