-- What was live at each allocator's peak? Equal blocks are one row, and the rows add up to the peak: the one without
-- `blocks` holds what was reserved, or allocated before the capture.
CREATE VIEW memory_at_peak AS
WITH live AS (
    SELECT profile_id, allocator, framework_op, region, shape, count(*) AS blocks, sum(allocation_bytes) AS bytes
    FROM _live_blocks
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
