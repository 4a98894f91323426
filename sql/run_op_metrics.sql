-- Which ops cost most in the whole run? One row per op on a side, over all hosts and devices.
-- Modules are matched by name, since their ids may differ between hosts.
CREATE VIEW run_op_metrics AS
SELECT
    run, side, hlo_module, name,
    min(op_type) AS op_type,
    min(framework_op) AS framework_op,
    max(hosts) AS hosts,  -- The hosts that ran it.
    sum(occurrences)::BIGINT AS occurrences,
    sum(time_ps)::BIGINT AS time_ps,
    sum(self_time_ps)::BIGINT AS self_time_ps,
    min(min_time_ps) AS min_time_ps,
    sum(flops)::DOUBLE AS flops,
    sum(bytes_accessed)::DOUBLE AS bytes_accessed
FROM _pooled_ops
GROUP BY run, side, hlo_module, name
ORDER BY run, side, self_time_ps DESC NULLS LAST, name, hlo_module;
