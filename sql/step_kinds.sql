-- How long does each kind of step take, such as prefill and decode? One row per profile and kind, over its periods.
CREATE VIEW step_kinds AS
SELECT
    profile_id, run, host, kind,
    count(*) AS steps,  -- The steps that have a period.
    avg(period_ps / 1e9) AS mean_ms,  -- The mean period.
    quantile_cont(period_ps / 1e9, 0.5) AS p50_ms,  -- The median.
    quantile_cont(period_ps / 1e9, 0.99) AS p99_ms  -- The 99th percentile.
FROM steps
WHERE period_ps IS NOT NULL
GROUP BY profile_id, run, host, kind
ORDER BY run, host, profile_id, sum(period_ps) DESC, kind;
