from typing import TYPE_CHECKING

import click

from tfprof_polars.cli.common import format_option, with_profiles

if TYPE_CHECKING:
    from tfprof_polars.profiles import Profiles

_VIEWS = ("input_analysis", "step_summary", "input_stages", "input_time_breakdown", "input_ops", "diagnostics")
_CHECKERS = ("input_pipeline", "host_to_device", "output", "kernel_launch", "collectives", "unexplained_time")


@click.command("input")
@format_option
@with_profiles
def command(profiles: "Profiles", output_format: str) -> None:
    """Is it input bound, and at which stage?

    The formats other than table give the view input_analysis.

    \b
    Example: tfprof input logs/
    """
    from tfprof_polars.present.analyses import print_input, sections
    from tfprof_polars.present.formats import write_rows
    from tfprof_polars.present.terminal import console

    if output_format != "table":
        write_rows(profiles.table("input_analysis"), output_format)
        return
    out, tables = console(), {view: profiles.table(view) for view in _VIEWS}
    tables["advice"] = profiles.sql("FROM advice WHERE list_contains(?, checker)", [list(_CHECKERS)])
    for verdict in sections(out, tables["input_analysis"], "profile_id"):
        print_input(out, {view: rows.filter(profile_id=verdict["profile_id"][0]) for view, rows in tables.items()})
