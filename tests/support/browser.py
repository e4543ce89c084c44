"""Debian's Chromium, driven by Playwright, and the real Mermaid inside it."""

import contextlib
import fcntl
import subprocess

import pytest

from tests.support.helpers import ROOT
from tests.support.servers import program

MERMAID = ROOT / "tests" / "mermaid"
_FEATURES_OFF = (
    # The address bar's pop-ups cost a second of CPU for each window.
    "WebUIOmniboxPopup",
    "WebUIOmniboxAimPopup",
    "RenderDocument",  # It builds a new frame for each navigation.
    # This list replaces Playwright's own. So it repeats what would reach for the network,
    *("AimEnabled", "MediaRouter", "NetworkTimeServiceQuerying", "OptimizationHints"),
    *("HttpsUpgrades", "HttpsFirstBalancedModeAutoEnable", "LensOverlay", "PreconnectToSearch"),
    # and what would get in the way of driving a page.
    *("AvoidUnnecessaryBeforeUnloadCheckSync", "DestroyProfileOnBrowserClose", "PaintHolding"),
    *("AvoidCorsURLLoaderRestartOnRedirect", "ThirdPartyStoragePartitioning"),
)
_DRAW = """async text => {
  const { svg } = await mermaid.render("drawn" + (window.count = (window.count || 0) + 1), text);
  const holder = document.querySelector("#holder");
  holder.innerHTML = svg;
  holder.querySelectorAll("br").forEach(each => each.after(" "));
  const texts = selector => [...holder.querySelectorAll(selector)].map(each => each.textContent);
  return {
    texts: texts("foreignObject, text"),
    nodes: texts("g.node"),
    lines: [...holder.querySelectorAll(".edgePaths > path:not(.edge-thickness-invisible)")].map(
      path => Array.from({ length: 41 }, (_, n) => {
        const point = path.getPointAtLength(path.getTotalLength() * (n + 1) / 42);
        return [point.x, point.y];
      })
    ),
    width: holder.firstChild.viewBox.baseVal.width,
    elements: [...new Set([...holder.querySelectorAll("*")].map(each => each.localName))],
  };
}"""


@contextlib.contextmanager
def chromium():
    """Playwright runs an event loop in this thread, so leave the block before any async test."""
    sync_api = pytest.importorskip("playwright.sync_api", reason="pip install playwright")
    path = program("chromium", "chromium")
    with sync_api.sync_playwright() as playwright:
        flags = ["--disable-gpu", f"--disable-features={','.join(_FEATURES_OFF)}"]
        yield playwright.chromium.launch(executable_path=path, args=flags)


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


def mermaid_script():
    script = MERMAID / "node_modules" / "mermaid" / "dist" / "mermaid.min.js"
    with open(MERMAID / "package.json") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # Several test processes may get here at once.
        if not script.exists():
            npm = [program("npm", "npm"), "install", "--no-package-lock", "--ignore-scripts"]
            subprocess.run(npm, cwd=MERMAID, check=True, capture_output=True)
    return script


class Mermaid:
    """Draws on a page that is offline. A diagram that Mermaid refuses raises."""

    def __init__(self, browser, script=None, **settings):
        self.page = browser.new_page(offline=True, viewport={"width": 1400, "height": 900})
        self.page.set_content("<div id='holder'></div>")
        self.page.add_script_tag(path=script or mermaid_script())
        self.page.evaluate("s => mermaid.initialize({startOnLoad: false, ...s})", settings)

    def draw(self, text):
        return self.page.evaluate(_DRAW, text)


@pytest.fixture(scope="module")
def mermaid(browser):
    return Mermaid(browser)
