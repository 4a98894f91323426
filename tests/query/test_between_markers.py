"""Device work that no step dispatched, such as an evaluation."""

import pytest
from builder import rows
from scenarios import GpuProgram


def evaluating(length, steps=6):
    """Periods of 100, in each of which `jit_eval` runs after the marker has closed."""
    program = GpuProgram()
    for step in range(steps):
        program.step(step, 100 * step, 50).launch(100 * step, 100 * step + 1, 49, hlo_op="dot", hlo_module="jit_train")
        if length:
            program.launch(100 * step + 51, 100 * step + 52, length, hlo_op="score", hlo_module="jit_eval")
    return program


@pytest.mark.parametrize(("length", "severity"), [(9, []), (11, ["info"]), (24, ["info"]), (26, ["warning"])])
def test_the_advice_names_the_program(length, severity):
    found = rows(evaluating(length).load(), "select severity, message from advice where checker = 'outside_steps'")
    assert [one for one, _ in found] == severity
    assert all(f"{length}% of wall time, above all jit_eval" in message for _, message in found)


def test_diff_counts_its_ops_for_the_period_in_which_they_run(tfprof, tmp_path):
    base, new = (evaluating(length).space.write(tmp_path / f"{length}/h.xplane.pb") for length in (0, 30))
    first = tfprof("diff", base, new, "--format", "json").json[0]
    assert (first["name"], first["verdict"], first["new_ms"]) == ("score", "added", pytest.approx(0.03))
