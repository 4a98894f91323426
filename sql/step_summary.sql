-- How long is a step? One row per profile, over its complete steps. All but `period_ms` describe the steps' spans,
-- as TensorBoard does. Percentiles are linear.
CREATE VIEW step_summary AS
SELECT
    profile_id, run, host,
    count(ms) AS steps,  -- The number of complete steps.
    avg(ms) AS mean_ms,  -- The mean step time.
    stddev_samp(ms) AS stddev_ms,  -- The sample standard deviation; NULL for a single step.
    min(ms) AS min_ms,  -- The shortest step.
    max(ms) AS max_ms,  -- The longest step.
    quantile_cont(ms, 0.5) AS p50_ms,  -- The median.
    quantile_cont(ms, 0.9) AS p90_ms,  -- The 90th percentile.
    quantile_cont(ms, 0.99) AS p99_ms,  -- The 99th percentile.
    avg(period_ps / 1e9) AS period_ms  -- The mean period: the wall time that a step costs.
FROM (SELECT profile_id, run, host, period_ps, CASE WHEN is_complete THEN duration_ps / 1e9 END AS ms FROM steps)
GROUP BY profile_id, run, host
ORDER BY run, host, profile_id;
