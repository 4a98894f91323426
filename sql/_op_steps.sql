-- The time of each op in each step of a run, on the average host that ran it. More hosts thus make no op slower.
CREATE VIEW _op_steps AS
WITH on_hosts AS (
    SELECT run, profile_id, run_step, side, hlo_module, name, framework_op, layer, sum(self_ps) AS ps
    FROM ops JOIN (SELECT profile_id, step_id, run_step FROM run_steps) USING (profile_id, step_id)
    GROUP BY ALL
)
SELECT run, run_step, side, hlo_module, name, framework_op, layer, (sum(ps) // max(hosts))::BIGINT AS ps
FROM (
    SELECT *, count(DISTINCT profile_id) OVER (PARTITION BY run, side, hlo_module, name, framework_op, layer) AS hosts
    FROM on_hosts
)
GROUP BY ALL;
