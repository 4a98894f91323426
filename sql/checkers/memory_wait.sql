-- A device that stands in an op which only waits for data to arrive.
SELECT
    profile_id,
    CASE WHEN percent >= 15 THEN 'warning' ELSE 'info' END,
    'The device waits for memory during ' || stake || place
        || '. Keep that array in the device''s own memory, move fewer bytes, or give the compiler work to overlap it with.',
    percent
FROM _losses
WHERE topic = 'memory_wait' AND percent >= 5;
