-- A GPU that waits for its host to launch kernels.
SELECT
    profile_id,
    CASE kernel_launch_classification WHEN 'high' THEN 'warning' ELSE 'info' END,
    printf('The GPU waits for kernel launches during %.1f%% of step time.', kernel_launch_percent)
        || CASE WHEN mean_us < 20 THEN printf(' Kernels average %.0f us:', mean_us) || ' fuse them or use' ELSE ' Try' END
        || ' a larger batch.'
        || CASE WHEN uses_tf_data THEN ' tf.data may compete for the CPU: try TF_GPU_THREAD_MODE=gpu_private.' ELSE '' END,
    kernel_launch_percent
FROM input_analysis
LEFT JOIN (SELECT profile_id, sum(time_ps) / sum(occurrences) / 1e6 AS mean_us FROM kernel_metrics GROUP BY ALL)
    USING (profile_id)
WHERE kernel_launch_classification IN ('high', 'moderate');
