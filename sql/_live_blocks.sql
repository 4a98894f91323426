-- The rows of memory_events that allocated what is still live at their allocator's peak.
CREATE VIEW _live_blocks AS
WITH last_changes AS (
    -- Of two changes at one time, the later in the file counts.
    SELECT profile_id, arg_max(changes.event_id, changes.start_ps::HUGEINT * 4294967296 + changes.event_id) AS event_id
    FROM memory_events AS changes JOIN memory_peaks AS peaks USING (profile_id, allocator)
    WHERE changes.start_ps < peaks.start_ps OR (changes.start_ps = peaks.start_ps AND changes.event_id <= peaks.event_id)
    GROUP BY profile_id, allocator, address
)
SELECT profile_id, allocator, framework_op, region, shape, allocation_bytes
FROM memory_events SEMI JOIN last_changes USING (profile_id, event_id)
WHERE is_allocation;
