-- How busy was each device during each step? Where steps overlap, the shared time counts towards the later one.
CREATE VIEW step_utilization AS
SELECT
    profile_id, run, host, step_id, device,
    sum(length_ps * is_busy::INTEGER)::BIGINT AS busy_ps,  -- The time with at least one op running.
    sum(length_ps)::BIGINT AS window_ps,  -- The step's time.
    sum(length_ps * is_busy::INTEGER) / nullif(sum(length_ps), 0) AS utilization  -- Busy time as a fraction of that.
FROM _device_pieces JOIN profiles USING (profile_id)
WHERE step_id IS NOT NULL AND device <> 'host'
GROUP BY profile_id, run, host, step_id, device
ORDER BY run, host, profile_id, step_id, device;
