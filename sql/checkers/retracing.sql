-- Tracing and compiling that recur, or that fall into the measured steps.
SELECT
    profile_id,
    'warning',
    printf('%s was traced %d times, in calls that took %.0f ms.', name, calls, time_ps / 1e9)
        || ' Pass tensors instead of Python values, and keep shapes fixed or give an input_signature.',
    100
FROM function_summary
WHERE kind = 'trace' AND calls > 1
UNION ALL
SELECT
    profile_id,
    'warning',
    printf('Compiling takes %.1f%% of step time.', percent)
        || ' If it recurs, keep shapes and static arguments fixed; if it is warm-up, skip it with --steps.',
    percent
FROM category_summary
WHERE category = 'compile' AND percent >= 3;
