-- Where does Python spend its time? One row per function that the Python tracer recorded.
CREATE VIEW python_frames AS
SELECT
    profile_id, run, host,
    regexp_replace(name, '^\$\S* ', '') AS function,  -- The function.
    nullif(regexp_extract(name, '^\$(\S*?)(:\d+)? ', 1), '') AS source_file,  -- Its file, or its module if built in.
    try_cast(regexp_extract(name, '^\$\S*:(\d+) ', 1) AS BIGINT) AS source_line,  -- The line where it begins.
    count(*) AS calls,  -- How often it was called.
    sum(duration_ps)::BIGINT AS time_ps,  -- The time of all calls; recursive ones count again.
    sum(self_ps)::BIGINT AS self_time_ps  -- That time, less the time inside other recorded events.
FROM events
WHERE starts_with(name, '$')
GROUP BY profile_id, run, host, name
ORDER BY run, host, profile_id, self_time_ps DESC, name;
