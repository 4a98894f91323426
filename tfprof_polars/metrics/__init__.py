"""The four main aggregations as Polars expressions, for use on your own selection of rows.

Each gives the same names, types and values as the view of its name.
"""

from tfprof_polars.metrics._nodes import node_type_summary
from tfprof_polars.metrics._ops import device_utilization, op_metrics
from tfprof_polars.metrics._ops import op_metrics_of_sums as op_metrics_of_sums  # For the engine.
from tfprof_polars.metrics._steps import step_statistics as step_statistics  # For our own analyses.
from tfprof_polars.metrics._steps import step_summary

__all__ = ["device_utilization", "node_type_summary", "op_metrics", "step_summary"]
