from builder import Space, training


def test_the_buffers_at_the_peak_are_those_of_a_module_that_ran(tfprof, model_run):
    found = tfprof("memory", model_run(), "--format", "json").json
    assert {(row["hlo_module"], row["peak_bytes"]) for row in found} == {("jit_f", 10_000_000)}
    assert [(row["name"], row["kind"], row["layer"], row["bytes"]) for row in found] == [
        ("weights", "parameter", None, 4_000_000),
        ("fusion.1", "temp", "net/mlp", 3_000_000),
        ("fusion.2", "temp", "net/act", 1_500_000),
        ("batch", "parameter", None, 1_000_000),
        ("mine", "output", None, 500_000),
    ]


def test_the_peak_is_divided_by_kind_and_layer(tfprof, model_run):
    out = " ".join(tfprof("memory", model_run(), "--depth", 1).out.split())
    assert "parameter 4.8 MiB 50.0% temp 4.3 MiB 45.0% output 488.3 KiB 5.0%" in out
    assert "net 4.3 MiB 45.0% (argument params) 3.8 MiB 40.0%" in out


def test_a_module_that_did_not_run_is_refused_with_those_that_did(tfprof, model_run):
    result = tfprof("memory", model_run(), "--module", "jit_never_ran")
    assert (result.code, "there is jit_f" in result.err) == (1, True)


def test_tensorflows_peak_comes_from_its_allocators_events(tfprof, tmp_path):
    space, held = Space(), 100  # From before the capture.
    thread = space.thread()
    changes = [("early/MatMul", 1, 50), ("early/MatMul", 1, -50), ("dense/MatMul", 1, 600), ("loss/Mul", 2, 300)]
    for place, (op, address, change) in enumerate([*changes, ("dense/MatMul", 1, -600)]):
        held += change
        block = {"addr": address, "allocation_bytes": abs(change), "tf_op": op, "bytes_allocated": held}
        thread.event(
            "MemoryAllocation" if change > 0 else "MemoryDeallocation", place, 0, allocator_name="bfc", **block
        )
    found = tfprof("memory", space.write(tmp_path / "host.xplane.pb"), "--format", "json").json
    assert [(row["layer"], row["bytes"]) for row in found] == [("dense", 600), ("loss", 300), (None, 100)]


def test_a_file_that_knows_no_memory_says_so(tfprof, tmp_path):
    result = tfprof("memory", training([100]).write(tmp_path / "host.xplane.pb"))
    assert "buffer assignment" in result.err
