-- Which TensorFlow or JAX ops cost most? One row per framework op on a side; an op without one stands for itself.
CREATE VIEW framework_op_metrics AS
WITH parts AS (
    SELECT
        profile_id, run, host, side,
        coalesce(framework_op, name) AS framework_op,
        min(op_type) AS op_type,
        bool_or(is_eager) AS is_eager,
        sum(occurrences) AS occurrences,
        sum(time_ps) AS time_ps,
        sum(self_time_ps) AS self_time_ps,
        sum(flops) AS flops,
        sum(bytes_accessed) AS bytes_accessed
    FROM op_metrics
    GROUP BY profile_id, run, host, side, hlo_module, hlo_module_id, name, coalesce(framework_op, name)
),
sides AS (
    SELECT profile_id, side, sum(total_time_ps) AS total_ps, sum(total_op_time_ps) AS op_ps FROM op_totals GROUP BY ALL
)
SELECT
    profile_id, run, host, side,
    framework_op AS name,  -- The framework op.
    coalesce(min(op_type), 'Unknown') AS op_type,
    bool_or(is_eager) AS is_eager,
    max(occurrences)::BIGINT AS occurrences,  -- The greatest count among the device ops that it became.
    sum(time_ps)::BIGINT AS time_ps,
    sum(self_time_ps)::BIGINT AS self_time_ps,
    try_cast(sum(flops) AS BIGINT) AS flops,
    try_cast(sum(bytes_accessed) AS BIGINT) AS bytes_accessed,
    sum(self_time_ps)::BIGINT / 1e9 AS self_time_ms,
    100 * sum(self_time_ps) / nullif(total_ps, 0) AS total_time_percent,  -- Its share of the side, idle time included.
    100 * sum(self_time_ps) / nullif(op_ps, 0) AS op_time_percent  -- Its share of the side without idle time.
FROM parts JOIN sides USING (profile_id, side)
GROUP BY profile_id, run, host, side, framework_op, total_ps, op_ps
ORDER BY run, host, profile_id, side, self_time_ps DESC NULLS LAST, name;
