-- Step time in which nothing that was recorded ran.
SELECT
    profile_id,
    CASE other_classification WHEN 'high' THEN 'warning' ELSE 'info' END,
    printf('No recorded work explains %.1f%% of step time.', other_percent)
        || ' Look for Python code, I/O or waits on other hosts; the Python tracer shows the first two.',
    other_percent
FROM input_analysis
WHERE other_classification IN ('high', 'moderate');
