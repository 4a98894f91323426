import pytest
from builder import training
from hlo_builder import on_gpu

FIGURES = ("self_time_ps", "gigaflops_per_second", "bound_by")


def ranking(tfprof, source, *options):
    found = tfprof("ops", source, "--no-idle", "--format", "json", *options).json
    return {row["name"]: tuple(row[figure] for figure in FIGURES) for row in found}


def test_a_layer_is_one_row_for_both_passes_with_its_rate_and_bound(tfprof, model_run):
    # In 80 us a product has 62% of the peak FLOP/s and 75% of the bandwidth; unknown FLOPs give no rate.
    assert ranking(tfprof, model_run({"fusion.1": 80, "dot.3": 80}), "--by", "layer") == {
        "net/mlp": (640e6, 25_000, "HBM"),
        "net/act": (200e6, 0, "HBM"),
        "(no layer)": (100e6, None, None),
    }


@pytest.mark.parametrize(
    ("options", "microseconds"),
    [
        ("--by layer --depth 1", {"net": 1400, "(no layer)": 100}),
        ("--by phase", {"backward": 800, "forward": 600, "(no phase)": 100}),
        (
            "--by phase --depth 2",
            {"backward net/mlp": 800, "forward net/mlp": 400, "forward net/act": 200, "(no phase)": 100},
        ),
        ("--by source --depth 2", {"app/model.py:12": 1200, "app/train.py:30": 200, "(no source)": 100}),
    ],
)
def test_rows_add_up_by_depth_phase_and_source(tfprof, model_run, options, microseconds):
    found = ranking(tfprof, model_run(), *options.split())
    assert {name: time / 1e6 for name, (time, *_) in found.items()} == microseconds


def test_no_rate_is_given_where_most_of_a_rows_time_has_no_count(tfprof, small_model, tmp_path):
    space = on_gpu(small_model, {"dot.3": 10})
    space.stream(name="Stream #2(Compute)").event("k", 20, 11, hlo_op="unlisted", tf_op="jit(f)/net/mlp/sort:")
    found = ranking(tfprof, space.write(tmp_path / "host.xplane.pb"), "--by", "layer")
    assert found["net/mlp"][:2] == (21e6, None)


def test_a_file_without_layers_says_how_to_get_them(tfprof, tmp_path):
    result = tfprof("ops", training([100]).write(tmp_path / "host.xplane.pb"), "--by", "layer")
    assert "holds no layer names" in result.out
    assert "jax.named_scope" in result.out


def test_depth_needs_a_grouping_that_has_one(tfprof, model_run):
    result = tfprof("ops", model_run(), "--depth", 1)
    assert (result.code, "--depth needs --by layer" in result.err) == (2, True)


def test_a_runtime_name_has_its_layer_beside_it(tfprof, model_run):
    (line,) = (line for line in tfprof("ops", model_run()).out.splitlines() if line.startswith("fusion.2"))
    assert "net/act" in line


def test_diff_by_layer_finds_the_layer_that_got_slower(tfprof, model_run):
    lines = tfprof("diff", model_run(), model_run({"fusion.2": 350}), "--by", "layer").out.splitlines()
    assert "+300.0 us" in next(line for line in lines if line.startswith("net/act"))
    assert not any("fusion.2" in line for line in lines)
