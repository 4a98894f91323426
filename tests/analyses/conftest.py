import pytest
from builder import field
from hlo_builder import ALLOCATE, FREE, assignment, contracting, module, on_gpu, op, parameters, stack_frames

SQUARE = "f32[1000,1000]"


@pytest.fixture(scope="session")
def small_model():
    """Two products of 2 GFLOP, an activation that moves 8 MB, and an opaque call."""
    product = {"op_name": "jit(f)/jvp(net)/mlp/dot_general", "frame": 2, "more": contracting(1)}
    body = [*parameters(p=SQUARE, q=SQUARE), op("inner_dot", SQUARE, "dot", "p", "q", **product)]
    main = [
        op("weights", SQUARE, "parameter", op_name="params['w']"),
        op("batch", SQUARE, "parameter", op_name="batch"),
        op("fusion.1", SQUARE, "fusion", "batch", "weights", calls="body"),
        op("fusion.2", SQUARE, "tanh", "fusion.1", op_name="jit(f)/jvp(net)/act/tanh", frame=1),
        op(
            "dot.3",
            SQUARE,
            "dot",
            "fusion.2",
            "batch",
            **product | {"op_name": "jit(f)/transpose(jvp(net))/mlp/dot_general"},
        ),
        op("mine", "f32[1000]", "custom-call", "dot.3", more=field(28, "my_kernel")),
    ]
    sizes = {
        "weights": 4_000_000,
        "batch": 1_000_000,
        "fusion.1": 3_000_000,
        "fusion.2": 1_500_000,
        "dot.3": 9,
        "mine": 500_000,
    }
    allocations = [(["weights"], {"parameter": 1}), (["batch"], {"parameter": 1}), (["mine"], {"output": 1})]
    heap = [(ALLOCATE, "fusion.1"), (ALLOCATE, "fusion.2"), (FREE, "fusion.1"), (ALLOCATE, "dot.3")]
    memory = assignment(sizes, [*allocations, (["fusion.1", "fusion.2", "dot.3"], {})], heap)
    frames = stack_frames(("/src/app/train.py", 30, "loss", 0), ("/src/app/model.py", 12, "mlp", 1))
    return module(main, body=body, assignment=memory, more=frames)


@pytest.fixture(scope="session")
def model_run(small_model, tmp_path_factory):
    """Writes four steps of 1 ms of that model, on a GPU of 40 TFLOP/s and 200 GB/s unless told otherwise."""

    def write(changed=(), *, has_peaks=True):
        durations = {"fusion.1": 100, "fusion.2": 50, "dot.3": 200, "mine": 25} | dict(changed)
        peaks = {"peak_teraflops_per_second": 40.0, "peak_hbm_bw_gigabytes_per_second": 200.0} if has_peaks else {}
        space = on_gpu(small_model, durations, steps=4, **peaks)
        space.embed("jit_never_ran", 2, small_model)
        return space.write(tmp_path_factory.mktemp("model") / "host.xplane.pb")

    return write
