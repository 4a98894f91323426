"""The HLO modules that a recording embeds."""

import re
from collections.abc import Callable, Hashable
from contextlib import suppress
from functools import cached_property, lru_cache

import numpy as np
import polars as pl

from tfprof_polars.columns.arrays import Array, where
from tfprof_polars.columns.series import distinct_texts, is_one_of, positions, table
from tfprof_polars.formats.hlo.program import Program
from tfprof_polars.formats.recording import Recording
from tfprof_polars.formats.wire.messages import DamageError, Messages
from tfprof_polars.ingest.hlo.instructions import Instructions
from tfprof_polars.ingest.timeline.vocabulary import Stat, spellings
from tfprof_polars.model.diagnostics import Diagnostic

_MOST_DAMAGED = 32  # Each costs a few more attempts, so past this number the rest are given up.
_SMALL_BYTES = 1 << 20  # With no more HLO than this, decoding all of it at once costs less than decoding twice.
_MOST_SHARED_BYTES = 8 << 20
_WITH_ID = re.compile(r"(?s)(.*)\((\d+)\)")
_NO_MODULES = pl.Schema(dict.fromkeys(["hlo_module", "hlo_module_id"], pl.String)).to_frame()

Describer = Callable[[Instructions], pl.DataFrame]


class Modules:
    """`table` has the `hlo_module` and `hlo_module_id` of each."""

    def __init__(self, recording: Recording, type_stats: pl.DataFrame, notes: list[Diagnostic]) -> None:
        """Damage is added to `notes` as it is met."""
        self._recording, self._notes = recording, notes
        self._rows, self.table = _find(recording, type_stats)

    def read(self, describe: Describer, ids: pl.Series | None = None) -> pl.DataFrame | None:
        """What `describe` makes of these modules, or of all; None if there is none that is sound.

        Its column `module` gives way to those of `table`. A damaged module costs only its own rows.
        """
        wanted = np.arange(self.table.height)
        if ids is not None and len(wanted):
            listed = distinct_texts(ids)
            wanted = np.flatnonzero([one in listed for one in self.table["hlo_module_id"].to_list()])
        if not len(wanted):
            return None
        key, damage = (describe, *wanted.tolist()), len(self._notes)
        if (rows := self._answers.get(key)) is None:
            rows = self._decode(describe, wanted, is_all=ids is None)
            if rows is not None and len(self._notes) == damage:
                self._answers[key] = rows
        return None if rows is None else rows.clone()

    @property
    def _answers(self) -> dict[Hashable, pl.DataFrame]:
        """The ranks of a job and the runs of a program embed the same HLO, so what was made of it is shared."""
        return {} if self._protos.byte_count() > _MOST_SHARED_BYTES else _answers_for(self._contents)

    @cached_property
    def _contents(self) -> Hashable:
        return *self.table.rows(), *self._protos.digests()

    def _decode(self, describe: Describer, wanted: Array, *, is_all: bool) -> pl.DataFrame | None:
        if is_all or self._protos.byte_count() <= _SMALL_BYTES:
            with suppress(DamageError):
                rows = describe(self._all)
                if len(wanted) < self.table.height:
                    rows = rows[positions(where(np.isin(rows["module"].to_numpy(), wanted)))]
                return self._labelled(rows, np.arange(self.table.height))
        return self._read_apart(describe, wanted)

    @cached_property
    def _protos(self) -> Messages:
        return self._recording.event_type_payloads(self._rows)

    @cached_property
    def _all(self) -> Instructions:
        """It is kept, so that the ops and all tables about programs share one decoding."""
        return Instructions(Program(self._protos))

    def _read_apart(self, describe: Describer, wanted: Array) -> pl.DataFrame | None:
        """Only these modules. Damaged ones are found by halving."""
        parts, damaged, waiting = [], list[int](), [wanted]
        while waiting:
            modules = waiting.pop()
            if len(damaged) < _MOST_DAMAGED:
                with suppress(DamageError):
                    parts.append(self._labelled(describe(Instructions(Program(self._protos.take(modules)))), modules))
                    continue
            if len(modules) > 1 and len(damaged) < _MOST_DAMAGED:
                waiting += reversed(np.array_split(modules, 2))
            else:
                damaged += modules.tolist()
        for module in damaged[:_MOST_DAMAGED]:
            name = self.table["hlo_module"][module]
            message = f"The HLO of {name} is damaged, so its layers, shapes, costs or buffers are unknown."
            self._notes.append(Diagnostic("damaged_hlo", "warning", message))
        return pl.concat(parts) if parts else None

    def _labelled(self, rows: pl.DataFrame, modules: Array) -> pl.DataFrame:
        """`modules` are those that the column `module` counts."""
        labelled = self.table[positions(modules[rows["module"].to_numpy()])].hstack(rows)
        labelled.drop_in_place("module")
        return labelled


@lru_cache(maxsize=2)
def _answers_for(_contents: Hashable) -> dict[Hashable, pl.DataFrame]:
    return {}


def _find(recording: Recording, type_stats: pl.DataFrame) -> tuple[Array, pl.DataFrame]:
    """The row in `type_stats` of each module, and its name and id. Of modules with one id the first counts."""
    rows = np.flatnonzero(is_one_of(type_stats["name"], *spellings(Stat.HLO_PROTO)))
    if not len(rows):
        return rows, _NO_MODULES
    owners = type_stats["owner"].to_numpy()
    stated = where(is_one_of(type_stats["name"], Stat.PROGRAM_ID) & np.isin(owners, owners[rows]))
    ids = dict(type_stats["owner", "int_value"][positions(stated)].rows())
    found: dict[str, tuple[int, str]] = {}
    types = recording.event_types["name", "key"][positions(owners[rows])].rows()
    for row, (name, key) in zip(rows.tolist(), types, strict=True):
        parts, number = _WITH_ID.fullmatch(name), ids.get(owners[row])
        in_name = parts[2] if parts and number is None else None
        module_id = in_name or str((key if number is None else number) % (1 << 64))
        found.setdefault(module_id, (row, parts[1] if parts else name))
    kept, names = zip(*found.values(), strict=True)
    return np.array(kept), table(hlo_module=pl.Series(names), hlo_module_id=pl.Series([*found]))
