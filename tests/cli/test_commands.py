import codecs
import csv
import io
import os
import signal
import subprocess
import sys
import time

import pytest
from builder import DATA, Space, training
from scenarios import gpu_training, tpu_training

JAX, INPUT_BOUND = DATA / "jax-train", DATA / "tf-input-bound"
COMMAND = [sys.executable, "-P", "-m", "tfprof_polars"]
LONG_NAME = "model/" + "block/" * 40 + "MatMul"


@pytest.fixture(scope="module")
def everything(tmp_path_factory):
    folder = tmp_path_factory.mktemp("built")
    gpu_training(3).write(folder / "gpu.xplane.pb")
    tpu_training(3).write(folder / "tpu.xplane.pb")
    training([10], ops={f"{LONG_NAME}:MatMul": 1}).write(folder / "long.xplane.pb")
    empty = Space()
    empty.plane("/host:CPU")
    empty.write(folder / "eventless.xplane.pb")
    return folder


@pytest.mark.parametrize("command", ["summary", "ops", "steps", "input", "nodes", "advise"])
def test_every_command_in_every_format(tfprof, everything, command):
    sources = (everything, INPUT_BOUND, DATA / "tf-run-metadata")
    results = {name: tfprof(command, *sources, "--format", name) for name in ("table", "csv", "json", "markdown")}
    assert [result.code for result in results.values()] == [0] * 4
    count = len(results["json"].json)
    assert count == len(list(csv.DictReader(io.StringIO(results["csv"].out)))) > 0
    assert count == len(results["markdown"].out.splitlines()) - 2
    assert command == "nodes" or max(map(len, results["table"].out.splitlines())) <= 80


def test_the_summary_of_each_kind_of_run_is_one_screen(tfprof, everything):
    for source in (*everything.iterdir(), JAX, INPUT_BOUND):
        lines = tfprof("summary", source).out.splitlines()
        assert 3 < len(lines) <= 45
        assert max(map(len, lines)) <= 80
    screen = tfprof("summary", everything / "gpu.xplane.pb").out
    assert "100.0 us ± 0 over 3 steps" in screen
    assert "Input bound: 35.5%" in screen  # A wait of 30, a copy of 5, and its launch of 0.5.


def test_ops_with_and_without_idle(tfprof, tmp_path):
    space = Space()
    space.stream().event("k", 0, 5, tf_op="x/a:Add").event("k", 8, 2, tf_op="x/b:Mul")
    path = space.write(tmp_path / "h.xplane.pb")

    def shares(*options):
        return [(row["name"], round(row["percent"])) for row in tfprof("ops", path, "--format", "json", *options).json]

    assert shares() == [("x/a", 50), ("IDLE", 30), ("x/b", 20)]
    assert shares("--no-idle", "--by", "type") == [("Add", 71), ("Mul", 29)]
    assert shares("--by", "scope", "--top", 1) == [("x", 70)]
    assert shares("--by", "framework-op") == shares()
    assert shares("--by", "module") == [("(no module)", 70), ("IDLE", 30)]
    table = tfprof("ops", path, "--top", 1).out
    assert "idle for 30% of wall time" in table and "1 more, 28.6% together" in table
    assert "idle" not in tfprof("ops", path, "--no-idle").out


def test_long_names_are_shortened_only_in_the_terminal(tfprof, everything):
    assert "…" in tfprof("ops", everything / "long.xplane.pb").out
    assert LONG_NAME in tfprof("ops", everything / "long.xplane.pb", "--format", "csv").out


def test_steps_says_how_the_slowest_differs(tfprof, tmp_path):
    page = tfprof("steps", training([100, 300, 100], wait=10).write(tmp_path / "h.xplane.pb")).out
    assert "step 1 takes 200.0 us more than the median step 2: host compute +199.8 us" in " ".join(page.split())


def test_input_marks_the_bottleneck(tfprof):
    assert "└ Map  ◀ bottleneck" in tfprof("input", INPUT_BOUND).out
    assert "bottleneck" not in tfprof("input", DATA / "tf-prefetched").out


@pytest.mark.parametrize(
    ("arguments", "code", "text"),
    [
        (("ops", JAX, "--device", "GPU:0"), 1, "there is CPU:0, CPU:1"),
        (("ops", JAX, "--steps", "50:"), 1, "there are 12"),
        (("ops", JAX, "--steps", "a"), 2, "such as 5:"),
        (("ops",), 2, "Missing argument"),
        (("sql", JAX, "-c", "select nope from steps"), 1, 'Referenced column "nope" not found'),
        (("export", JAX, "-o", "x", "--tables", "opz"), 2, "cannot export opz"),
    ],
)
def test_mistakes(tfprof, arguments, code, text):
    result = tfprof(*arguments)
    assert (result.code, result.out) == (code, "")
    assert text in result.err


def test_sql_from_a_windows_file_with_numbers_as_numbers(tfprof, tmp_path):
    script = "-- é\r\ncreate macro twice(x) as 2 * x;\r\n"
    script += "select sum(twice(1)) as n, 0.5 as d, 'nan'::double as x from steps;\r\n"
    (tmp_path / "q.sql").write_bytes(codecs.BOM_UTF8 + script.encode())
    assert tfprof("sql", JAX, "-f", tmp_path / "q.sql", "--format", "json").json == [{"n": 24, "d": 0.5, "x": None}]


def test_a_wide_result_says_what_it_cut(tfprof):
    page = tfprof("sql", JAX, "-c", "from ops limit 1").out
    assert "No room for profile_id" in page
    assert max(map(len, page.splitlines())) <= 80


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_the_prompt_survives_errors_describes_tables_and_keeps_history(tmp_path):
    master, slave = os.openpty()
    os.write(master, b"select nope;\nselect count(*) * 1001\nfrom steps;\n.describe steps\n.quit\n")
    environment = os.environ | {"XDG_CONFIG_HOME": str(tmp_path), "HOME": str(tmp_path), "TERM": "dumb"}
    code = subprocess.run([*COMMAND, "sql", JAX], stdin=slave, stdout=slave, stderr=slave, env=environment).returncode
    os.close(slave)
    with os.fdopen(master, "rb", buffering=0) as terminal:
        screen = terminal.read(1 << 16).decode()
    assert code == 0
    assert "12012" in screen
    assert "The program's own number for it." in screen
    assert "steps;" in next(tmp_path.rglob("history")).read_text()


def test_help_imports_no_dataframe_library():
    log = subprocess.run([sys.executable, "-X", "importtime", *COMMAND[1:], "--help"], capture_output=True, text=True)
    imported = {line.rpartition("|")[2].strip() for line in log.stderr.splitlines()}
    assert "click" in imported
    assert not imported & {"polars", "duckdb", "pyarrow", "numpy"}


@pytest.mark.parametrize("output_format", ["csv", "table"])
def test_a_closed_pipe_is_quiet(output_format):
    arguments = ["sql", JAX, "-c", "from range(100000)", "--format", output_format]
    with subprocess.Popen([*COMMAND, *arguments], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


def test_nested_values_plans_and_endless_dates(tfprof):
    query = "select histogram(1) as h, {total: sum(2)} as s, ['a'::blob, null] as l"
    assert tfprof("sql", JAX, "-c", query, "--format", "json").json == [
        {"h": {"1": 1}, "s": {"total": 2}, "l": ["61", None]}
    ]
    assert '{"total": 2}' in tfprof("sql", JAX, "-c", query).out
    assert tfprof("sql", JAX, "-c", "explain from steps").out.count("\n") > 2
    for endless in ("'infinity'::timestamp", "date '12000-01-01'"):
        assert "cast it to VARCHAR" in tfprof("sql", JAX, "-c", f"select {endless}").err


@pytest.mark.skipif(sys.platform == "win32", reason="needs signals")
def test_ctrl_c_stops_an_endless_query():
    script = b"select 'ready' as state;\nselect count(*) from range(1000000000000000) where range % 7 = 3;\n"
    command = [*COMMAND, "sql", JAX, "--format", "csv"]
    environment = os.environ | {"PYTHONUNBUFFERED": "1"}
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment) as process:
        try:
            process.stdin.write(script)
            process.stdin.flush()
            assert [process.stdout.readline() for _ in range(2)] == [b"state\n", b"ready\n"]
            time.sleep(0.5)  # So that the signal finds it inside DuckDB.
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == 130
        finally:
            process.kill()


def test_ctrl_c_within_a_short_call_of_duckdb_is_no_crash(tfprof, monkeypatch):
    def interrupted():
        raise RuntimeError("Query interrupted")

    monkeypatch.setattr("tfprof_polars.query.summaries.connect_shared", interrupted)
    assert tfprof("time", JAX).code == 130


def test_a_narrow_terminal_cuts_no_number(tfprof, tmp_path, monkeypatch):
    training([1000], ops={"a_rather_long_name_of_an_op:Conv2DBackpropFilter": 1}).write(tmp_path / "a.xplane.pb")
    monkeypatch.setenv("COLUMNS", "50")
    assert max(map(len, tfprof("summary", tmp_path).out.splitlines())) <= 50
    monkeypatch.setenv("COLUMNS", "30")
    assert "999.0 us  100.0%" in tfprof("ops", tmp_path, "--no-idle").out
