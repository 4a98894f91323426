-- Which host or device holds the others up? One row for each that loses 5% of a step or more, against the median
-- of the others in its run. In synchronous training all steps are equally long and the others wait in collectives
-- or idle, so a worker loses time if either its own work or its step is longer.
CREATE VIEW stragglers AS
WITH categories AS (
    SELECT profile_id, run, host, device, category, avg(time_ps) / 1e9 AS ms
    FROM device_step_breakdown JOIN (SELECT profile_id, step_id FROM run_steps) USING (profile_id, step_id)
    WHERE NOT _is_helper(device)
    GROUP BY profile_id, run, host, device, category
),
ranked AS (
    SELECT
        *,
        row_number() OVER (PARTITION BY run, category ORDER BY ms, profile_id, device) AS place,
        count(*) OVER (PARTITION BY run, category) AS workers
    FROM (
        SELECT * FROM categories
        UNION ALL
        SELECT profile_id, run, host, device, '(step)', sum(ms) FROM categories GROUP BY profile_id, run, host, device
        UNION ALL
        SELECT profile_id, run, host, device, '(work)', sum(ms) FILTER (category NOT IN ('collectives', 'other'))
        FROM categories
        GROUP BY profile_id, run, host, device
    )
),
-- The median of the others lies at the two middle places, moved up by one from the worker's own place on.
excesses AS (
    SELECT own.profile_id, own.run, own.host, own.device, own.category, own.ms, own.ms - avg(others.ms) AS excess_ms
    FROM (SELECT *, unnest([workers // 2, (workers + 1) // 2]) AS middle FROM ranked WHERE workers > 1) AS own
    JOIN ranked AS others ON others.run = own.run AND others.category = own.category
        AND others.place = own.middle + (own.middle >= own.place)::INTEGER
    GROUP BY own.profile_id, own.run, own.host, own.device, own.category, own.ms
),
losses AS (
    SELECT
        profile_id, device,
        max(excess_ms) AS lost_ms,
        max(excess_ms) FILTER (category = '(work)') >= max(excess_ms) / 2 AS is_in_work,
        max(ms) AS step_ms
    FROM excesses
    WHERE category IN ('(step)', '(work)')
    GROUP BY profile_id, device
)
SELECT
    profile_id, run, host, device,
    category,  -- The category in which it loses most.
    excess_ms AS category_lost_ms,  -- What it loses there in an average step.
    lost_ms,  -- What it loses in all.
    100 * lost_ms / step_ms AS lost_percent  -- That, as a share of its step.
FROM excesses JOIN losses USING (profile_id, device)
WHERE lost_ms > 0 AND lost_ms >= 0.05 * step_ms AND category NOT IN ('(step)', '(work)')
    AND NOT (is_in_work AND category IN ('collectives', 'other'))
QUALIFY row_number() OVER (PARTITION BY profile_id, device ORDER BY excess_ms DESC, category) = 1
ORDER BY run, lost_ms DESC, host, device;
