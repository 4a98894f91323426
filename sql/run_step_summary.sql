-- How long is a step of the whole run? One row per run. Each step takes as long as its slowest host.
CREATE VIEW run_step_summary AS
SELECT
    run,
    max(hosts) AS hosts,  -- The hosts that have steps.
    count(*) AS steps,  -- The steps that all of them have.
    avg(ms) AS mean_ms,  -- The mean step time.
    stddev_samp(ms) AS stddev_ms,  -- The sample standard deviation; NULL for a single step.
    min(ms) AS min_ms,  -- The shortest step.
    max(ms) AS max_ms,  -- The longest step.
    quantile_cont(ms, 0.5) AS p50_ms,  -- The median.
    quantile_cont(ms, 0.9) AS p90_ms,  -- The 90th percentile.
    quantile_cont(ms, 0.99) AS p99_ms,  -- The 99th percentile.
    avg(period_ps / 1e9) AS period_ms  -- The mean period: the wall time that a step costs.
FROM (SELECT run, hosts, period_ps, duration_ps / 1e9 AS ms FROM _slowest_hosts)
GROUP BY run
ORDER BY run;
