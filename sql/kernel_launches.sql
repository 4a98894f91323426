-- Each launch of a GPU kernel, with its shape and how long it was queued.
CREATE VIEW kernel_launches AS
SELECT
    profile_id, run, host, device, event_id, line_id, step_id, kernel, name, grid, block, registers, shared_bytes,
    occupancy_percent, uses_tensor_cores, start_ps, duration_ps, launch_id, launch_delay_ps
FROM ops
WHERE grid IS NOT NULL;
