-- How close did each allocator come to its capacity? One row per allocator, at its greatest use in the capture.
CREATE VIEW memory_peaks AS
WITH totals AS (
    SELECT profile_id, allocator, max(used_bytes) AS used_bytes, max(lifetime_peak_bytes) AS lifetime_bytes
    FROM _memory_highs
    GROUP BY profile_id, allocator
)
SELECT
    profile_id, run, host, allocator,
    event_id,  -- The event at the peak; of several, the last in the file.
    step_id, start_ps,
    used_bytes AS peak_bytes,  -- The greatest use.
    used_bytes + available_bytes AS capacity_bytes,  -- Used and free bytes together.
    100 * (used_bytes / nullif(used_bytes + available_bytes, 0)) AS peak_percent,  -- The peak as a share of capacity.
    lifetime_bytes AS lifetime_peak_bytes,
    fragmentation
FROM _memory_highs JOIN totals USING (profile_id, allocator, used_bytes)
QUALIFY event_id = max(event_id) OVER (PARTITION BY profile_id, allocator)
ORDER BY run, host, profile_id, allocator;
