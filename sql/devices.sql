-- What can each accelerator do? One row per GPU or TPU core, idle ones too.
CREATE VIEW devices AS
WITH facts AS (
    SELECT
        profile_id, run, host, device,
        max(str_value) FILTER (stat IN ('device_type_string', 'gpu_device_name')) AS model,
        max(str_value) FILTER (stat = 'device_vendor') AS vendor,
        max(number) FILTER (stat = 'compute_cap_major')::BIGINT AS major,
        max(number) FILTER (stat = 'compute_cap_minor')::BIGINT AS minor,
        max(number) FILTER (stat = 'core_count') AS cores,
        max(number) FILTER (stat = 'clock_rate') AS kilohertz,
        max(number) FILTER (stat = 'memory_size') AS memory,
        max(number) FILTER (stat = 'memory_bandwidth') AS bandwidth,
        max(number) FILTER (stat = 'peak_teraflops_per_second') AS teraflops,
        max(number) FILTER (stat = 'peak_hbm_bw_gigabytes_per_second') AS hbm
    FROM planes
    LEFT JOIN (SELECT profile_id, plane_id, name AS stat, str_value, coalesce(double_value, int_value) AS number FROM plane_stats)
        USING (profile_id, plane_id)
    WHERE device <> 'host'
    GROUP BY profile_id, run, host, device
)
SELECT
    profile_id, run, host, device,
    model,  -- The model's name, where the file has it.
    major || '.' || coalesce(minor, 0) AS compute_capability,  -- A GPU's, such as `9.0`.
    cores::BIGINT AS cores,  -- A GPU's multiprocessors or compute units.
    kilohertz / 1e3 AS clock_mhz,  -- A GPU's clock rate.
    memory::BIGINT AS memory_bytes,  -- The size of its memory.
    coalesce(nullif(teraflops, 0) * 1e3, cores * kilohertz / 1e6 * CASE
        -- Dense 16-bit operations per core and cycle, or 32-bit ones where there are no matrix units.
        WHEN vendor = 'AMD' THEN CASE WHEN major = 9 AND minor = 4 THEN 2048 WHEN major = 9 AND minor = 5 THEN 4096 END
        WHEN major = 10 THEN 8192
        WHEN major = 9 THEN 4096
        WHEN major = 8 AND coalesce(minor, 0) = 0 THEN 2048
        WHEN major IN (7, 8) THEN 1024
        WHEN major IN (5, 6) THEN 256
        WHEN major = 3 THEN 384
    END) AS peak_gigaflops_per_second,  -- Its peak compute rate.
    nullif(coalesce(hbm, bandwidth / 1e9), 0) AS peak_gigabytes_per_second  -- Its main memory's peak bandwidth.
FROM facts
ORDER BY run, host, profile_id, device;
