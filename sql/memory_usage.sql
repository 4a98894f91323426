-- How does each allocator's use develop? One row per allocation or deallocation.
CREATE VIEW memory_usage AS
SELECT
    profile_id, run, host, allocator, step_id, start_ps, used_bytes,
    used_bytes + available_bytes AS capacity_bytes,  -- Used and free bytes together.
    fragmentation
FROM memory_events
ORDER BY run, host, profile_id, allocator, start_ps, event_id;
