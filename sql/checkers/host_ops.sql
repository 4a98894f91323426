-- Framework ops on the host, while the device stands idle.
SELECT
    profile_id,
    CASE WHEN percent >= 15 THEN 'warning' ELSE 'info' END,
    'The device waits for ops on the host during ' || stake || place || '. '
        || CASE WHEN cause_share >= 0.3 THEN _remedy(host_op) ELSE _remedy(overhead) END,
    percent
FROM _losses
WHERE topic = 'host_op' AND percent >= 5;
