from typing import TYPE_CHECKING

import click

from tfprof_polars.cli.common import complain, format_option, with_profiles

if TYPE_CHECKING:
    from tfprof_polars.profiles import Profiles


@click.command("steps")
@format_option
@with_profiles
def command(profiles: "Profiles", output_format: str) -> None:
    """How long is each step, and what is it made of?

    \b
    Example: tfprof steps logs/ --format csv
    """
    from tfprof_polars.present.analyses import print_steps, sections
    from tfprof_polars.present.formats import write_rows
    from tfprof_polars.present.terminal import console
    from tfprof_polars.present.text import one_line
    from tfprof_polars.step_table import slowest_and_median, step_table

    for run, message in profiles.table("diagnostics").filter(code="no_steps").select("run", "message").iter_rows():
        complain(one_line(f"{run}: {message}"))
    steps = step_table(profiles)
    if output_format != "table":
        write_rows(steps, output_format)
        return
    out, summaries = console(), profiles.table("step_summary")
    for rows in sections(out, steps, "profile_id"):
        summary = summaries.filter(profile_id=rows["profile_id"][0]).row(0, named=True)
        print_steps(out, rows, summary, slowest_and_median(rows))
