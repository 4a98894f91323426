"""The option by which a user states the peak of a device whose file does not."""

import math

import click


def _check(_context: click.Context, _option: click.Parameter, peak: float | None) -> float | None:
    if peak is not None and not 0 < peak < math.inf:
        raise click.BadParameter("give a number above 0, such as 989")
    return peak


peak_option = click.option(
    "--peak-teraflops",
    type=float,
    metavar="N",
    callback=_check,
    help="One device's peak TFLOP/s, in place of the file's.",
)
