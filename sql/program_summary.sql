-- How often does each compiled program run, and for how long? One row per profile and program.
CREATE VIEW program_summary AS
SELECT
    profile_id, run, host, hlo_module,
    max(on_device) AS executions,  -- On the device that ran it most often.
    avg(duration_ps / 1e9) AS mean_ms,  -- The mean time of an execution on one device.
    quantile_cont(duration_ps / 1e9, 0.5) AS p50_ms,  -- The median.
    quantile_cont(duration_ps / 1e9, 0.99) AS p99_ms  -- The 99th percentile.
FROM (SELECT *, count(*) OVER (PARTITION BY profile_id, hlo_module, device) AS on_device FROM program_runs)
GROUP BY profile_id, run, host, hlo_module
ORDER BY run, host, profile_id, sum(duration_ps) DESC, hlo_module;
