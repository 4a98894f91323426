-- Which types of op cost most? One row per type on a device.
CREATE VIEW op_type_metrics AS
SELECT
    profile_id, run, host, side, device,
    coalesce(op_type, 'Unknown') AS op_type,
    sum(occurrences)::BIGINT AS occurrences,  -- Executions, not kernels.
    sum(duration_ps)::BIGINT AS time_ps,  -- The time of all executions.
    sum(self_ps)::BIGINT AS self_time_ps,  -- That time, less the time inside other ops.
    sum(self_ps)::BIGINT / 1e9 AS self_time_ms  -- The self time again, for tools that round large integers.
FROM _op_sums
GROUP BY profile_id, run, host, side, device, coalesce(op_type, 'Unknown')
ORDER BY run, host, profile_id, side, self_time_ps DESC NULLS LAST, op_type, device;
