"""The kind, group and size of PyTorch's collectives."""

from contextlib import suppress
from typing import Any

import polars as pl

from tfprof_polars.ingest.backends.pytorch.tensors import Inputs, element
from tfprof_polars.ingest.timeline.kinds import stat
from tfprof_polars.ingest.timeline.kineto_names import Arg

_COLUMNS = pl.Schema({"collective_kind": pl.String, "group_size": pl.Int64, "collective_bytes": pl.Int64})
# What stands for each kind in the names of calls and kernels, in lower case and without underscores.
_KINDS = {
    "reducescatter": "reduce-scatter",
    "allreduce": "all-reduce",
    "crossdevicereduce": "all-reduce",
    "allgather": "all-gather",
    "alltoall": "all-to-all",
    "broadcast": "collective-broadcast",
    "send": "collective-permute",
    "recv": "collective-permute",
    **{name: name for name in ("barrier", "reduce", "gather", "scatter")},
}
_STATED = [Arg.COLLECTIVE, Arg.ELEMENTS_IN, Arg.ELEMENTS_OUT, Arg.ELEMENT_TYPE, Arg.GROUP_SIZE]
# Servers bring collectives of their own. Only the function's name counts, not its template's arguments.
OWN_KERNELS = (
    r"(?i)^(void )?(\(anonymous namespace\)::)?[\w:]*(all_?(reduce|gather|to_?all)|reduce_?scatter|cross_device_reduce)"
)


def describe_collectives(
    own: pl.DataFrame, parameters: pl.DataFrame, calls: pl.DataFrame, sole_group: int | None
) -> pl.DataFrame:
    """The three frames have a row of kinds for each collective: its own, and those of the `record_param_comms` op
    and the `nccl:` annotation around its launch. `sole_group` is the job's size, if it has only one process group.
    """
    facts = own.select(
        "name",
        calls["name"].alias("call"),
        *(calls[f"stat.{name}"] for name in (Arg.INPUT_DIMS, Arg.INPUT_TYPES)),
        *(pl.coalesce(stat(name), parameters[f"stat.{name}"]) for name in _STATED),
    )
    rows = [_describe(row[0], row[1], Inputs(row[2], row[3], None), row[4:], sole_group) for row in facts.iter_rows()]
    return pl.DataFrame(rows, _COLUMNS, orient="row")


def _describe(
    name: str, call: str | None, inputs: Inputs, stated: tuple[Any, ...], sole_group: int | None
) -> tuple[str | None, int | None, int | None]:
    stated_name, count_in, count_out, type_name, group = stated
    names = [text.partition("<")[0].lower().replace("_", "") for text in (stated_name, call, name) if text]
    kind = next((kind for text in names for word, kind in _KINDS.items() if word in text), None)
    group = group or sole_group
    size = None
    if count_in is not None and (width := element(type_name)[1]):
        size = width * (count_in if kind == "all-to-all" else max(count_in, count_out or 0))
    else:
        with suppress(LookupError, ValueError):
            size = inputs.bytes(0)
        if kind == "all-gather":  # The annotation has only this rank's shard.
            size = size and group and size * group
    return kind, group, size if size is None or 0 <= size < 1 << 62 else None
