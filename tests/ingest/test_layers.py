import polars as pl
import pytest
from builder import rows, training

from tfprof_polars.ingest.ops.layers import describe_layers


def described(*names):
    return describe_layers(pl.Series(names, dtype=pl.String)).rows()


@pytest.mark.parametrize(
    ("name", "layer", "phase"),
    [
        (None, None, None),
        ("add", None, None),
        ("jit(f)/jit(main)/add", None, None),
        ("jit(f)/adam/mul", "adam", None),
        ("jit(f)/jvp(Model)/block_0/dot_general", "Model/block_0", "forward"),
        ("jit(f)/transpose(jvp(Model))/block_0/dot_general", "Model/block_0", "backward"),
        ("jit(f)/transpose(jvp())/mul", None, "backward"),
        ("jit(f)/jvp(Model)/transpose", "Model", "forward"),
        ("jit(f)/vmap(jvp(Model))/jit(relu)/max", "Model", "forward"),
        ("jit(f)/jvp(Model)/while/body/closed_call/block/add", "Model/block", "forward"),
        (
            "jit(f)/transpose(jvp(Model))/while/body/checkpoint/rematted_computation/block/add",
            "Model/block",
            "recompute",
        ),
        ("jit(f)/transpose(jvp(Model))/block/jvp(Model)/block/checkpoint/mlp/add", "Model/block/mlp", "backward"),
        ("jit(f)/attention/bqhd,bkhd->bhqk/dot_general", "attention", None),
        ("jit(f)/cond/branch_1_fun/shard_map/head/add", "head", None),
        ("jit(f)/jvp(norm(rms))/mul", "norm(rms)", "forward"),
        ("jit(f)/checkpointer/my_while/body/add", "checkpointer/my_while/body", None),
        ("jit(f)/jvp(Model)/(query/dot_general:key/dot_general)", "Model", "forward"),
        ("jit(f)/first/add;jit(f)/second/mul", "first", None),
        ("StatefulPartitionedCall/model/dense/MatMul", "model/dense", None),
        ("gradient_tape/model/dense/ReluGrad", "model/dense", "backward"),
        ("gradient_tape/model/dense/BiasAdd/BiasAddGrad", "model/dense", "backward"),
        ("while/body/_1/while/model/dense/MatMul", "model/dense", None),
    ],
)
def test_a_layer_is_the_users_own_scopes(name, layer, phase):
    assert described(name) == [(layer, phase)]


def test_an_op_that_jax_moved_out_of_a_scan_stays_in_its_layer():
    found = described("jit(f)/jvp(Model)/while/body/block/mlp/add", "jit(f)/block/mlp/mul", "jit(f)/adam/mul")
    assert [layer for layer, _ in found] == ["Model/block/mlp", "Model/block/mlp", "adam"]


def test_tensorflow_puts_a_gradient_in_the_layer_of_its_forward_op():
    ops = {"model/dense/Tensordot:MatMul": 0.5, "gradient_tape/model/dense/Tensordot/MatMul_1:MatMul": 0.5}
    found = rows(training([100], ops=ops).load(), "select layer, phase from ops order by start_ps")
    assert found == [("model/dense", None), ("model/dense", "backward")]
