import pytest
from builder import field, rows
from hlo_builder import contracting, gemm_config, module, on_gpu, op, parameters, stack_frames

import tfprof_polars as tp

FRAMES = stack_frames(
    ("/home/train.py", 90, "main", 0),
    ("/home/model.py", 12, "block", 1),
    ("/env/site-packages/flax/linear.py", 200, "__call__", 2),
    ("/env/site-packages/optax/adam.py", 7, "update", 0),
)
BODY = [
    *parameters(p="f32[8,8]"),
    op("dot.1", "f32[8,8]", "dot", "p", "p", op_name="jit(f)/jvp(mlp)/dot_general", frame=3, more=contracting(1)),
    op("turned", "f32[8,8]", "transpose", "dot.1", op_name="jit(f)/head/transpose", frame=1),
]
MAIN = [
    *parameters(x="f32[8,8]"),
    op("fusion.1", "f32[8,8]", "fusion", "x", calls="body", op_name="jit(f)/head/transpose", frame=1),
    op(
        "gemm",
        "f32[8,8]",
        "custom-call",
        "x",
        "fusion.1",
        op_name="jit(f)/mul",
        frame=4,
        more=field(28, "__cublas$gemm") + field(43, gemm_config(1)),
    ),
    op("sum", "f32[8,8]", "all-reduce", "gemm", op_name="jit(f)/dot_general"),
    op("result", ("f32[8,8]", ("pred[]", "token[]")), "tuple", "sum", "x"),
]


@pytest.fixture(scope="module")
def profiles():
    space = on_gpu(module(MAIN, body=BODY, more=FRAMES), {"fusion.1": 10, "gemm": 10, "sum": 10})
    space.embed("jit_unused", 2, module([op("never", "s32[]", "constant")]))
    return space.load()


def test_every_instruction_has_a_row_also_in_a_module_that_never_ran(profiles):
    columns = "hlo_module, computation, name, opcode, shape, is_fused"
    assert rows(profiles, f"select {columns} from hlo_instructions where is_root order by name") == [
        ("jit_unused", "main", "never", "constant", "s32[]", False),
        ("jit_f", "main", "result", "tuple", "(f32[8,8], (pred[], token[]))", False),
        ("jit_f", "body", "turned", "transpose", "f32[8,8]", True),
    ]


def test_operands_count_from_zero(profiles):
    found = rows(profiles, "select position, operand from hlo_operands where name = 'gemm' order by 1")
    assert found == [(0, "x"), (1, "fusion.1")]


def test_a_fusion_is_typed_and_placed_by_the_dot_that_it_holds(profiles):
    found = rows(profiles, "select op_type, layer, phase from ops where name = 'fusion.1'")
    assert found == [("dot_general", "mlp", "forward")]


def test_a_cublas_call_is_a_dot_whatever_its_name_and_a_collective_never_is(profiles):
    types = dict(rows(profiles, "select name, op_type from ops"))
    assert (types["gemm"], types["sum"]) == ("dot_general", "all-reduce")


def test_the_source_is_the_innermost_frame_outside_libraries_if_there_is_one(profiles):
    assert rows(profiles, "select name, source_file, source_line from ops order by name") == [
        ("fusion.1", "/home/model.py", 12),
        ("gemm", "/env/site-packages/optax/adam.py", 7),
        ("sum", None, None),
    ]


def test_the_stack_lists_the_innermost_frame_first(profiles):
    ((stack,),) = rows(profiles, "select source_stack from hlo_instructions where name = 'dot.1'")
    assert stack == "/env/site-packages/flax/linear.py:200 __call__\n/home/model.py:12 block\n/home/train.py:90 main"


def test_an_export_keeps_the_graph(profiles, tmp_path):
    names = ["hlo_instructions", "hlo_operands"]
    profiles.export(tmp_path / "out", tables=names)
    assert [tp.load(tmp_path / "out").table(name).height for name in names] == [9, 9]
