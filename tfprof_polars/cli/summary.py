from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING

import click

from tfprof_polars.cli.common import format_option, with_profiles

if TYPE_CHECKING:
    from tfprof_polars.profiles import Profiles


@click.command("summary")
@format_option
@with_profiles
def command(profiles: "Profiles", output_format: str) -> None:
    """One screen: step time, top ops, advice.

    Many runs, and the formats other than table, give one row per run.

    \b
    Example: tfprof summary logs/ --latest --steps 5:
    """
    from tfprof_polars.overview import summarize

    overview = summarize(profiles, meanwhile=partial(import_module, "tfprof_polars.present.summary"))

    from tfprof_polars.present.formats import write_rows
    from tfprof_polars.present.summary import print_summary
    from tfprof_polars.present.terminal import console

    if output_format == "table":
        print_summary(console(), overview)
    else:
        write_rows(overview.runs, output_format)
