"""XLA's CPU devices. They have no planes: their ops are events on the host's threads."""

import polars as pl

from tfprof_polars.columns.series import mask_of
from tfprof_polars.ingest.backends import xla
from tfprof_polars.ingest.backends.base import Backend
from tfprof_polars.ingest.timeline.kinds import stat
from tfprof_polars.ingest.timeline.roles import Role, Runs, on
from tfprof_polars.ingest.timeline.vocabulary import Stat


class XlaCpu(Backend):
    device_names = "^CPU:"
    runs = Runs.ON_POOL
    precedence = 1
    is_accelerator = False

    def ops(self, kinds: pl.DataFrame) -> pl.DataFrame:
        """Host events with `hlo_op`, except those that only launch the instruction on an accelerator."""
        is_cpu = on(Role.HOST) & stat(Stat.HLO_OP).is_not_null()
        if not kinds[f"stat.{Stat.HLO_OP}"].count() or not mask_of(kinds, is_cpu).any():
            return kinds[["kind"]][:0]
        if (kinds["runs"] != Runs.ON_HOST.value).any():
            program = pl.format("{}/{}", stat(Stat.HLO_MODULE).fill_null(""), stat(Stat.PROGRAM_ID).fill_null(0))
            accelerated = kinds.filter(on(Role.STREAM)).select(program).to_series()
            is_cpu &= stat(Stat.DEVICE_ORDINAL).is_not_null() & ~program.is_in(accelerated.unique().to_list())
        return kinds.filter(is_cpu).select(
            *xla.tagged_columns(), device=pl.format("CPU:{}", stat(Stat.DEVICE_ORDINAL).fill_null(0))
        )


BACKEND = XlaCpu()
