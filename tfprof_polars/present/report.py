"""The HTML report: one file, with no scripts and nothing to fetch."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from tfprof_polars.analyses.report import TOP_ROWS, Report
from tfprof_polars.present import charts, summary, text, wall_time
from tfprof_polars.present.messages import one_line

_LISTED_RUNS = 500


def report_html(report: Report) -> str:
    environment = Environment(
        loader=PackageLoader("tfprof_polars.present", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template("report.html.jinja").render(
        report=report,
        charts=charts,
        wall=wall_time,
        one_line=one_line,
        summary=summary,
        text=text,
        top_rows=TOP_ROWS,
        listed_runs=_LISTED_RUNS,
    )
