-- How much communication does compute hide? One row per step on each device that runs collectives: NCCL and RCCL
-- kernels, and XLA's, asynchronous ones too. The row without a step holds the time outside steps.
CREATE VIEW communication AS
SELECT
    profile_id, run, host, device, step_id,
    sum(length_ps)::BIGINT AS window_ps,  -- The step's time, which the other columns cannot exceed.
    sum(length_ps * is_communicating::INTEGER)::BIGINT AS total_ps,  -- The time with a collective under way.
    sum(length_ps * (is_communicating AND is_computing)::INTEGER)::BIGINT AS overlapped_ps,  -- That part during compute.
    sum(length_ps * (is_communicating AND NOT is_computing)::INTEGER)::BIGINT AS exposed_ps  -- The rest.
FROM _device_pieces JOIN profiles USING (profile_id)
GROUP BY profile_id, run, host, device, step_id
QUALIFY sum(total_ps) OVER (PARTITION BY profile_id, device) > 0 AND (step_id IS NOT NULL OR total_ps > 0)
ORDER BY run, host, profile_id, step_id, device;
