"""The HLO modules that a recording embeds."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np
import polars as pl

from tfprof_polars.columns.arrays import Array
from tfprof_polars.formats.hlo.program import Program
from tfprof_polars.formats.recording import Recording
from tfprof_polars.formats.wire.messages import DamageError, Messages
from tfprof_polars.ingest.backends.xla import unsigned_text
from tfprof_polars.ingest.timeline.vocabulary import Stat, todays_stat_name
from tfprof_polars.model.diagnostics import Diagnostic

_MOST_DAMAGED = 32  # Each costs a few more attempts, so past this number the rest are given up.


class Modules:
    def __init__(self, recording: Recording, type_stats: pl.DataFrame, notes: list[Diagnostic]) -> None:
        """Damage is added to `notes` as it is met."""
        self._recording, self._notes = recording, notes
        name = pl.col("name")
        payloads = type_stats.with_row_index("row").filter(todays_stat_name(name) == Stat.HLO_PROTO.value)
        ids = type_stats.filter(name=Stat.PROGRAM_ID.value).unique("owner", keep="last")
        self.table = (
            payloads.select("row", "owner")
            .hstack(recording.event_types.select("name", "key")[payloads["owner"]])
            .join(ids.select("owner", "int_value"), on="owner", how="left", maintain_order="left")
            .select(
                "row",
                hlo_module=name.str.replace(r"\(\d+\)$", ""),
                hlo_module_id=pl.coalesce(
                    unsigned_text(pl.col("int_value")), name.str.extract(r"\((\d+)\)$"), unsigned_text(pl.col("key"))
                ),
            )
            .unique("hlo_module_id", keep="first", maintain_order=True)
        )

    def read(self, describe: Callable[[Program], pl.DataFrame], ids: pl.Series | None = None) -> pl.DataFrame | None:
        """What `describe` makes of these modules, or of all; None if there is none that is sound.

        Its column `module` gives way to `hlo_module` and `hlo_module_id`. A damaged module costs only its own rows.
        """
        modules = self.table if ids is None else self.table.filter(pl.col("hlo_module_id").is_in(ids.implode()))
        if modules.is_empty():
            return None
        protos = self._recording.event_type_payloads(modules["row"].to_numpy().astype(np.int64))
        parts, damaged, waiting = [], list[int](), [np.arange(modules.height)]
        while waiting:
            rows = waiting.pop()
            if len(damaged) < _MOST_DAMAGED and (part := _attempt(describe, protos, rows)) is not None:
                parts.append(modules.drop("row")[rows[part["module"].to_numpy()]].hstack(part.drop("module")))
            elif len(rows) > 1 and len(damaged) < _MOST_DAMAGED:
                waiting += reversed(np.array_split(rows, 2))
            else:
                damaged += rows.tolist()
        for name in modules["hlo_module"].gather(damaged[:_MOST_DAMAGED]):
            message = f"The HLO of {name} is damaged, so its layers, shapes, costs or buffers are unknown."
            self._notes.append(Diagnostic("damaged_hlo", "warning", message))
        return pl.concat(parts) if parts else None


def _attempt(describe: Callable[[Program], pl.DataFrame], protos: Messages, rows: Array) -> pl.DataFrame | None:
    with suppress(DamageError):
        return describe(Program(protos.take(rows)))
    return None
