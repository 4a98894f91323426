"""The size of a large capture's report and timeline, and how soon the report is ready to use in Chromium."""

import argparse
import shutil
import statistics
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright
from timing import TFPROF, measure

QUIET = ["gpu", "quic", "background-networking", "component-update", "sync"]
# The first chart has its bars, and the browser has painted them and is free to answer again.
WHEN_READY = """() => new Promise(function look(resolve) {
    if (!document.querySelector(".js-plotly-plot .point")) return requestAnimationFrame(() => look(resolve));
    requestAnimationFrame(() => requestIdleCallback(() => resolve(performance.now() / 1000)));
})"""


def seconds_until_ready(page_path: Path) -> float:
    with sync_playwright() as playwright:
        options = ["--no-first-run", *(f"--disable-{one}" for one in QUIET)]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=options)
        page = browser.new_page(viewport={"width": 1280, "height": 1000})
        page.wait_for_timeout(2000)  # The browser is still starting, which is no cost of the page.
        page.goto(page_path.as_uri())
        return page.evaluate(WHEN_READY)


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("profile", type=Path)
profile = parser.parse_args().profile.resolve()
with tempfile.TemporaryDirectory() as scratch:
    for name, command in {"report.html": ["report"], "two-steps.json.gz": ["timeline", "--steps", "100:102"]}.items():
        cost = measure([TFPROF, *command, profile, "-o", name], Path(scratch))
        print(f"{name}: {Path(scratch, name).stat().st_size / 1e6:.2f} MB, written in {cost}", flush=True)
    ready = statistics.median(seconds_until_ready(Path(scratch, "report.html")) for _ in range(5))
    print(f"The report is ready {ready:.2f} s after it is opened.")
