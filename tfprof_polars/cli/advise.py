from typing import TYPE_CHECKING

import click

from tfprof_polars.cli.common import format_option, with_profiles

if TYPE_CHECKING:
    from tfprof_polars.profiles import Profiles


@click.command("advise")
@format_option
@with_profiles
def command(profiles: "Profiles", output_format: str) -> None:
    """What should I try next?

    \b
    Example: tfprof advise logs/ --latest
    """
    from tfprof_polars.present.analyses import print_advice
    from tfprof_polars.present.formats import write_rows
    from tfprof_polars.present.terminal import console

    if output_format == "table":
        print_advice(console(), profiles.table("advice"))
    else:
        write_rows(profiles.table("advice"), output_format)
