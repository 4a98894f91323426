"""Records small JAX programs on four CPU devices, with XLA's own figures for each beside the profile.

Run it from a neutral folder, since a profile holds the paths of its sources: python record_programs.py FOLDER
"""

import gzip
import json
import os
import sys
import tempfile
from functools import partial
from pathlib import Path

os.environ["XLA_FLAGS"] = "--xla_force_host_platform_device_count=4"

import jax
import jax.numpy as jnp
from jax.sharding import NamedSharding
from jax.sharding import PartitionSpec as P


def mlp(weights, x):
    def loss(weights):
        with jax.named_scope("hidden"):
            hidden = jax.nn.gelu(x @ weights[0])
        with jax.named_scope("out"):
            return jnp.mean((hidden @ weights[1]) ** 2)

    return jax.value_and_grad(loss)(weights)


def attention(q, k, v):
    scores = jnp.einsum("bqhd,bkhd->bhqk", q, k) / 8
    return jnp.einsum("bhqk,bkhd->bqhd", jax.nn.softmax(scores), v)


def convolution(kernel, images):
    def loss(kernel, images):
        layout = ("NHWC", "HWIO", "NHWC")
        found = jax.lax.conv_general_dilated(images, kernel, (2, 2), "SAME", None, None, layout, feature_group_count=4)
        return jnp.sum(jax.nn.relu(found) ** 2)

    return jax.value_and_grad(loss, (0, 1))(kernel, images)


def normalization(x, scale):
    centred = x - x.mean(-1, keepdims=True)
    normal = centred * jax.lax.rsqrt((centred**2).mean(-1, keepdims=True) + 1e-5) * scale
    return jax.lax.reduce_window(normal, -jnp.inf, jax.lax.max, (1, 4, 1), (1, 2, 1), "VALID")


def adam(weights, gradient, first, second):
    first, second = 0.9 * first + 0.1 * gradient, 0.99 * second + 0.01 * gradient**2
    return weights - 1e-3 * first / (jnp.sqrt(second) + 1e-8), first, second


mesh = jax.make_mesh((2, 2), ("x", "y"), axis_types=(jax.sharding.AxisType.Auto,) * 2)
BOTH = ("x", "y")


@partial(jax.shard_map, mesh=mesh, in_specs=P(BOTH), out_specs=P(BOTH), check_vma=False)
def collectives(shard):
    """Each device has f32[64,128]."""
    shard = jax.lax.psum(shard, "x")
    whole = jnp.sin(jax.lax.all_gather(shard, BOTH, tiled=True))
    shard = jnp.sin(jax.lax.psum_scatter(whole, BOTH, tiled=True))
    shard = jnp.sin(jax.lax.all_to_all(shard, BOTH, 0, 0, tiled=True))
    return jax.lax.ppermute(shard, "y", [(0, 1), (1, 0)])


ones = jnp.ones
PROGRAMS = {
    mlp: ([ones((128, 512)), ones((512, 64))], ones((256, 128))),
    attention: (ones((2, 128, 4, 64)),) * 3,
    convolution: (ones((3, 3, 8, 64)), ones((4, 33, 33, 32))),
    normalization: (ones((8, 128, 256)), ones(256)),
    adam: (ones((512, 512)),) * 4,
    collectives: (jax.device_put(ones((256, 128)), NamedSharding(mesh, P(BOTH))),),
}

figures, runs = {}, []
for function, arguments in PROGRAMS.items():
    compiled = jax.jit(function).lower(*arguments).compile()
    cost, memory = compiled.cost_analysis(), compiled.memory_analysis()
    figures[f"jit_{function.__name__}"] = {
        "flops": cost["flops"],
        "bytes_accessed": cost["bytes accessed"],
        **{kind: getattr(memory, f"{kind}_size_in_bytes") for kind in ("argument", "output", "temp")},
    }
    runs.append(partial(compiled, *arguments))
    jax.block_until_ready(runs[-1]())

options = jax.profiler.ProfileOptions()
options.python_tracer_level = 0
with tempfile.TemporaryDirectory() as scratch:
    with jax.profiler.trace(scratch, profiler_options=options):
        for step in range(3):
            with jax.profiler.StepTraceAnnotation("step", step_num=step):
                for run in runs:
                    jax.block_until_ready(run())
    profile = next(Path(scratch).rglob("*.xplane.pb")).read_bytes()
folder = Path(sys.argv[1])
(folder / "programs.xplane.pb.gz").write_bytes(gzip.compress(profile, mtime=0))
(folder / "programs.json").write_text(json.dumps(figures, indent=2) + "\n")
