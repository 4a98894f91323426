-- The figures of communication. For profiles read from their own files, the engine supplies them without a sort.
CREATE VIEW _step_communication AS
SELECT
    profile_id, run, host, device, step_id,
    sum(length_ps)::BIGINT AS window_ps,
    sum(length_ps * is_communicating::INTEGER)::BIGINT AS total_ps,
    sum(length_ps * (is_communicating AND is_computing)::INTEGER)::BIGINT AS overlapped_ps
FROM _device_pieces JOIN profiles USING (profile_id)
GROUP BY profile_id, run, host, device, step_id
QUALIFY sum(total_ps) OVER (PARTITION BY profile_id, device) > 0;
