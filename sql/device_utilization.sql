-- How much of its active window was each device busy? One row per device that ran something.
-- Overlapping streams and threads count once.
CREATE VIEW device_utilization AS
WITH numbered AS MATERIALIZED (
    -- The window sorts every op, which is twice as quick by a number as by these names.
    SELECT profile_id, run, host, device, row_number() OVER ()::INTEGER AS place
    FROM ops
    GROUP BY profile_id, run, host, device
),
spans AS (
    SELECT
        place, start_ps, end_ps,
        max(end_ps) OVER (PARTITION BY place ORDER BY start_ps ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING)
            AS earlier_end_ps
    FROM (SELECT place, start_ps, start_ps + duration_ps AS end_ps FROM ops JOIN numbered USING (profile_id, device))
    WHERE end_ps IS NOT NULL
),
totals AS (
    SELECT
        place,
        sum(greatest(end_ps - greatest(start_ps, earlier_end_ps), 0))::BIGINT AS busy,
        max(end_ps) - min(start_ps) AS span
    FROM spans
    GROUP BY place
)
SELECT
    profile_id, run, host, device,
    busy AS busy_ps,  -- The time with at least one op running.
    span AS window_ps,  -- From its first op's start to its last op's end.
    busy / nullif(span, 0) AS utilization  -- Busy time as a fraction of the window.
FROM numbered LEFT JOIN totals USING (place)
ORDER BY run, host, profile_id, device;
