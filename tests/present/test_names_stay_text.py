import csv
import io

import pytest
from builder import Space

NAMES = ["\x1b[2J\x9b31m", "[bold]x[/bold] :smile:", "=1+cmd", "a|b <img src=x>", "'; drop table ops; --", "a\nb\tc"]


@pytest.fixture(scope="module")
def hostile(tmp_path_factory):
    space = Space(errors=NAMES)
    stream = space.stream()
    for place, name in enumerate(NAMES):
        stream.event(name, place, 1)
    return space.write(tmp_path_factory.mktemp("names") / "\x1b[31m'[red].xplane.pb")


@pytest.mark.parametrize("command", ["summary", "ops", "steps", "input", "nodes", "advise"])
def test_no_escape_reaches_the_terminal(tfprof, hostile, command):
    for output_format in ("table", "csv", "json", "markdown"):
        result = tfprof(command, hostile, "--format", output_format)
        assert result.code == 0
        assert not {"\x1b", "\x9b"} & set(result.out + result.err)


def test_markup_is_shown_as_written_and_json_is_exact(tfprof, hostile):
    assert "[bold]x[/bold] :smile:" in tfprof("ops", hostile).out
    assert r"a\|b \<img src=x\>" in tfprof("ops", hostile, "--format", "markdown").out
    assert {row["name"] for row in tfprof("ops", hostile, "--no-idle", "--format", "json").json} == set(NAMES)


def test_csv_text_is_no_formula_and_numbers_stay_numbers(tfprof, hostile):
    query = """select name as "=head", -1 as n, '-7' as id from ops where name like '=%'"""
    table = tfprof("sql", hostile, "-c", query, "--format", "csv").out
    assert list(csv.reader(io.StringIO(table))) == [["'=head", "n", "id"], ["'=1+cmd", "-1", "-7"]]
