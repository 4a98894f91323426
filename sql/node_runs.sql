-- The totals of each run that StatsCalculator's closing lines summarise.
CREATE VIEW node_runs AS
SELECT
    profile_id, run, host, side, step_id,
    sum(self_ps)::BIGINT AS time_ps,  -- The sum over its nodes, which is not wall time.
    sum(memory_bytes)::BIGINT AS memory_bytes  -- The bytes that its nodes allocated.
FROM _node_calls
GROUP BY profile_id, run, host, side, step_id
ORDER BY run, host, profile_id, side, step_id;
