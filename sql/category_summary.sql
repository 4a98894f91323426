-- Where does the average step go? One row per profile and category, over complete steps.
CREATE VIEW category_summary AS
SELECT
    profile_id, run, host, category,
    avg(time_ps) / 1e9 AS mean_ms,  -- The mean time per step.
    stddev_samp(time_ps) / 1e9 AS stddev_ms,  -- Its sample standard deviation.
    min(time_ps) / 1e9 AS min_ms,  -- The least in any step.
    max(time_ps) / 1e9 AS max_ms,  -- The most in any step.
    100 * sum(time_ps) / nullif(sum(duration_ps), 0) AS percent  -- Its share of all step time.
FROM step_breakdown
JOIN (SELECT profile_id, step_id, duration_ps FROM steps WHERE is_complete) USING (profile_id, step_id)
GROUP BY profile_id, run, host, category
ORDER BY run, host, profile_id, mean_ms DESC, category;
