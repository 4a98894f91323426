-- Which GPU kernels cost most? One row per kernel and launch shape on a device. Copies are in memory_copies.
CREATE VIEW kernel_metrics AS
SELECT
    profile_id, run, host, device,
    kernel AS name,  -- The kernel.
    grid, block, registers, shared_bytes,
    max(occupancy_percent) AS occupancy_percent,
    bool_or(uses_tensor_cores) AS uses_tensor_cores,
    bool_or(category <> 'collectives' AND regexp_matches(
        coalesce(op_type, ''),
        'Conv[23]D|MatMul|Einsum|CudnnRNN|XlaDot|^(dot_general|conv_general)|^aten::(\w*mm_?|\w*convolution\w*)$'
    ))
        AS is_matrix_op,  -- Whether a matrix product or convolution launched it, which tensor cores could run.
    sum(launches)::BIGINT AS occurrences,  -- Launches.
    sum(duration_ps)::BIGINT AS time_ps,  -- The time of all launches.
    sum(duration_ps)::BIGINT / 1e9 AS time_ms  -- The time again, for tools that round large integers.
FROM _op_sums
-- Some tracers record no launch shape. Then only the name tells a kernel from a copy or a fill.
WHERE launches > 0 AND (grid IS NOT NULL OR NOT regexp_matches(kernel, '(?i)^(mem(cpy|set)|copy[hdp])'))
GROUP BY profile_id, run, host, device, kernel, grid, block, registers, shared_bytes
ORDER BY run, host, profile_id, time_ps DESC, name, device, grid, block, registers, shared_bytes;
