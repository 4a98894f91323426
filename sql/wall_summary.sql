-- Where does the wall time go? One row per profile, category and cause, over all periods and devices.
CREATE VIEW wall_summary AS
WITH causes AS (
    SELECT *, total_ps / nullif(sum(total_ps) OVER (PARTITION BY profile_id), 0) AS share
    FROM (SELECT profile_id, category, cause, origin, sum(time_ps) AS total_ps FROM _wall_sums GROUP BY ALL)
)
SELECT
    profile_id, run, host, category, cause, origin,
    share * period_ms AS mean_ms,  -- Its time in an average step, on an average device.
    100 * share AS percent  -- Its share of the wall time.
FROM causes JOIN step_summary USING (profile_id)
ORDER BY run, host, profile_id, share DESC, category, cause, origin;
