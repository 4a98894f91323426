"""The page of a comparison."""

from tfprof_polars.analyses.comparison import Comparison
from tfprof_polars.analyses.gate import Gate
from tfprof_polars.analyses.layers import unnamed
from tfprof_polars.present.comparison import headlines, largest_changes, remarks, tables
from tfprof_polars.present.pages.figures import change_chart
from tfprof_polars.present.pages.page import render

_CHART_ROWS = 15
_TABLE_ROWS = 40


def diff_page(by_op: Comparison, by_layer: Comparison, gate: Gate) -> str:
    has_layers = bool(set(by_layer.ops["name"]) - {unnamed("layer")})
    parts = [
        ("category", by_op, by_op.categories),
        ("cause", by_op, by_op.causes),
        *[("layer", by_layer, by_layer.ops)] * has_layers,
        ("op", by_op, by_op.ops),
    ]
    sections = [
        {
            "by": by,
            "chart": change_chart(largest_changes(rows, _CHART_ROWS), by_category=by == "category"),
            "table": list(tables(comparison, by, _TABLE_ROWS))[-1],
        }
        for by, comparison, rows in parts
        if rows.height
    ]
    findings = [(*remark, None) for remark in remarks(by_op, gate)]
    return render("diff.html.jinja", facts=list(headlines(by_op, gate)), findings=findings, sections=sections)
