"""The precision at which each product runs on a GPU, and the ops that seem to beat their peak."""

from collections.abc import Iterator, Mapping

import numpy as np
import polars as pl

from tfprof_polars.columns.arrays import Array, Indices, unset, where
from tfprof_polars.columns.distinct import distinct_rows
from tfprof_polars.columns.series import filled, first_alike, is_one_of, is_set, mask_of, positions, repeated
from tfprof_polars.ingest.backends import backend_of, xla
from tfprof_polars.ingest.backends.peaks import Peaks
from tfprof_polars.ingest.ops.rows import OpRows
from tfprof_polars.ingest.timeline.roles import Runs
from tfprof_polars.model.diagnostics import Diagnostic

_BY_TYPE = {
    "f64": "fp64",
    "f32": "fp32",
    "f16": "16-bit",
    "bf16": "16-bit",
    "f8": "8-bit",
    "s8": "8-bit",
    "u8": "8-bit",
    "f4": "4-bit",
}
_KERNEL = pl.col("kernel")
# AMD's matrix cores also do true fp32. Generated kernels do not tell, and the higher peak is the safer one.
_IS_AMDS = _KERNEL.str.contains(r"Cijk_|(?i:mfma|xdl)")
_SHOWS_TF32 = (pl.col("uses_tensor_cores") & ~_IS_AMDS) | _KERNEL.str.contains("[tx]f32|_S_MX_|^(gemm_fusion|triton_)")
_SHOWS_FP32 = ~pl.col("uses_tensor_cores") | _IS_AMDS
_CALL = ["device", "hlo_module_id", "name", "shape", "flops"]  # An op's counts lie on its first kernel, often a helper.
_CLOCK_PS = 10**6  # Some tracers round times to this.
_NOTABLE_SHARE = 0.05  # Of the GPUs' time in ops. Small ops often find their bytes in a cache.


def with_precisions(op_kinds: pl.DataFrame, peaks: Mapping[str, Peaks]) -> pl.DataFrame:
    """Add `precision` and `peak_factor`, from `operand_type`. A TPU's counts already allow for their precision."""
    gpus = {device: own for device, own in peaks.items() if backend_of(device).runs is Runs.ON_STREAMS}
    rows = where(is_set(op_kinds["operand_type"]) & is_one_of(op_kinds["device"], *gpus)) if gpus else unset(0)
    if not len(rows):
        nothing = repeated(None, pl.String(), op_kinds.height).alias("precision")
        return op_kinds.hstack([nothing, nothing.cast(pl.Float64).alias("peak_factor")])
    products = op_kinds[[*_CALL, "operand_type", "kernel", "uses_tensor_cores"]][positions(rows)]
    is_fp32 = np.zeros(len(rows), np.bool_)
    if "f32" in products["operand_type"]:
        call = first_alike(products[_CALL])
        signs = products.select(tf32=_SHOWS_TF32.fill_null(False), fp32=_SHOWS_FP32.fill_null(False))
        shows_tf32, shows_fp32 = (np.bincount(call, sign.to_numpy())[call] > 0 for sign in signs)
        is_fp32 = shows_fp32 & ~shows_tf32
    first, alike = distinct_rows(first_alike(products["device", "operand_type"]), is_fp32)
    cases = zip(products["device", "operand_type"][positions(first)].iter_rows(), is_fp32[first], strict=True)
    found = [_precision(gpus[device], operand_type, is_fp32=plain) for (device, operand_type), plain in cases]
    place = unset(op_kinds.height)
    place[rows] = alike
    return op_kinds.hstack(
        pl.DataFrame(found, {"precision": pl.String, "peak_factor": pl.Float64}, orient="row")[positions(place)]
    )


def _precision(peaks: Peaks, operand_type: str, *, is_fp32: bool) -> tuple[str | None, float | None]:
    precision = _BY_TYPE.get(operand_type) or _BY_TYPE.get(operand_type[:2])
    if not peaks.factors:  # All that is known of the device is one peak, if that.
        return "tf32" if precision == "fp32" and not is_fp32 else precision, 1.0
    if precision == "fp32" and not is_fp32 and "tf32" in peaks.factors:
        precision = "tf32"
    return precision, peaks.factors.get(precision or "")


def diagnose_rates(ops: OpRows, peaks: Mapping[str, Peaks]) -> Iterator[Diagnostic]:
    """A rate above its peak is kept as it is, since that shows that the count or the peak is wrong."""
    spans, kinds = ops.spans, ops.spans.kinds
    if not any(one.teraflops or one.gigabytes for one in peaks.values()) or not kinds["flops"].count():
        return
    sound = ops.sums(where(spans.flaws == 0)) if spans.flaws.any() else ops.all_sums
    time, count = (
        np.bincount(sums["kind"].to_numpy(), filled(sums[name], 0), kinds.height)
        for sums, name in ((ops.all_sums, "duration_ps"), (sound, "occurrences"))
    )
    teraflops, gigabytes = np.full((2, kinds.height), np.nan)
    for device, own in peaks.items():
        here = is_one_of(kinds["device"], device)
        teraflops[here] = own.teraflops or np.nan
        if backend_of(device).runs is Runs.ON_STREAMS:  # A TPU's bytes are those of several memories.
            gigabytes[here] = own.gigabytes or np.nan
    factor = np.where(is_set(kinds["precision"]), kinds["peak_factor"].to_numpy(), 1)
    at_peak = kinds["flops"].to_numpy() * count / teraflops / factor
    at_bandwidth = 1e3 * kinds["bytes_accessed"].to_numpy() * count / gigabytes
    if not (np.fmax(at_peak, at_bandwidth) > time + _CLOCK_PS * count).any():
        return
    call = first_alike(kinds[_CALL])  # Several kinds of kernel may share one.
    time, count, at_peak, at_bandwidth = (
        np.bincount(call, np.nan_to_num(amounts), kinds.height) for amounts in (time, count, at_peak, at_bandwidth)
    )

    def beating(least: Array) -> Indices:
        """Those that are quicker than they can be, the largest last. Half an op works outside its own time."""
        rows = where((least > time + _CLOCK_PS * count) & (time > 0))
        if len(rows):
            rows = rows[mask_of(kinds[positions(rows)], xla.half_of(pl.col("hlo_category"), pl.col("name")).is_null())]
        return rows[np.argsort(least[rows], kind="stable")]

    def named(rows: Indices, least: Array) -> str:
        names = kinds["name"][positions(rows)]
        return f"{names.n_unique():,}, such as {names[-1]} at {100 * least[rows[-1]] / time[rows[-1]]:,.0f}%"

    if len(fast := beating(at_peak)):
        message = (
            f"Ops that beat the device's peak FLOP/s: {named(fast, at_peak)} of the "
            f"{kinds['precision'][int(fast[-1])] or '16-bit'} peak. Unless the device ran above its rated clock, their "
            "FLOPs or that peak are wrong, and so is MFU."
        )
        yield Diagnostic("above_peak", "warning", message)
    if len(fast := beating(at_bandwidth)) and time[fast].sum() > _NOTABLE_SHARE * time[gigabytes > 0].sum():
        message = (
            f"Ops that beat the peak bandwidth of memory: {named(fast, at_bandwidth)}. Their bytes come from a cache, "
            "or are counted too high."
        )
        yield Diagnostic("above_peak", "info", message)
