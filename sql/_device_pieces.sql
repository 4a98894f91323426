-- Each device's time, cut wherever an op or a step starts or ends, with what is under way in each piece.
CREATE VIEW _device_pieces AS
WITH spans AS (
    SELECT
        profile_id, device, start_ps, duration_ps,
        1 AS busy,
        -- A loop or call around other ops computes nothing itself.
        (category = 'device_compute' AND NOT _is_around_others())::INTEGER AS computing,
        (category = 'collectives')::INTEGER AS communicating
    FROM ops
    WHERE side = 'device'
    UNION ALL
    SELECT profile_id, device, start_ps, duration_ps, 0, 0, 1 FROM async_collectives
    UNION ALL
    SELECT profile_id, device, start_ps, duration_ps, 0, 0, 0
    FROM steps JOIN (
        SELECT profile_id, device FROM op_totals WHERE side = 'device' UNION SELECT profile_id, device FROM async_collectives
    ) USING (profile_id)
),
changes AS (
    SELECT
        profile_id, device,
        start_ps + is_end * duration_ps AS at_ps,
        sum((1 - 2 * is_end) * busy) AS busy,
        sum((1 - 2 * is_end) * computing) AS computing,
        sum((1 - 2 * is_end) * communicating) AS communicating
    FROM spans, (VALUES (0), (1)) AS edges(is_end)
    WHERE start_ps + duration_ps IS NOT NULL
    GROUP BY ALL
),
pieces AS (
    SELECT
        profile_id, device, at_ps,
        coalesce(lead(at_ps) OVER so_far - at_ps, 0) AS length_ps,
        sum(busy) OVER so_far > 0 AS is_busy,
        sum(computing) OVER so_far > 0 AS is_computing,
        sum(communicating) OVER so_far > 0 AS is_communicating
    FROM changes
    WINDOW so_far AS (PARTITION BY profile_id, device ORDER BY at_ps ROWS UNBOUNDED PRECEDING)
)
SELECT
    pieces.*,
    CASE WHEN at_ps < steps.start_ps + steps.duration_ps THEN steps.step_id END AS step_id
FROM pieces ASOF LEFT JOIN steps ON pieces.profile_id = steps.profile_id AND pieces.at_ps >= steps.start_ps;
