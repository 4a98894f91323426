"""Record small programs that time themselves, each with one planted problem or none.

    python record_problems.py NAME FOLDER

The profile goes under FOLDER, and the loop's wall time per step, by the program's own clock, into FOLDER/clock.json.
"""

import json
import sys
import time
from pathlib import Path

import numpy as np

STEPS = 6


def jax_step(size):
    import jax
    import jax.numpy as jnp

    @jax.jit
    def update(weights, batch):
        def loss(weights):
            return jnp.mean(jnp.tanh(batch @ weights) ** 2)

        return weights - 0.1 * jax.grad(loss)(weights)

    weights, batch = jnp.full((size, size), 0.01, jnp.float32), jnp.ones((size, size))
    update(weights, batch).block_until_ready()
    return update, weights, batch


def record_jax(folder, loop, *, python=False):
    import jax

    options = jax.profiler.ProfileOptions()
    options.python_tracer_level = int(python)
    with jax.profiler.trace(folder, profiler_options=options):
        began = time.perf_counter()
        loop(lambda step: jax.profiler.StepTraceAnnotation("train", step_num=step))
        return time.perf_counter() - began


def healthy(folder):
    """The host runs ahead, and waits only at the end."""
    update, start, batch = jax_step(1024)

    def loop(marker):
        weights = start
        for step in range(STEPS):
            with marker(step):
                weights = update(weights, batch)
        weights.block_until_ready()

    return record_jax(folder, loop)


def slow_logging(folder):
    """After each step, outside its marker, an annotated logger takes 60 ms."""
    import jax

    update, weights, batch = jax_step(512)

    def loop(marker):
        for step in range(STEPS):
            with marker(step):
                update(weights, batch).block_until_ready()
            with jax.profiler.TraceAnnotation("write_metrics"):
                time.sleep(0.06)

    return record_jax(folder, loop)


def crop_images(count):
    time.sleep(0.08)
    return np.ones((count, count), np.float32)


def python_loader(folder):
    """Nothing is annotated or waited for, and the Python tracer is on."""
    update, start, _ = jax_step(512)

    def loop(marker):
        weights = start
        for step in range(STEPS):
            with marker(step):
                weights = update(weights, crop_images(512))
        weights.block_until_ready()

    return record_jax(folder, loop, python=True)


def new_shapes(folder):
    """Each batch has another length, so each step compiles."""
    update, weights, _ = jax_step(256)

    def loop(marker):
        for step in range(STEPS):
            with marker(step):
                update(weights, np.ones((100 + step, 256), np.float32)).block_until_ready()

    return record_jax(folder, loop)


def record_tensorflow(folder, dataset, after_step):
    import tensorflow as tf

    weights = tf.Variable(tf.ones((512, 512)))
    update = tf.function(lambda batch: weights.assign_sub(1e-3 * tf.tanh(batch @ weights)))
    batches = iter(dataset)
    update(next(batches))
    with tf.profiler.experimental.Profile(folder):
        began = time.perf_counter()
        for step in range(STEPS):
            with tf.profiler.experimental.Trace("train", step_num=step, _r=1):
                update(next(batches))
            after_step()
        return time.perf_counter() - began


def slow_filter(folder):
    """A tf.data filter named `keep_valid` takes 40 ms for each element, and drops every other one."""
    import tensorflow as tf

    def is_valid(number):
        time.sleep(0.04)
        return number % 2 == 0

    dataset = tf.data.Dataset.range(100).filter(
        lambda number: tf.reshape(tf.numpy_function(is_valid, [number], tf.bool), ()), name="keep_valid"
    )
    return record_tensorflow(folder, dataset.map(lambda _: tf.ones((512, 512))), lambda: None)


def slow_save(folder):
    """After each step, outside its marker, an annotated save takes 50 ms."""
    import tensorflow as tf

    def save():
        with tf.profiler.experimental.Trace("save_weights"):
            time.sleep(0.05)

    return record_tensorflow(folder, tf.data.Dataset.from_tensors(tf.ones((512, 512))).repeat(), save)


PROGRAMS = (healthy, slow_logging, python_loader, new_shapes, slow_filter, slow_save)

if __name__ == "__main__":
    name, folder = sys.argv[1:]
    seconds = {program.__name__: program for program in PROGRAMS}[name](folder)
    Path(folder, "clock.json").write_text(json.dumps({"ms_per_step": round(1e3 * seconds / STEPS, 3)}) + "\n")
