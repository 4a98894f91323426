-- Each copy to, from or within a GPU.
CREATE VIEW memory_copies AS
SELECT
    profile_id, run, host, device, event_id, step_id, name,
    CASE category WHEN 'output' THEN 'device_to_host' WHEN 'host_compute' THEN 'host_to_host'
        WHEN 'collectives' THEN 'device_to_device' ELSE category END
        AS direction,  -- `host_to_device`, `device_to_host`, `device_to_device` or `host_to_host`.
    start_ps, duration_ps, copied_bytes,
    1e3 * copied_bytes / nullif(duration_ps, 0) AS gigabytes_per_second  -- Its bandwidth, in units of 10^9 bytes.
FROM ops
WHERE kernel IS NOT NULL AND (
    category IN ('host_to_device', 'output', 'device_to_device', 'host_compute') OR category = 'collectives' AND copied_bytes > 0
);
