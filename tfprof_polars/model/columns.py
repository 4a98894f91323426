"""How a table is described, and the columns that several tables share."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import polars as pl

from tfprof_polars.model.categories import STEP_CATEGORIES
from tfprof_polars.model.identity import PROFILE


class Column(NamedTuple):
    dtype: pl.DataType
    description: str


@dataclass(frozen=True)
class Table:
    description: str
    columns: dict[str, Column]

    @cached_property
    def dtypes(self) -> pl.Schema:
        return pl.Schema({name: column.dtype for name, column in self.columns.items()})

    @cached_property
    def own_dtypes(self) -> pl.Schema:
        """Without the columns that say whose a row is."""
        return pl.Schema({name: dtype for name, dtype in self.dtypes.items() if name not in PROFILE})

    @cached_property
    def empty(self) -> pl.DataFrame:
        return self.dtypes.to_frame()


def integer(description: str) -> Column:
    return Column(pl.Int64(), description)


def real(description: str) -> Column:
    return Column(pl.Float64(), description)


def text(description: str) -> Column:
    return Column(pl.String(), description)


def flag(description: str) -> Column:
    return Column(pl.Boolean(), description)


PROFILE_ID = text("A hash of the profile's canonical path or URL.")
RUN = text("The capture's name, as TensorBoard shows it.")
HOST = text("The host, named after its file.")
PLANE_ID = integer("The plane's position in the file.")
LINE_ID = integer("The line's position in the file, counted across planes.")
EVENT_ID = integer("The event's number in its profile: by line, then by start.")
EVENT_TYPE_ID = integer("The event metadata's position in the file, counted across planes.")
STEP_ID = integer("The step's position in its profile, from 0; NULL outside steps.")
START = integer("The start, from the profile's origin.")
DURATION = integer("The time from start to end.")
SOURCE_ID = text("The id in the file, which may repeat.")
EVENT_NAME = text("The event's name, without any `#key=value#` suffix.")
EVENT_TYPE = text("The known host event, or `TfOpRun` or `Iterator` for an op; else NULL.")
IS_INTERNAL = flag("Whether trace viewers hide it.")
SIDE = text("`device` for what an accelerator or XLA ran, else `host`. Nothing adds across sides.")
DEVICE = text("`GPU:0`, `TPU:3`, `CPU:0` (XLA on the CPU) or `host`.")
MODULE_ID = text("The XLA program id, in decimal.")
OP_NAME = text("The HLO instruction, else the framework op, else the kernel.")
OP_TYPE = text("The framework op's type, else the HLO category.")
FRAMEWORK_OP = text("The TensorFlow or JAX op, with its name scopes.")
CATEGORY = text("One of " + ", ".join(f"`{category}`" for category in STEP_CATEGORIES) + ".")


def profile_table(description: str, /, **columns: Column) -> Table:
    return Table(description, {"profile_id": PROFILE_ID, "run": RUN, "host": HOST, **columns})


def stats_table(description: str, **key: Column) -> Table:
    values = {
        "name": text("The stat's name."),
        "int_value": integer("An integer. An unsigned one keeps its bit pattern, so it may read as negative."),
        "double_value": real("A floating-point value."),
        "str_value": text("Text, with references resolved."),
        "bytes_value": Column(pl.Binary(), "Bytes, such as an HLO module."),
        "is_internal": IS_INTERNAL,
    }
    return Table(description, {"profile_id": PROFILE_ID, **key, **values})
