-- Which steps of a run's hosts are the same step? One row per host and step, for the complete steps that every
-- host has. They are matched by step number where all have a unique one, else by overlap in time with the host
-- whose steps span the least. Hosts without an accelerator are left out if another has one.
CREATE VIEW run_steps AS
WITH hosts AS (
    SELECT
        profile_id,
        -- Each host counts from its own start.
        CASE WHEN bool_and(started_at IS NOT NULL) OVER one_run
            THEN (epoch_us(started_at) - min(epoch_us(started_at)) OVER one_run) * 1e6 ELSE 0 END AS origin_ps
    FROM profiles
    WINDOW one_run AS (PARTITION BY run)
    QUALIFY device_count > 0 OR max(device_count) OVER one_run = 0
),
timed AS (
    SELECT steps.*, origin_ps + start_ps AS from_ps, origin_ps + start_ps + duration_ps AS to_ps
    FROM steps JOIN hosts USING (profile_id)
    WHERE is_complete
),
runs AS (
    SELECT run, count(*) AS hosts, bool_and(is_numbered) AS is_numbered, first(profile_id ORDER BY span_ps, host) AS chief
    FROM (
        SELECT
            run, host, profile_id,
            count(DISTINCT step_num) = count(*) AS is_numbered,
            max(to_ps) - min(from_ps) AS span_ps
        FROM timed
        GROUP BY run, host, profile_id
    )
    GROUP BY run
),
matched AS (
    SELECT timed.*, hosts, step_num AS key, 'step_num' AS aligned_by FROM timed JOIN runs USING (run) WHERE is_numbered
    UNION ALL
    SELECT timed.*, hosts, step_id, 'time' FROM timed JOIN runs USING (run) WHERE NOT is_numbered AND profile_id = chief
    UNION ALL
    SELECT timed.*, chiefs.hosts, chiefs.step_id, 'time'
    FROM timed
    ASOF JOIN (SELECT timed.*, hosts FROM timed JOIN runs USING (run) WHERE NOT is_numbered AND profile_id = chief) AS chiefs
        ON timed.run = chiefs.run AND (timed.from_ps + timed.to_ps) / 2 >= chiefs.from_ps
    -- Not in WHERE, which DuckDB 1.0 would move into the join and then refuse.
    QUALIFY timed.profile_id <> chiefs.profile_id AND timed.from_ps < chiefs.to_ps AND row_number() OVER (
        PARTITION BY timed.profile_id, chiefs.step_id
        ORDER BY greatest(timed.from_ps, chiefs.from_ps) - least(timed.to_ps, chiefs.to_ps), timed.step_id
    ) = 1
)
SELECT
    profile_id, run, host,
    dense_rank() OVER (PARTITION BY run ORDER BY key) - 1 AS run_step,  -- The step's position in the run, from 0.
    step_id, step_num, duration_ps,
    aligned_by  -- `step_num` or `time`.
FROM (SELECT * FROM matched QUALIFY count(*) OVER (PARTITION BY run, key) = hosts)
ORDER BY run, run_step, host;
