-- What was live at each allocator's peak? Equal blocks are one row, and the rows add up to the peak: the one without
-- `blocks` holds what was reserved, or allocated before the capture.
CREATE VIEW memory_at_peak AS
WITH last_changes AS (
    -- Of two changes at one time, the later in the file counts.
    SELECT profile_id, arg_max(changes.event_id, changes.start_ps::HUGEINT * 4294967296 + changes.event_id) AS event_id
    FROM memory_events AS changes JOIN memory_peaks AS peaks USING (profile_id, allocator)
    WHERE changes.start_ps < peaks.start_ps OR (changes.start_ps = peaks.start_ps AND changes.event_id <= peaks.event_id)
    GROUP BY profile_id, allocator, address
),
live AS (
    SELECT profile_id, allocator, framework_op, region, shape, count(*) AS blocks, sum(allocation_bytes) AS bytes
    FROM memory_events SEMI JOIN last_changes USING (profile_id, event_id)
    WHERE is_allocation
    GROUP BY profile_id, allocator, framework_op, region, shape, allocation_bytes
),
explained AS (
    SELECT * FROM live
    UNION ALL
    SELECT profile_id, allocator, NULL, NULL, NULL, NULL, peak_bytes - coalesce(sum(bytes), 0)
    FROM memory_peaks LEFT JOIN live USING (profile_id, allocator)
    GROUP BY profile_id, allocator, peak_bytes
)
SELECT
    profile_id, run, host, allocator, framework_op, region, shape,
    blocks,  -- The number of such blocks.
    bytes::BIGINT AS bytes  -- Their size together.
FROM explained JOIN profiles USING (profile_id)
WHERE bytes > 0
ORDER BY run, host, profile_id, allocator, bytes DESC, framework_op, region, shape;
