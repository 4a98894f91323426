"""What a known remedy would mend in each kind of op. An op has at most one, so one cause makes one finding."""

from functools import cache

import polars as pl

from tfprof_polars.columns.row_cache import Describer, cached_select
from tfprof_polars.columns.series import distinct_texts, is_one_of, repeated
from tfprof_polars.ingest.backends import backend_of
from tfprof_polars.ingest.ops.class_names import PRODUCTS, TRANSPOSES

_CLASS, _KERNEL, _OP, _PRECISION = pl.col("op_class"), pl.col("kernel"), pl.col("op_type"), pl.col("precision")
_IS_XLA, _ON_TENSOR_CORES = pl.col("instruction").is_not_null(), pl.col("uses_tensor_cores")


def find_inefficiencies(ops: pl.DataFrame) -> pl.Series:
    """For ops with their classes. Each is that of the first condition that it meets."""
    has_accelerator = any(backend_of(device).is_accelerator for device in distinct_texts(ops["device"]))
    # cuBLAS and cuDNN use these kernels only on GPUs that have no tensor cores.
    is_maxwell = has_accelerator and ops["kernel"].drop_nulls().str.contains("maxwell_", literal=True).any()
    if not (has_accelerator or ops["is_chain"].any() or is_one_of(ops["op_class"], "optimizer").any()):
        return repeated(None, pl.String(), ops.height)
    return _finder(has_accelerator, is_maxwell, bool(is_one_of(ops["side"], "host").all()))(ops)["inefficiency"]


@cache
def _finder(has_accelerator: bool, is_maxwell: bool, is_host_only: bool) -> Describer:
    cases = {
        # On a CPU, only PyTorch has a fused form.
        "unfused_attention": pl.col("is_chain") & (has_accelerator | ~_IS_XLA),
        "per_tensor_update": _is_per_tensor_update(has_accelerator),
        **(_on_accelerators() if has_accelerator else {}),
    }
    if is_maxwell:
        del cases["no_tensor_cores"]
    first = pl.coalesce(pl.when(condition).then(pl.lit(name)) for name, condition in cases.items())
    return cached_select(inefficiency=pl.when((pl.col("side") == "device") | is_host_only).then(first))


def _has(text: pl.Expr, *parts: str) -> pl.Expr:
    return text.str.contains_any(list(parts), ascii_case_insensitive=True).fill_null(False)


def _is_per_tensor_update(has_accelerator: bool) -> pl.Expr:
    is_eager = _OP.str.starts_with("aten::") & ~_has(_OP, "_foreach_", "_fused_")
    is_tensorflow = ~_IS_XLA & _OP.str.contains("^[A-Z][A-Za-z0-9]*$") & has_accelerator
    return (_CLASS == "optimizer") & (is_eager | is_tensorflow | pl.col("is_own_program"))


def _on_accelerators() -> dict[str, pl.Expr]:
    is_compute, is_product = pl.col("category") == "device_compute", _CLASS.is_in(PRODUCTS)
    is_moved_by_xla = _IS_XLA & (
        _has(pl.col("instruction"), "transpose", "copy") | pl.col("hlo_category").eq_missing("data formatting")
    )
    # Only the last axis of an operand must be a multiple of 8, and a kernel's name may show that it copes.
    has_odd_size = pl.col("input_shapes").str.extract_all(r"\d{2,18}\]").list.eval(
        pl.element().str.strip_suffix("]").cast(pl.Int64) % 8 != 0
    ).list.any() & ~_has(_KERNEL, "align", "xmma", "nvjet", "ldg8", "cijk", "gemv")
    is_misaligned = (_ON_TENSOR_CORES & _KERNEL.str.contains(r"_align[12](\D|$)") & ~_has(_KERNEL, "d884")) | (
        (_CLASS == "matmul") & (_PRECISION == "16-bit") & has_odd_size
    )
    # Without shapes, the kernel's name must tell the precision.
    may_be_32_bit = _PRECISION.is_null() & ~_has(_KERNEL, "half", "f16", "fp16", "float16", "double", "dgem", "zgem")
    is_32_bit = _PRECISION.is_in(["fp32", "tf32"])
    is_plain = _CLASS.is_in(["elementwise", "layout", "reduction"]) & is_compute
    return {
        "pageable": ~is_compute & (_has(_KERNEL, "pageable") | _has(pl.col("copy_details"), "pageable")),
        "transposes": (_CLASS == "layout") & is_compute & (_has(_KERNEL, *TRANSPOSES) | is_moved_by_xla),
        "misaligned": is_product & is_misaligned,
        "no_tensor_cores": is_product & ~_ON_TENSOR_CORES & (may_be_32_bit | (_PRECISION == "fp32")),
        "32_bit": is_product & (is_32_bit | (may_be_32_bit & _has(_KERNEL, "tf32", "s1688"))),
        "unfused": is_plain
        & (pl.col("is_own_program") | (~_IS_XLA & _has(_KERNEL, "at::native", "eigen", "tensorflow"))),
    }
