-- Which stage of a tf.data pipeline does the program wait for? One row per stage; `parent` makes them a tree.
CREATE VIEW input_stages AS
SELECT
    profile_id, run, host, stage, parent,
    sum(calls)::BIGINT AS calls,
    sum(work_ps)::BIGINT AS work_ps,
    sum(wait_ps)::BIGINT AS wait_ps,
    greatest(sum(work_ps) - sum(wait_ps), 0)::BIGINT AS hidden_ps,  -- Work for which the program did not wait.
    min(label) AS label,
    max(parallelism) AS parallelism
FROM input_stage_steps
GROUP BY profile_id, run, host, stage, parent
ORDER BY run, host, profile_id, stage;
