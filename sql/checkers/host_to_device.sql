-- Transfers to the device that no compute hides.
SELECT
    profile_id,
    CASE WHEN percent >= 5 THEN 'warning' ELSE 'info' END,
    'Transfers to the device take ' || stake || place || '. ' || _remedy(to_device),
    percent
FROM _losses
WHERE topic = 'host_to_device' AND percent >= 3;
