-- The rows of ops, in a form in which rows that differ only in time may already be added up.
-- For profiles read from their own files the engine supplies such sums; here each row stands for itself.
CREATE VIEW _op_sums AS
SELECT
    * EXCLUDE (event_id, step_id, memory_bytes, launch_id, launch_delay_ps),
    start_ps + duration_ps AS end_ps,
    start_ps AS last_start_ps,
    coalesce(duration_ps > 0, false)::BIGINT AS launches
FROM ops;
