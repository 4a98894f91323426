"""The one place that decides what is a collective, and of which kind."""

import polars as pl

# Each kind as HLO spells it. An op is of the kind that its HLO category or its instruction's name starts with.
KINDS = (
    "all-reduce",
    "all-gather",
    "all-to-all",
    "ragged-all-to-all",
    "reduce-scatter",
    "collective-permute",
    "collective-broadcast",
)
_LIBRARY_KERNELS = r"(?i)^(void )?(nccl|rccl|msccl)"


def is_collective(
    hlo_category: pl.Expr | None = None, instruction: pl.Expr | None = None, kernel: pl.Expr | None = None
) -> pl.Expr:
    """Whether any of an op's names shows a collective. Asynchronous wrappers show it only in the instruction."""
    starts = f"^({'|'.join(KINDS)})"
    patterns = (hlo_category, starts), (instruction, starts), (kernel, _LIBRARY_KERNELS)
    return pl.any_horizontal(name.str.contains(pattern) for name, pattern in patterns if name is not None)
