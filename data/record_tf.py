"""Record a small TensorFlow run on the CPU: `python record_tf.py MODE LOGDIR`. Needs `tensorflow`.

Every mode reads batches through a map that sleeps 20 ms.

    input-bound   8 marked steps that wait for the map
    prefetched    8 marked steps, with the map hidden by parallelism and prefetching
    eager         6 eager iterations without markers, two convolutions each
    retracing     5 marked steps of an XLA function that is traced and compiled anew in each
    run-metadata  3 runs of a TensorFlow 1 graph, with its GraphDef
"""

import sys
import time
from pathlib import Path

import tensorflow as tf

mode, logdir = sys.argv[1:]


def slow_read(index):
    time.sleep(0.02)
    return tf.fill([32, 32, 32, 8], tf.cast(index, tf.float32))


def batches(*, is_hidden):
    dataset = tf.data.Dataset.range(1000).map(
        lambda index: tf.ensure_shape(tf.py_function(slow_read, [index], tf.float32), [32, 32, 32, 8]),
        num_parallel_calls=4 if is_hidden else None,
    )
    options = tf.data.Options()
    options.autotune.enabled = False
    options.threading.private_threadpool_size = 4
    return iter((dataset.prefetch(4) if is_hidden else dataset).with_options(options))


def forward(images, filters):
    for number, kernel in enumerate(filters):
        with tf.name_scope(f"conv{number}"):
            images = tf.nn.relu(tf.nn.conv2d(images, kernel, 1, "SAME"))
    return tf.reduce_mean(images)


def record_xspace():
    filters = [tf.Variable(tf.fill([3, 3, inputs, 16], 0.01)) for inputs in (8, 16)]

    def train_step(images, rate=0.1):
        with tf.GradientTape() as tape:
            loss = forward(images, filters)
        for kernel, slope in zip(filters, tape.gradient(loss, filters), strict=True):
            kernel.assign_sub(rate * slope)

    step = train_step if mode == "eager" else tf.function(train_step, jit_compile=mode == "retracing")
    iterator = batches(is_hidden=mode != "input-bound")
    step(next(iterator))
    time.sleep(0.3)
    with tf.profiler.experimental.Profile(logdir):
        for number in range({"eager": 6, "retracing": 5}.get(mode, 8)):
            if mode == "eager":
                step(next(iterator))
                continue
            with tf.profiler.experimental.Trace("train", step_num=number, _r=1):
                step(next(iterator), 0.2 + number if mode == "retracing" else 0.1)
    # The HLO names TensorFlow's own source file. Text of the same length keeps the protobuf valid.
    for path in Path(logdir).rglob("*.xplane.pb"):
        folder = str(Path(tf.__file__).parent.parent).encode()
        path.write_bytes(path.read_bytes().replace(folder, b"." * len(folder)))


def record_run_metadata():
    v1 = tf.compat.v1
    folder = Path(logdir)
    folder.mkdir(parents=True, exist_ok=True)
    with tf.Graph().as_default() as graph, v1.Session() as session:
        filters = [tf.random.normal([3, 3, 8, 8]) for _ in range(2)]
        loss = forward(tf.random.normal([8, 32, 32, 8]), filters)
        (folder / "graph.pb").write_bytes(graph.as_graph_def().SerializeToString())
        for number in range(3):
            metadata = v1.RunMetadata()
            session.run(loss, options=v1.RunOptions(trace_level=v1.RunOptions.FULL_TRACE), run_metadata=metadata)
            (folder / f"run_metadata_{number}.pb").write_bytes(metadata.SerializeToString())


record_run_metadata() if mode == "run-metadata" else record_xspace()
