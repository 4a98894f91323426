-- Every call of a node: StatsCalculator's records of RunMetadata, and the ops of other formats.
-- Steps are the runs. A profile whose ops lie in no step is one run.
CREATE VIEW _node_calls AS
WITH calls AS NOT MATERIALIZED (
    SELECT
        profile_id, run, host, side, hlo_module_id, name, coalesce(op_type, '<>') AS node_type, step_id, event_id,
        run_order, start_ps, self_ps, self_ps AS call_ps, occurrences, memory_bytes
    FROM node_records
    UNION ALL
    SELECT
        profile_id, run, host, side, hlo_module_id, name, coalesce(op_type, '<>'), step_id, event_id,
        NULL, start_ps, self_ps, CASE WHEN kernel IS NULL THEN self_ps ELSE min_time_ps END, occurrences, memory_bytes
    FROM ops
    WHERE profile_id NOT IN (SELECT profile_id FROM profiles WHERE format = 'run_metadata')
)
SELECT
    calls.* EXCLUDE (event_id),
    (coalesce(step_id, 0) << 32) + event_id AS turn,
    greatest(step_count, 1) AS runs
FROM calls JOIN (SELECT profile_id, count(DISTINCT step_id) AS step_count FROM calls GROUP BY ALL) USING (profile_id)
WHERE step_id IS NOT NULL OR step_count = 0;
