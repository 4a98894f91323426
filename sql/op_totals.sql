-- How much of each device's time went to ops? One row per device. Streams and host threads add up here;
-- device_utilization counts overlapping time once.
CREATE VIEW op_totals AS
WITH threads AS (
    SELECT
        profile_id, run, host, side, device,
        sum(self_ps) AS op_ps,
        min(start_ps) AS first_ps,
        max(end_ps) AS last_ps,
        -- An enqueue counts against the time to the next, so each thread's last one is left out.
        sum(duration_ps) FILTER (is_enqueue) - (max(end_ps) FILTER (is_enqueue) - max(last_start_ps) FILTER (is_enqueue))
            AS enqueue_ps,
        max(last_start_ps) FILTER (is_enqueue) - min(start_ps) FILTER (is_enqueue) AS enqueue_period_ps
    FROM (SELECT *, side = 'host' AND op_type LIKE 'InfeedEnqueue%' AS is_enqueue FROM _op_sums)
    GROUP BY profile_id, run, host, side, device, line_id
),
marked AS (
    SELECT profile_id, min(start_ps) AS steps_first_ps, max(start_ps + duration_ps) AS steps_last_ps
    FROM steps
    WHERE source = 'marker'
    GROUP BY profile_id
),
totals AS (
    SELECT
        profile_id, run, host, side, device,
        sum(op_ps)::BIGINT AS op_ps,
        greatest(
            sum(op_ps),
            CASE
                WHEN side = 'host' THEN sum(last_ps - first_ps)
                -- A core's step markers are its own, so they count as observed time.
                WHEN _runs_on_core(device)
                    THEN max(greatest(last_ps, steps_last_ps)) - min(least(first_ps, steps_first_ps))
                ELSE max(last_ps) - min(first_ps)
            END
        )::BIGINT AS total_ps,
        sum(enqueue_ps) / nullif(sum(enqueue_period_ps), 0) AS enqueue_ratio
    FROM threads LEFT JOIN marked USING (profile_id)
    GROUP BY profile_id, run, host, side, device
)
SELECT
    profile_id, run, host, side, device,
    op_ps AS total_op_time_ps,  -- The sum of self times.
    total_ps AS total_time_ps,  -- The observed span, on the host summed over threads; never below the op time.
    total_ps - op_ps AS idle_time_ps,  -- Total time less op time.
    (total_ps - op_ps) / nullif(total_ps, 0) AS idle_ratio,  -- Idle time as a fraction of total time.
    enqueue_ratio AS infeed_enqueue_ratio  -- The fraction of the time between infeed enqueues spent in them.
FROM totals
ORDER BY run, host, profile_id, side, device;
