-- Which types of node cost most in a run? One row per type on a side. For RunMetadata each node's time and calls
-- are rounded down, to microseconds and whole calls, as StatsCalculator does.
CREATE VIEW node_type_summary AS
WITH nodes AS (
    SELECT
        profile_id, run, host, side,
        arg_min(node_type, turn) AS node_type,
        CASE WHEN side IS NULL THEN sum(self_ps)::BIGINT // 1000000 // runs ELSE sum(self_ps)::BIGINT / 1e6 / runs END
            AS run_us,
        arg_max(memory_bytes, turn) AS memory_bytes,
        CASE WHEN side IS NULL THEN sum(occurrences)::BIGINT // runs ELSE sum(occurrences)::BIGINT / runs END AS calls
    FROM _node_calls
    GROUP BY profile_id, run, host, side, hlo_module_id, name, runs
),
types AS (
    SELECT
        profile_id, run, host, side, node_type,
        count(*) AS nodes,
        round(sum(run_us), 6) AS run_us,  -- So that the order of summing cannot break a tie.
        sum(memory_bytes)::BIGINT AS memory_bytes,
        sum(calls) AS calls
    FROM nodes
    GROUP BY profile_id, run, host, side, node_type
)
SELECT
    profile_id, run, host,
    side,  -- `device` or `host`; NULL for RunMetadata, whose records StatsCalculator pools.
    node_type,  -- The type, or `<>`.
    nodes,  -- The number of nodes of this type.
    run_us / 1e3 AS avg_ms,  -- Their time in an average run.
    100 * run_us / nullif(sum(run_us) OVER one_side, 0) AS percent,  -- Their share of all types' time.
    100 * sum(run_us) OVER (one_side ORDER BY run_us DESC NULLS LAST, node_type DESC ROWS UNBOUNDED PRECEDING)
        / nullif(sum(run_us) OVER one_side, 0) AS cdf_percent,  -- That share, summed from the costliest type down.
    memory_bytes,  -- The bytes that their latest calls allocated.
    calls AS times_called  -- Their calls per run.
FROM types
WINDOW one_side AS (PARTITION BY profile_id, side)
ORDER BY run, host, profile_id, side, run_us DESC NULLS LAST, node_type DESC;
