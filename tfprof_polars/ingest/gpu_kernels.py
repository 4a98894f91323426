"""What a GPU event's name and details say about its launch."""

import polars as pl

from tfprof_polars.ingest.kinds import stat
from tfprof_polars.ingest.vocabulary import Stat

# Libraries put the matrix instruction or its shape into a kernel's name.
_TENSOR_CORES = (
    r"16816|[chs]1688|[hs]884|i16832|i8816|hmma|imma|wmma|gmma|tensorop|_tensor_?\d+x\d+|nvjet|_sdpa_|flash_(fwd|bwd)"
    r"|xmma_"
    r"|conv1x1|conv2d_c1_k1|dgrad_1x1_stride_2x2|direct_group|first_layer_wgrad_kernel"
    r"|_MI\d+x\d+|(?i:mfma|xdl)|Fmha(Fwd|BwdDQ)|fmha_(fwd|bwd)"
)
_PLAIN_CORES = r"_ffma|_simt_"
_GENERATED = r"^(gemm_fusion|triton_)"  # Triton names say nothing of the instructions inside.
_MOST_REGISTERS = 512  # Some tracers leave the counts uninitialised.


def launch_columns() -> dict[str, pl.Expr]:
    details, kernel = stat(Stat.KERNEL_DETAILS), pl.col("name")

    def number(key: str) -> pl.Expr:
        return details.str.extract(rf"(?:^|\s)(?:{key}):(\d+)(?:\s|$)").cast(pl.UInt32, strict=False).cast(pl.Int64)

    def shape(key: str) -> pl.Expr:
        return pl.when(details.is_not_null()).then(details.str.extract(rf"{key}:(\d+,\d+,\d+)").fill_null("1,1,1"))

    has_sound_counts = number("regs").fill_null(0) <= _MOST_REGISTERS
    shared = number("static_shared|shm|group_mem") + number("dynamic_shared").fill_null(0)
    occupancy = pl.coalesce(
        details.str.extract(r"occ_pct:([\d.]+)").cast(pl.Float64, strict=False), stat(Stat.THEORETICAL_OCCUPANCY_PCT)
    )
    copied = stat(Stat.MEMCPY_DETAILS).str.extract(r"(?:size|num_bytes):(\d+)").cast(pl.Int64, strict=False)
    return {
        "grid": shape("grid"),
        "block": shape("block"),
        "registers": pl.when(has_sound_counts).then(number("regs")),
        "shared_bytes": pl.when(has_sound_counts).then(shared),
        "occupancy_percent": pl.when(occupancy > 0).then(occupancy),
        "uses_tensor_cores": pl.when(details.is_not_null() & ~kernel.str.contains(_GENERATED)).then(
            kernel.str.contains(_TENSOR_CORES) & ~kernel.str.contains(_PLAIN_CORES)
        ),
        "copied_bytes": copied,
    }
