"""The tables of an XSpace's planes and lines."""

from functools import cache

import numpy as np
import polars as pl

from tfprof_polars.formats.xspace import XSpace
from tfprof_polars.ingest.roles import Role, Roles
from tfprof_polars.ingest.vocabulary import Stat
from tfprof_polars.series import table


@cache
def on(*roles: Role) -> pl.Expr:
    return pl.col("role").is_in([role.value for role in roles])


def plane_stat(plane_stats: pl.DataFrame, name: str, column: str = "int_value") -> pl.Series:
    return plane_stats.filter(name=str(name))[column].drop_nulls()


def describe_planes(space: XSpace, roles: Roles, plane_stats: pl.DataFrame) -> pl.DataFrame:
    processes = dict(plane_stats.filter(name=Stat.PROCESS_ID.value).select("owner", "int_value").iter_rows())
    count = space.planes.height
    return table(
        **space.planes.to_dict(),
        plane_id=np.arange(count, dtype=np.int32),
        device=pl.Series(roles.devices, dtype=pl.String),
        process=pl.Series([processes.get(plane) for plane in range(count)], dtype=pl.Int64),
    )


def describe_lines(space: XSpace, roles: Roles) -> pl.DataFrame:
    return table(
        **space.lines.to_dict() | {"name": pl.Series(roles.names, dtype=pl.String)},
        line_id=np.arange(space.lines.height, dtype=np.int32),
        is_derived=np.array(roles.is_derived, np.bool_),
        role=pl.Series([role.value for role in roles.roles], dtype=pl.String),
        line_group=np.array(roles.groups, np.int64),
    )
