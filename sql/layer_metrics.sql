-- Which layer, pass or line of source costs most? One row for the ops of a device that agree in all three, and in what
-- bounds them. The counts of loops and calls are left out, so the rows add up.
CREATE VIEW layer_metrics AS
WITH bounds AS (SELECT profile_id, device, hlo_module_id, name, min(bound_by) AS resource FROM roofline GROUP BY ALL),
bounded AS (
    SELECT costs.*, CASE WHEN category IN ('device_compute', 'host_compute') THEN resource ELSE category END AS bound
    FROM _op_costs AS costs
    LEFT JOIN bounds ON (bounds.profile_id, bounds.device, bounds.name) = (costs.profile_id, costs.device, costs.name)
        AND bounds.hlo_module_id IS NOT DISTINCT FROM costs.hlo_module_id
)
SELECT
    profile_id, run, host, side, device,
    layer,  -- The user's own scopes around the ops.
    phase,  -- `forward`, `backward` or `recompute`, where the file tells.
    source_file,  -- The file of the program that made the ops.
    source_line,  -- The line in that file.
    bound AS bound_by,  -- As in `roofline`; for ops that do not compute, their category.
    sum(occurrences)::BIGINT AS occurrences,  -- Executions of ops.
    sum(duration_ps)::BIGINT AS time_ps,  -- The time of all executions.
    sum(self_ps)::BIGINT AS self_time_ps,  -- That time, less the time inside other ops.
    sum(flops)::DOUBLE AS flops,  -- Floating-point operations, of the ops for which they are known.
    sum(self_ps) FILTER (flops IS NOT NULL)::BIGINT AS costed_ps,  -- The self time of those ops.
    sum(bytes_accessed)::DOUBLE AS bytes_accessed,  -- Bytes read and written, by the ops for which they are known.
    sum(self_ps) FILTER (bytes_accessed IS NOT NULL)::BIGINT AS sized_ps  -- The self time of those ops.
FROM bounded
GROUP BY profile_id, run, host, side, device, layer, phase, source_file, source_line, bound
ORDER BY run, host, profile_id, side, self_time_ps DESC NULLS LAST, device, layer, phase, source_file, source_line, bound;
