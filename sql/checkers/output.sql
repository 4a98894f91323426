-- A device that waits while results go to the host.
SELECT
    profile_id,
    'warning',
    'Fetching results to the host takes ' || stake || place || '. ' || _remedy(to_host),
    percent
FROM _losses
WHERE topic = 'output' AND percent >= 5;
