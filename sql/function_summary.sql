-- How often were functions called, traced and compiled? One row per name and kind.
CREATE VIEW function_summary AS
SELECT
    profile_id, run, host, name, kind,
    count(*) AS calls,  -- How often it happened.
    sum(duration_ps)::BIGINT AS time_ps  -- Its time. A trace includes the compilation and the call that follow it.
FROM function_calls
GROUP BY profile_id, run, host, name, kind
ORDER BY run, host, profile_id, time_ps DESC, name, kind;
