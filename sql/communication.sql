-- How much communication does compute hide? One row per step on each device that runs collectives: NCCL and RCCL
-- kernels, and XLA's, asynchronous ones too. The row without a step holds the time outside steps.
CREATE VIEW communication AS
SELECT
    profile_id, run, host, device, step_id,
    window_ps,  -- The step's time, which the other columns cannot exceed.
    total_ps,  -- The time with a collective under way.
    overlapped_ps,  -- That part during compute.
    total_ps - overlapped_ps AS exposed_ps  -- The rest.
FROM _step_communication
WHERE step_id IS NOT NULL OR total_ps > 0
ORDER BY run, host, profile_id, step_id, device;
