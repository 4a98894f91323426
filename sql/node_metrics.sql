-- StatsCalculator's figures for each node. On an XSpace the nodes are the ops of a side, and times are self times.
CREATE VIEW node_metrics AS
WITH nodes AS (
    SELECT
        calls.profile_id, calls.run, calls.host, side, hlo_module_id, calls.name, runs,
        arg_min(node_type, turn) AS node_type,
        arg_min(run_order, turn) AS run_order,
        min(turn) AS first_turn,
        min(calls.start_ps) AS first_start_ps,
        avg(calls.start_ps - CASE WHEN side IS NULL THEN 0 ELSE coalesce(steps.start_ps, 0) END) FILTER (occurrences > 0)
            AS mean_start_ps,
        -- The turn decides between calls that start together.
        arg_min(call_ps, CASE WHEN side IS NULL THEN 0 ELSE coalesce(calls.start_ps, 0) END * (1::HUGEINT << 64) + turn)
            AS first_ps,
        sum(self_ps)::BIGINT AS time_ps,
        sum(occurrences)::BIGINT AS calls,
        arg_max(memory_bytes, turn) AS memory_bytes,
        avg(memory_bytes) AS mean_memory_bytes
    FROM _node_calls AS calls LEFT JOIN steps USING (profile_id, step_id)
    GROUP BY calls.profile_id, calls.run, calls.host, side, hlo_module_id, calls.name, runs
)
SELECT
    profile_id, run, host,
    side,  -- `device` or `host`; NULL for RunMetadata, whose records StatsCalculator pools.
    hlo_module_id,
    name,  -- The node.
    node_type,  -- Its type when first seen, or `<>`.
    coalesce(run_order, row_number() OVER (PARTITION BY profile_id, side ORDER BY first_start_ps, first_turn))
        AS run_order,  -- Its position when first seen, from 1.
    mean_start_ps / 1e6 / 1e3 AS start_ms,  -- Its mean start within a run.
    first_ps / 1e6 / 1e3 AS first_ms,  -- The time of its first call.
    time_ps / 1e6 / nullif(calls, 0) / 1e3 AS avg_ms,  -- The mean time of a call.
    time_ps,  -- The time of all its calls.
    time_ps / 1e6 * 100 / nullif(sum(time_ps) OVER (PARTITION BY profile_id, side) / 1e6, 0)
        AS percent,  -- Its share of all nodes' time.
    memory_bytes,  -- The bytes that its latest call allocated.
    mean_memory_bytes,  -- The mean bytes that a call allocated.
    CASE WHEN side IS NULL THEN calls // runs ELSE calls / runs END
        AS times_called  -- Calls per run, rounded down for RunMetadata.
FROM nodes
ORDER BY run, host, profile_id, side, run_order, first_turn;
