import os
import re
import shutil
import subprocess
from html.parser import HTMLParser

import pytest
from builder import DATA, tpu_op, training
from scenarios import gpu_training, tpu_training

HOSTILE = "<script>alert(1)</script>$x_{$"
BROWSER = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")


class Tags(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.names = []
        self.feed(page)

    def handle_starttag(self, tag, _attributes):
        self.names.append(tag)


@pytest.fixture
def report(tfprof, tmp_path):
    space = tpu_training(3)
    tpu_op(space.plane("/device:TPU:0").lines[2], HOSTILE, 400, 50, flops=9000, bytes_accessed=90)
    space.thread().event("MemoryAllocation", 1, 0, allocator_name=HOSTILE, bytes_allocated=5, bytes_available=95)
    space.write(tmp_path / "logs/<i>tpu.xplane.pb")
    gpu_training(3).write(tmp_path / "logs/gpu.xplane.pb")
    assert tfprof("report", tmp_path / "logs", DATA / "tf-input-bound", "-o", tmp_path / "r.html").code == 0
    return tmp_path / "r.html"


def test_the_report_is_whole_offline_and_escaped(report):
    page = report.read_text(encoding="utf-8")
    titles = [
        "Step time by run",
        "Input bound",
        "Advice",
        "Where each step goes",
        "Device activity",
        "Memory",
        "Roofline",
    ]
    assert [page.index(title) for title in titles] == sorted(page.index(title) for title in titles)
    assert "script" not in Tags(page).names
    assert "&lt;script&gt;" in page
    assert re.findall(r'(?:src|href)="(?!#)|url\((?!#)', page) == []


def test_its_size_does_not_grow_with_the_steps(tfprof, tmp_path):
    tfprof("report", training([10] * 5000).write(tmp_path / "h.xplane.pb"), "-o", tmp_path / "r.html")
    assert "each bar is the mean of 42" in (tmp_path / "r.html").read_text(encoding="utf-8")
    assert (tmp_path / "r.html").stat().st_size < 300_000


@pytest.mark.skipif(not BROWSER, reason="no browser is installed")
def test_a_browser_draws_the_charts_without_a_network(report, tmp_path):
    flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-sync"
    command = [BROWSER, *flags.split(), "--disable-component-update", "--host-resolver-rules=MAP * ~NOTFOUND"]
    command += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    command += [f"--user-data-dir={tmp_path / 'browser'}", "--dump-dom", report.as_uri()]
    tags = Tags(subprocess.run(command, capture_output=True, encoding="utf-8", check=True, timeout=120).stdout).names
    assert tags.count("svg") == 1 + 3 * 2 + 2  # The trend; steps and activity for each run; one memory and roofline.
    assert "script" not in tags
