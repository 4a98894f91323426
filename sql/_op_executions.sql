-- The time of each execution of an op, with all its kernels.
CREATE VIEW _op_executions AS
SELECT
    run, side, hlo_module, hlo_module_id, name,
    CASE WHEN kernel IS NULL THEN duration_ps // occurrences ELSE min_time_ps END AS ps
FROM ops
WHERE occurrences > 0;
