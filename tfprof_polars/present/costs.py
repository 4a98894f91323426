"""FLOPs and rates for people to read, and what to tell them where the file lacks their own names."""

from functools import partial

from tfprof_polars.present.text import or_missing

NAMING_HINTS = {
    "layer": "The file holds no layer names. They come from Flax or Keras modules, jax.named_scope or tf.name_scope, "
    "and in PyTorch from record_function or from profiling with with_stack=True. "
    "XLA ops also need their HLO in the file.",
    "phase": "The file tells no phases. They come from differentiation by jax.grad, tf.GradientTape or autograd.",
    "source": "The file holds no source lines. JAX puts them into the HLO that an .xplane.pb embeds; "
    "PyTorch records them with with_stack=True.",
}


def _scaled(value: float, unit: str, factor: float = 1) -> str:
    value *= factor
    for prefix, power in (("P", 1e15), ("T", 1e12), ("G", 1e9), ("M", 1e6), ("k", 1e3)):
        if value >= power:
            return f"{value / power:.{2 if value < 10 * power else 1}f} {prefix}{unit}"
    return f"{value:.0f} {unit}" if value else "0"


show_flops = or_missing(partial(_scaled, unit="FLOP"))
show_flop_rate = or_missing(partial(_scaled, unit="FLOP/s", factor=1e9))
show_bandwidth = or_missing(partial(_scaled, unit="B/s", factor=1e9))
