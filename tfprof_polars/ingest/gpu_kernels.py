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


def launch_columns(kinds: pl.DataFrame) -> pl.DataFrame:
    """A row for each kind. Many kernels have the same details, so each distinct text is parsed once."""
    details, kernel = stat(Stat.KERNEL_DETAILS), pl.col("name")
    texts = kinds.select(details=details)
    parsed = texts.join(_parse(texts.drop_nulls().unique()), on="details", how="left", maintain_order="left")
    occupancy = pl.coalesce(parsed["occupancy"], stat(Stat.THEORETICAL_OCCUPANCY_PCT))
    return kinds.select(
        *parsed["grid", "block", "registers", "shared_bytes"],
        occupancy_percent=pl.when(occupancy > 0).then(occupancy),
        uses_tensor_cores=pl.when(details.is_not_null() & ~kernel.str.contains(_GENERATED)).then(
            kernel.str.contains(_TENSOR_CORES) & ~kernel.str.contains(_PLAIN_CORES)
        ),
        copied_bytes=stat(Stat.MEMCPY_DETAILS).str.extract(r"(?:size|num_bytes):([0-9]+)").cast(pl.Int64, strict=False),
    )


def _parse(texts: pl.DataFrame) -> pl.DataFrame:
    details = pl.col("details")

    def number(key: str) -> pl.Expr:
        return details.str.extract(rf"(?:^|\s)(?:{key}):([0-9]+)(?:\s|$)").cast(pl.UInt32, strict=False).cast(pl.Int64)

    return texts.with_columns(
        *(
            details.str.extract(rf"{key}:([0-9]+,[0-9]+,[0-9]+)").fill_null("1,1,1").alias(key)
            for key in ("grid", "block")
        ),
        registers=number("regs"),
        shared_bytes=number("static_shared|shm|group_mem") + number("dynamic_shared").fill_null(0),
        occupancy=details.str.extract(r"occ_pct:([0-9.]+)").cast(pl.Float64, strict=False),
    ).with_columns(
        pl.when(pl.col("registers").fill_null(0) <= _MOST_REGISTERS).then(pl.col("registers", "shared_bytes"))
    )
