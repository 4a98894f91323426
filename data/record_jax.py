"""Record a small JAX training run on two CPU devices: `python record_jax.py LOGDIR`. Needs `jax`."""

import sys

import jax
import jax.numpy as jnp
from jax.sharding import NamedSharding, PartitionSpec

STEPS = 12
WIDTH = 384

jax.config.update("jax_num_cpu_devices", 2)
# Keep only file names in the HLO's source locations.
jax.config.update("jax_hlo_source_file_canonicalization_regex", ".*/")


def loss(weights, batch):
    with jax.named_scope("encoder"):
        hidden = jnp.tanh(batch @ weights["encoder"])
    with jax.named_scope("decoder"):
        return jnp.mean((hidden @ weights["decoder"] - batch) ** 2)


@jax.jit
def train_step(weights, batch):
    return jax.tree.map(lambda weight, slope: weight - 0.1 * slope, weights, jax.grad(loss)(weights, batch))


mesh = jax.make_mesh((2,), ("data",), axis_types=(jax.sharding.AxisType.Auto,))
batch = jax.device_put(jnp.ones((1024, WIDTH)), NamedSharding(mesh, PartitionSpec("data")))
weights = {name: jnp.eye(WIDTH) for name in ("encoder", "decoder")}
weights = jax.block_until_ready(train_step(jax.device_put(weights, NamedSharding(mesh, PartitionSpec())), batch))

options = jax.profiler.ProfileOptions()
options.python_tracer_level = 0
with jax.profiler.trace(sys.argv[1], profiler_options=options):
    for step in range(STEPS):
        with jax.profiler.StepTraceAnnotation("train", step_num=step):
            weights = jax.block_until_ready(train_step(weights, batch))
