import re
import runpy
from pathlib import Path

import pytest

import tfprof_polars as tp

ROOT = Path(__file__).parent.parent


def blocks(page, language):
    found = re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(encoding="utf-8"), re.DOTALL)
    assert found
    return found


@pytest.mark.parametrize("page", ["tables.md", "commands.md"])
def test_generated_pages_have_not_drifted(page):
    expected = runpy.run_path(str(ROOT / "docs/generate.py"))["PAGES"][page]()
    assert (ROOT / "docs" / page).read_text(encoding="utf-8").split() == expected.split(), "run python docs/generate.py"


@pytest.mark.parametrize("query", blocks("cookbook.md", "sql"), ids=lambda query: query[7:40])
def test_the_cookbook(recordings, query):
    assert recordings.sql(query).height > 0


def test_the_export_recipes(recordings, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    recordings.export("lake", tables="summaries")
    assert [tp.load("lake").sql(query).height for query in blocks("export.md", "sql")] == [6, 10]
    imports, _, reads = blocks("export.md", "python")[0].partition("\n\n")
    exec(imports, names := {})
    assert [len(eval(line, names)) for line in reads.splitlines()] == [6, 6, 6]


def test_the_python_page(monkeypatch, capsys):
    monkeypatch.chdir(ROOT)
    exec(blocks("python.md", "python")[0], {})
    assert "2 nodes observed" in capsys.readouterr().out
    page = (ROOT / "docs/python.md").read_text(encoding="utf-8")
    assert [name for name in (*tp.__all__, *tp.metrics.__all__, *tp.vocabulary.__all__) if f"`{name}" not in page] == []


def test_links_lead_somewhere():
    for page in (ROOT / "README.md", *ROOT.glob("docs/*.md")):
        targets = re.findall(r"\]\(([^#):]+)[#)]", page.read_text(encoding="utf-8"))
        assert [target for target in targets if not (page.parent / target).exists()] == []
