"""The four aggregations a third time, as plainly as possible. Each maps a row's key to its figures."""

import statistics
from collections import defaultdict

import numpy as np


def grouped(rows, *key):
    groups = defaultdict(list)
    for row in rows:
        groups[tuple(row[name] for name in key)].append(row)
    return groups


def known(rows, name):
    return [row[name] for row in rows if row[name] is not None]


def total(rows, name):
    return sum(known(rows, name)) if known(rows, name) else None


def op_metrics(ops):
    return {
        key: {
            "occurrences": total(rows, "occurrences"),
            "time_ps": total(rows, "duration_ps"),
            "self_time_ps": total(rows, "self_ps"),
            "flops": total(rows, "flops"),
            "min_time_ps": min(known(rows, "min_time_ps"), default=None),
            "op_type": min(known(rows, "op_type"), default=None),
        }
        for key, rows in grouped(ops, "device", "hlo_module_id", "name").items()
    }


def device_utilization(ops):
    found = {}
    for key, rows in grouped(ops, "device").items():
        spans = [(row["start_ps"], row["duration_ps"]) for row in rows]
        spans = [range(start, start + length) for start, length in spans if None not in (start, length)]
        window = max(span.stop for span in spans) - min(span.start for span in spans) if spans else None
        busy = len(set().union(*spans)) if spans else None
        found[key] = {"busy_ps": busy, "window_ps": window, "utilization": busy / window if window else None}
    return found


def step_summary(steps):
    times = [time / 1e9 for time in known([step for step in steps if step["is_complete"]], "duration_ps")]
    periods = [time / 1e9 for time in known(steps, "period_ps")]
    return {
        (): {
            "steps": len(times),
            "mean_ms": statistics.mean(times) if times else None,
            "stddev_ms": statistics.stdev(times) if len(times) > 1 else None,
            "p90_ms": np.percentile(times, 90) if times else None,
            "period_ms": statistics.mean(periods) if periods else None,
        }
    }


def node_type_summary(ops):
    runs = len(set(known(ops, "step_id")))
    calls = sorted(
        (op for op in ops if op["step_id"] is not None or not runs), key=lambda op: (op["step_id"] or 0, op["event_id"])
    )
    nodes = [
        {
            "side": side,
            "type": rows[0]["op_type"] or "<>",
            "time": total(rows, "self_ps"),
            "calls": total(rows, "occurrences"),
            "bytes": [None, *known(rows, "memory_bytes")][-1],
        }
        for (side, _, _), rows in grouped(calls, "side", "hlo_module_id", "name").items()
    ]
    return {
        key: {
            "nodes": len(rows),
            "avg_ms": total(rows, "time") and total(rows, "time") / 1e9 / max(runs, 1),
            "times_called": total(rows, "calls") / max(runs, 1),
            "memory_bytes": total(rows, "bytes"),
        }
        for key, rows in grouped(nodes, "side", "type").items()
    }
