-- Steps that wait for results to reach the host.
SELECT
    profile_id,
    'warning',
    printf('Copying results to the host takes %.1f%% of step time. Fetch fewer values, or less often.', output_percent),
    output_percent
FROM input_analysis
WHERE output_classification IN ('host', 'both');
