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
spans AS (
    SELECT run, host, profile_id, count(DISTINCT step_num) = count(*) AS is_numbered, max(to_ps) - min(from_ps) AS span_ps
    FROM timed
    GROUP BY run, host, profile_id
),
runs AS (
    SELECT
        profile_id,
        count(*) OVER one_run AS hosts,
        bool_and(is_numbered) OVER one_run AS is_numbered,
        row_number() OVER (one_run ORDER BY span_ps, host) = 1 AS is_chief
    FROM spans
    WINDOW one_run AS (PARTITION BY run)
),
-- Each step of another host goes with the chief host's last step that began by its middle.
paired AS (
    SELECT
        *,
        last_value(CASE WHEN is_chief THEN step_id END IGNORE NULLS) OVER so_far AS chief_step,
        last_value(CASE WHEN is_chief THEN from_ps END IGNORE NULLS) OVER so_far AS chief_from_ps,
        last_value(CASE WHEN is_chief THEN to_ps END IGNORE NULLS) OVER so_far AS chief_to_ps
    FROM timed JOIN runs USING (profile_id)
    WHERE hosts > 1 AND NOT is_numbered
    WINDOW so_far AS (
        PARTITION BY run ORDER BY CASE WHEN is_chief THEN from_ps ELSE (from_ps + to_ps) / 2 END, NOT is_chief
        ROWS UNBOUNDED PRECEDING
    )
),
matched AS (
    SELECT timed.*, hosts, is_numbered, CASE WHEN is_numbered THEN step_num ELSE step_id END AS key
    FROM timed JOIN runs USING (profile_id)
    WHERE hosts = 1 OR is_numbered
    UNION ALL BY NAME
    SELECT *, chief_step AS key
    FROM paired
    WHERE is_chief OR from_ps < chief_to_ps
    QUALIFY row_number() OVER (
        PARTITION BY profile_id, chief_step
        ORDER BY greatest(from_ps, chief_from_ps) - least(to_ps, chief_to_ps), step_id
    ) = 1
)
SELECT
    profile_id, run, host,
    dense_rank() OVER (PARTITION BY run ORDER BY key) - 1 AS run_step,  -- The step's position in the run, from 0.
    step_id, step_num, duration_ps,
    CASE WHEN is_numbered THEN 'step_num' ELSE 'time' END AS aligned_by,  -- `step_num` or `time`.
    kind, period_ps
FROM (SELECT * FROM matched QUALIFY count(*) OVER (PARTITION BY run, key) = hosts)
ORDER BY run, run_step, host;
