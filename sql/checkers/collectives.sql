-- Collectives that no compute hides.
SELECT
    profile_id,
    CASE collectives_classification WHEN 'high' THEN 'warning' ELSE 'info' END,
    printf('Collectives take %.1f%% of step time with no compute beside them.', collectives_percent)
        || ' Check the stragglers view; then overlap them with compute, or exchange fewer bytes.',
    collectives_percent
FROM input_analysis
WHERE collectives_classification IN ('high', 'moderate');
