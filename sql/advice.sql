-- What should I try next? One row per finding of the checkers in sql/checkers/, ranked by the time at stake.
CREATE VIEW advice AS
WITH findings AS (
-- The catalog puts the union of all checkers here.
)
SELECT
    profile_id, run, host,
    checker,  -- The checker's name.
    severity,  -- `warning` for a likely loss of time, else `info`.
    message,  -- The evidence, and what to try.
    CASE WHEN weight >= 0 THEN weight END AS percent  -- The share of the wall time at stake, where that is known.
FROM findings JOIN profiles USING (profile_id)
ORDER BY run, host, profile_id, severity DESC, weight DESC NULLS LAST, checker, message;
