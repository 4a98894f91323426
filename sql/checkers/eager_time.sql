-- Over a tenth of op time run eagerly. Fetching input is eager in any loop, and does not count.
SELECT
    profile_id,
    'warning',
    printf('%.0f%% of %s op time runs eagerly. Wrap the step in tf.function.', percent, side),
    percent
FROM (
    SELECT profile_id, side, 100 * sum(self_time_ps) FILTER (is_eager) / nullif(sum(self_time_ps), 0) AS percent
    FROM op_metrics
    WHERE NOT regexp_matches(coalesce(op_type, ''), '^(Dataset|IteratorGetNext.*|.*PyFunc.*)$')
    GROUP BY profile_id, side
    QUALIFY side = min(side) OVER (PARTITION BY profile_id)  -- The device, if anything ran there.
)
WHERE percent > 10;
