-- A step of a run is that of its slowest host. One row per step that all hosts have.
CREATE VIEW _slowest_hosts AS
SELECT *, count(*) OVER one_step AS hosts
FROM run_steps
WINDOW one_step AS (PARTITION BY run, run_step)
QUALIFY row_number() OVER (one_step ORDER BY duration_ps DESC, host) = 1;
