-- A step of a run is that of its slowest host. One row per step that all hosts have.
-- `wall_ps` is its period or, in a run that has none, its span.
CREATE VIEW _slowest_hosts AS
SELECT *, CASE WHEN count(period_ps) OVER (PARTITION BY run) > 0 THEN period_ps ELSE duration_ps END AS wall_ps
FROM (
    SELECT
        run, run_step, profile_id, step_id,
        coalesce(kind, 'step') AS kind,
        duration_ps AS own_duration_ps,
        count(*) OVER one_step AS hosts,
        max(duration_ps) OVER one_step AS duration_ps,
        CASE WHEN count(period_ps) OVER one_step = count(*) OVER one_step THEN period_ps END AS period_ps
    FROM run_steps
    WINDOW one_step AS (PARTITION BY run, run_step)
    QUALIFY row_number() OVER (one_step ORDER BY run_steps.period_ps DESC NULLS LAST, run_steps.duration_ps DESC, host) = 1
);
