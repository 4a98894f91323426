-- How much of its active window was each device busy? One row per device that ran something.
-- Overlapping streams and threads count once.
CREATE VIEW device_utilization AS
WITH spans AS (
    SELECT
        profile_id, run, host, device, start_ps,
        start_ps + duration_ps AS end_ps,
        max(start_ps + duration_ps) OVER (
            PARTITION BY profile_id, device ORDER BY start_ps ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
        ) AS earlier_end_ps
    FROM ops
),
totals AS (
    SELECT
        profile_id, run, host, device,
        sum(greatest(end_ps - greatest(start_ps, earlier_end_ps), 0)) FILTER (end_ps IS NOT NULL)::BIGINT AS busy,
        max(end_ps) - min(start_ps) FILTER (end_ps IS NOT NULL) AS span
    FROM spans
    GROUP BY profile_id, run, host, device
)
SELECT
    profile_id, run, host, device,
    busy AS busy_ps,  -- The time with at least one op running.
    span AS window_ps,  -- From its first op's start to its last op's end.
    busy / nullif(span, 0) AS utilization  -- Busy time as a fraction of the window.
FROM totals
ORDER BY run, host, profile_id, device;
