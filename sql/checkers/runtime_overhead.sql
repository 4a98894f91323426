-- The framework's own work between ops. Where eager_time has a finding, that names the cause.
SELECT
    profile_id,
    CASE WHEN percent >= 25 THEN 'warning' ELSE 'info' END,
    'The framework itself takes ' || stake || place || '. ' || _remedy(overhead),
    percent
FROM _losses
WHERE topic = 'overhead' AND percent >= 10
    AND profile_id NOT IN (SELECT profile_id FROM _eager_shares WHERE is_notable);
