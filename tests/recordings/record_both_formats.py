"""Records one small JAX capture, and keeps both its XPlane and the JSON that XLA makes of it.

Run it from a neutral folder, since a profile holds the paths of its sources: python record_both_formats.py FOLDER
"""

import gzip
import sys
import tempfile
import time
from pathlib import Path

import jax
import jax.numpy as jnp


@jax.jit
def update(weights, x):
    return weights - 0.1 * jax.grad(lambda weights: jnp.tanh(x @ weights).sum())(weights)


weights = x = jnp.ones((256, 256))
update(weights, x).block_until_ready()
options = jax.profiler.ProfileOptions()
options.python_tracer_level = 0
folder = Path(sys.argv[1])
with tempfile.TemporaryDirectory() as scratch:
    with jax.profiler.trace(scratch, profiler_options=options):
        for step in range(4):
            with jax.profiler.StepTraceAnnotation("train", step_num=step):
                with jax.profiler.TraceAnnotation("load"):
                    time.sleep(0.002)
                weights = update(weights, x).block_until_ready()
    xplane, as_json = (next(Path(scratch).rglob(name)).read_bytes() for name in ("*.xplane.pb", "*.trace.json.gz"))
(folder / "both_formats.xplane.pb.gz").write_bytes(gzip.compress(xplane, mtime=0))
(folder / "both_formats.trace.json.gz").write_bytes(as_json)
