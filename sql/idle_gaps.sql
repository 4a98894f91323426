-- When did each device stand still, and what was the host doing? The 20 longest gaps of each device.
CREATE VIEW idle_gaps AS
WITH gaps AS (
    SELECT
        profile_id, run, host, device, step_id,
        name AS next_op,
        start_ps AS end_ps,
        max(start_ps + duration_ps) OVER (
            PARTITION BY profile_id, device ORDER BY start_ps, event_id ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
        ) AS begin_ps
    FROM ops
    WHERE side = 'device'
),
longest AS (
    SELECT *, end_ps - begin_ps AS gap_ps
    FROM gaps
    WHERE end_ps > begin_ps
    QUALIFY row_number() OVER (PARTITION BY profile_id, device ORDER BY end_ps - begin_ps DESC, begin_ps) <= 20
),
candidates AS (
    SELECT events.profile_id, events.name, lines.name AS thread, start_ps, duration_ps, depth
    FROM events
    JOIN lines USING (profile_id, plane_id, line_id)
    JOIN planes USING (profile_id, plane_id)
    JOIN (SELECT profile_id, min(gap_ps) AS least_gap_ps FROM longest GROUP BY ALL) USING (profile_id)
    WHERE planes.device = 'host' AND NOT is_derived AND start_ps IS NOT NULL AND 2 * duration_ps >= least_gap_ps
)
SELECT
    longest.profile_id, run, host, device, step_id,
    begin_ps AS start_ps,
    gap_ps AS duration_ps,
    next_op,  -- The op that ended the gap.
    candidates.name AS host_event,  -- The shortest host event that covers at least half of the gap.
    thread AS host_thread  -- That event's thread.
FROM longest
LEFT JOIN candidates ON candidates.profile_id = longest.profile_id
    AND 2 * (least(end_ps, candidates.start_ps + candidates.duration_ps) - greatest(begin_ps, candidates.start_ps)) >= gap_ps
QUALIFY row_number() OVER (
    PARTITION BY longest.profile_id, device, begin_ps ORDER BY candidates.duration_ps, depth DESC, candidates.name
) = 1
ORDER BY run, host, longest.profile_id, gap_ps DESC, device, begin_ps;
